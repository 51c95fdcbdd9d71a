// The rows that the filters let through, as files.

// As in csv.py: no part of a cell may look like a formula.
const FORMULA_START = /(?:^|(?<=;))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])/g;

// Without it, Excel reads the file in the computer's own code page.
const BYTE_ORDER_MARK = "\ufeff";

function asCsv(sheet, items, filter) {
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const narrowing = [DATA.scanned, filter].filter(Boolean).join("; ").replace(FORMULA_START, "'");
  const rows = items.map((item) => item.cells.with(sheet.indexOf("filter"), narrowing));
  return [sheet, ...rows].map((row) => `${row.map(quoted).join(",")}\r\n`).join("");
}

function asImports(findings, filter) {
  const comment = (text) => `# ${text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ")}`;
  const imports = findings.filter((finding) => finding.imports);
  const ready = imports.filter((finding) => finding.is_importable).length;
  const head = [
    `${number(ready)} of ${counted(findings.length, "finding")} can be imported. Each block belongs in its own stack.`,
    ready < imports.length && `The blocks of ${number(imports.length - ready)} more are commented out. Each says what to do first.`,
    DATA.scanned && `Scanned: ${DATA.scanned}.`,
    filter && `Filtered by ${filter}.`,
    DATA.isPartial && "The results are incomplete.",
  ];
  const stacks = new Map();
  for (const finding of imports) (stacks.get(finding.stack) ?? stacks.set(finding.stack, []).get(finding.stack)).push(finding.imports);
  const parts = [...stacks].flatMap(([stack, blocks]) => [comment(stack ? `==== For the stack of ${stack} ====` : "==== No likely stack ===="), ...blocks]);
  return `${[head.filter(Boolean).map(comment).join("\n"), ...parts].join("\n\n")}\n`;
}

function downloadButton(description, fileName, makeText) {
  const button = element("button", { type: "button", ariaLabel: description }, "Download");
  button.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([fileName.endsWith(".csv") ? BYTE_ORDER_MARK : "", makeText()], { type: "application/octet-stream" }));
    element("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return button;
}

const exportButtons = (label, name, fileName, makeText) =>
  span("export", span("muted", label), copyButton("Copy", `Copy ${name}`, makeText), downloadButton(`Download ${name}`, fileName, makeText));

const viewLinkButton = () => copyButton("Copy link to this view", "Copy link to this view", () => view.link(new URLSearchParams(view.values)));

function showExports(findings, filter) {
  const ready = findings.filter((finding) => finding.is_importable).length;
  const waiting = findings.filter((finding) => finding.imports).length - ready;
  const imports = `Import blocks (${number(ready)}${waiting ? `, and ${number(waiting)} commented out` : ""})`;
  const offers = [
    ready + waiting && exportButtons(imports, "the import blocks", "imports.tf", () => asImports(findings, filter)),
    findings.length && exportButtons(`CSV for triage (${number(findings.length)})`, "the CSV", "findings.csv", () => asCsv(DATA.sheet, findings, filter)),
    viewLinkButton(),
  ];
  byId("exports").replaceChildren(...offers.filter(Boolean));
}

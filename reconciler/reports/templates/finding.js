// One finding.

const STEP_LABELS = { hcl: "Terraform · add", edit: "Terraform · edit", command: "Shell" };
const ID_LABELS = new Set(["Scope", "Name", "Terraform", "Address", "Condition", "Source", "Assignment", "Added", "Taken away"]);

function findingRow(finding) {
  const row = element("details", { className: "finding", id: finding.id }, findingSummary(finding));
  row.addEventListener("toggle", () => fillIn(row, finding));
  return row;
}

function fillIn(row, finding) {
  if (row.children.length === 1) row.append(findingBody(finding));
}

function openFinding(finding) {
  const row = byId(finding.id);
  if (!row) return null;
  fillIn(row, finding);
  row.open = true;
  row.firstChild.focus({ preventScroll: true });
  return row;
}

function findingSummary(finding) {
  const line = (className, text) => text && element("span", { className, title: text }, text);
  const pair = (className, main, minor) => span(`pair ${className}`, line("clipped", main), line("clipped muted", minor));
  return element(
    "summary",
    {},
    span(`severity dot ${finding.severity}`, finding.severity),
    span(
      "kind",
      element("code", {}, finding.kind),
      !finding.certain && span("badge warning", "uncertain"),
      finding.widened && span("badge warning", "widened"),
      finding.acknowledgement && span("badge", finding.is_silenced ? "acknowledged" : "acknowledged earlier"),
      finding.removal && span("badge", "removal scheduled"),
    ),
    finding.is_a_role ? pair("grant", finding.role, `custom role, assigned to ${finding.principal}`) : pair("grant", finding.principal, finding.role),
    pair("place", finding.place, finding.within),
    pair("created", finding.created?.slice(0, 10), finding.is_a_role && finding.creator ? `changed by ${finding.creator}` : finding.creator),
    finding.acknowledgement && span("printed muted", `Acknowledged ${finding.acknowledgement}`),
  );
}

function findingBody(finding) {
  const portal = { className: "button", href: finding.portal, target: "_blank", rel: "noopener noreferrer" };
  return div(
    "body",
    element("p", { className: "reason" }, finding.reason),
    finding.supersedes && paragraph("muted", "It took the place of the finding ", linkTo(finding.supersedes), "."),
    !finding.certain && element("p", { className: "muted" }, "Uncertain: what could be read is not enough to confirm this. Check before you act."),
    ...decisions(finding),
    finding.relation && comparison(finding),
    div(
      "halves",
      div(
        "fix",
        element("h3", {}, "Fix"),
        element("p", {}, finding.fix),
        element("ol", { className: "steps" }, ...finding.steps.map(step)),
      ),
      div(
        "about",
        element("h3", {}, "Details"),
        facts(finding.facts),
        div(
          "actions",
          finding.portal && element("a", portal, "Open scope in portal"),
          copyButton("Copy link", "Copy link to this finding", () => view.link(finding.id)),
          copyButton("Copy id", "Copy id of this finding", () => finding.id),
        ),
        finding.history.length > 0 && timeline(finding),
      ),
    ),
  );
}

function timeline(finding) {
  const entry = ([at, event, by, detail]) =>
    element("li", {}, element("b", {}, event), by && ` by ${by}`, span("muted", ` · ${at}`), detail && div("muted", detail));
  return div("history", element("h3", {}, "History"), element("ol", {}, ...finding.history.map(entry)));
}

function comparison(finding) {
  const side = (title, column) =>
    div("side", element("h3", {}, title), facts(finding.comparison.map((line) => [line[0], line[column]])));
  return div("comparison", side("This assignment", 1), side(finding.relation, 2));
}

function facts(lines) {
  const list = element("dl", {});
  for (const [label, value] of lines) {
    const className = !value ? "muted" : ID_LABELS.has(label) ? "id" : "";
    list.append(element("dt", {}, label), element("dd", { className }, value || "—"));
  }
  return list;
}

function step([type, title, text, powershell, alternative]) {
  // An alternative's marker already says "or".
  const item = element("li", { className: type }, instruction(alternative ? title.replace(/^Or,? /, "") : title));
  item.classList.toggle("alternative", alternative);
  if (text && type === "note") item.append(element("p", {}, text));
  else if (text) item.append(snippet(powershell ? "Bash" : STEP_LABELS[type], title, text));
  if (powershell) item.append(snippet("PowerShell", title, powershell));
  return item;
}

// A title may quote a command or an argument, as in "Run `terraform plan` first".
function instruction(title) {
  const parts = title.split(/`([a-z][a-z_ -]*)`/);
  return element("b", {}, ...parts.map((part, position) => (position % 2 ? element("code", {}, part) : part)));
}

function snippet(label, title, text) {
  return div(
    "snippet",
    div("spread", span("muted", label), copyButton("Copy", `Copy ${label}: ${title}`, () => text)),
    element("pre", {}, text),
  );
}

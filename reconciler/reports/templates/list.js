// The list of findings.

class FindingList {
  constructor(findings, total) {
    this.total = total;
    this.findings = findings;
    this.sorted = new Map();
    this.form = byId("filters");
    this.pager = new Pager(byId("pages"), byId("rows"), findingRow);
    this.chartButtons = document.querySelectorAll("[data-filter]");
    for (const name of ["team", "state", "stack", "role", "creator"]) offerFacet(this.form.elements[name], findings);
    bindForm(this.form);
    // A form with one text field and no button is submitted by Enter.
    this.form.addEventListener("submit", () => byId("rows").querySelector("summary")?.focus());
    byId("clear").addEventListener("click", () => {
      view.change(withoutFilters());
      this.form.elements.search.focus();
    });
    byId("rows").addEventListener("keydown", moveBetweenRows);
    document.addEventListener("keydown", (event) => this.searchOnSlash(event));
    for (const button of this.chartButtons) button.addEventListener("click", () => this.toggleFilter(button));
  }

  show(values) {
    const linked = this.findings.find((finding) => finding.id === values.finding);
    if (linked && !matcher(values)(linked)) return view.change({ ...withoutFilters(), finding: linked.id, then: values.then }, { replace: true });
    fillForm(this.form, values);
    const order = ORDERS[values.order] ?? null;
    if (!this.sorted.has(order)) this.sorted.set(order, order ? [...this.findings].sort(order) : this.findings);
    const matches = this.sorted.get(order).filter(matcher(values));
    const { total } = this;
    const filter = filterInWords(this.form, values);
    for (const button of this.chartButtons) button.ariaPressed = values[button.dataset.filter] === button.value;
    this.pager.show(matches, linked ? Math.floor(matches.indexOf(linked) / PAGE_SIZE) + 1 : values.page);
    byId("count").textContent = `${matches.length < total ? `${number(matches.length)} of ` : ""}${counted(total, "finding")}`;
    byId("no-match").hidden = matches.length > 0;
    byId("filter").textContent = filter || "None";
    showExports(matches, [filter, this.findings.length < total && `the worst ${number(this.findings.length)}`].filter(Boolean).join("; "));
    if (linked) this.reveal(linked, values.then);
  }

  reveal(finding, then) {
    const row = openFinding(finding);
    row.scrollIntoView();
    if (then === "acknowledge") row.querySelector("[name=reason]")?.focus();
  }

  toggleFilter({ dataset, value }) {
    view.change({ tab: "", [dataset.filter]: view.values[dataset.filter] === value ? "" : value });
    this.form.scrollIntoView({ block: "nearest" });
  }

  searchOnSlash(event) {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
    event.preventDefault();
    this.form.elements.search.select();
    this.form.elements.search.focus();
  }
}

const withoutFilters = () => Object.fromEntries(FILTERS.map((name) => [name, ""]));

function moveBetweenRows(event) {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const row = sibling && event.target.matches("summary") && event.target.parentElement[sibling];
  if (!row) return;
  event.preventDefault();
  row.firstChild.focus();
}

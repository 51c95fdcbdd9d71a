// The list of findings.

class FindingList {
  constructor(findings, total) {
    this.total = total;
    this.findings = findings;
    this.sorted = new Map();
    this.form = byId("filters");
    this.pager = new Pager(byId("pages"), byId("rows"), findingRow);
    this.chartButtons = document.querySelectorAll("[data-filter]");
    this.filters = new FilterForm(this.form, findings, FINDING_FACETS, { search: searching(searchText) }, byId("no-match"));
    // A form with one text field and no button is submitted by Enter.
    this.form.addEventListener("submit", () => byId("rows").querySelector("summary")?.focus());
    byId("rows").addEventListener("keydown", moveBetweenRows);
    document.addEventListener("keydown", (event) => this.searchOnSlash(event));
    for (const button of this.chartButtons) button.addEventListener("click", () => this.toggleFilter(button));
  }

  show(values) {
    const linked = this.findings.find((finding) => finding.id === values.finding);
    if (linked && this.filters.judge(values)(linked).length) return view.change({ ...this.filters.cleared(), finding: linked.id, then: values.then }, { replace: true });
    const order = ORDERS[values.order] ?? null;
    if (!this.sorted.has(order)) this.sorted.set(order, order ? [...this.findings].sort(order) : this.findings);
    const matches = this.summarise(this.sorted.get(order), values);
    for (const button of this.chartButtons) button.ariaPressed = values[button.dataset.filter] === button.value;
    this.pager.show(matches, linked ? Math.floor(matches.indexOf(linked) / PAGE_SIZE) + 1 : values.page);
    byId("no-match").hidden = matches.length > 0;
    if (linked) this.reveal(linked, values.then);
  }

  // Brings the counts and the exports up to date, and gives the findings that match.
  summarise(findings, values) {
    const matches = this.filters.apply(findings, values);
    const filter = this.filters.inWords(values);
    byId("count").textContent = shareOf(matches.length, this.total, "finding");
    byId("filter").textContent = filter || "None";
    showExports(matches, [filter, findings.length < this.total && `the worst ${number(findings.length)}`].filter(Boolean).join("; "));
    return matches;
  }

  // Its row stays where it is, even if it no longer matches, so that the outcome can be read.
  redraw(finding) {
    this.summarise(this.sorted.get(ORDERS[view.values.order] ?? null), view.values);
    byId(finding.id)?.replaceWith(findingRow(finding));
    return openFinding(finding);
  }

  reveal(finding, then) {
    const row = openFinding(finding);
    row.scrollIntoView();
    if (then === "acknowledge") row.querySelector(".acknowledge [name=reason]")?.focus();
  }

  toggleFilter({ dataset, value }) {
    view.change({ tab: "", [dataset.filter]: view.values[dataset.filter] === value ? "" : value });
    this.form.scrollIntoView({ block: "nearest" });
  }

  searchOnSlash(event) {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input") || this.form.closest("[hidden]")) return;
    event.preventDefault();
    this.form.elements.search.select();
    this.form.elements.search.focus();
  }
}

function moveBetweenRows(event) {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const row = sibling && event.target.matches("summary") && event.target.parentElement[sibling];
  if (!row) return;
  event.preventDefault();
  row.firstChild.focus();
}

// The list of who has access.

const NO_FINDING = "no finding";

// A scope with all that passes access down to it. Ids are in lower case.
function lineageOf(scope) {
  const parts = scope.split("/");
  const byPath = parts.map((_, position) => parts.slice(0, position + 1).join("/") || "/");
  return new Set([...byPath, ...byPath.flatMap((each) => DATA.access.above[each] ?? [])]);
}

// Says which of the scopes that can be chosen a grant gives access to: those around it, and those that inherit it.
class ScopeChoices {
  constructor() {
    this.choices = new Set();
    this.heirs = new Map();
    this.known = new Map();
  }

  add(choice) {
    if (this.choices.has(choice)) return;
    this.choices.add(choice);
    this.known.clear();
    for (const outer of lineageOf(choice.toLowerCase())) (this.heirs.get(outer) ?? this.heirs.set(outer, []).get(outer)).push(choice);
  }

  reachedFrom(scope) {
    if (!this.known.has(scope)) {
      const around = [...lineageOf(scope)].filter((each) => this.choices.has(each));
      this.known.set(scope, [...new Set([...around, ...(this.heirs.get(scope) ?? [])])]);
    }
    return this.known.get(scope);
  }
}

const accessText = (row) =>
  (row.text ??= [row.principal, row.principal_id, row.terms, row.role, row.place, row.within, row.scope, row.owner, row.changed_by, row.finding].join("\n").toLowerCase());

const ACCESS_TESTS = {
  who: searching(accessText),
  can_grant: () => (row) => row.can_grant,
  guests: () => (row) => row.is_guest,
  disabled: () => (row) => row.is_disabled,
  // One with no date may be new.
  changed_since: (day) => (row) => !row.changed || row.changed >= day || !/^\d{4}-\d\d-\d\d$/.test(day),
};

class AccessList {
  constructor(rows, total, findings) {
    Object.assign(this, { rows, total, scopes: new ScopeChoices() });
    const listed = new Set(findings.map((finding) => finding.id));
    const form = byId("access-filters");
    for (const [scope, name] of Object.entries(DATA.access.scopes).sort(([, a], [, b]) => collator.compare(a, b))) {
      this.scopes.add(scope);
      form.elements.scope.add(new Option(name, scope));
    }
    const facets = {
      scope: (row) => this.scopes.reachedFrom(row.scope),
      role: (row) => [row.role],
      severity: (row) => [row.severity],
      owner: (row) => [row.owned_by],
      kind: (row) => [row.kind ?? NO_FINDING],
      team: (row) => [row.team ?? NO_TEAM],
      stack: (row) => (row.stacks.length ? [...new Set(row.stacks)] : [NOT_KNOWN]),
      creator: (row) => [row.creator ?? NOT_KNOWN],
    };
    this.filters = new FilterForm(form, rows, facets, ACCESS_TESTS, byId("no-access"));
    this.pager = new Pager(byId("access-pages"), byId("access-rows"), (row) => accessRow(row, listed.has(row.finding)));
  }

  show(given) {
    const values = { ...given, scope: given.scope?.toLowerCase() };
    if (values.scope) this.scopes.add(values.scope);
    const matches = this.filters.apply(this.rows, values);
    const filter = this.filters.inWords(values);
    const cut = this.rows.length < this.total && `the first ${number(this.rows.length)}`;
    const csv = () => asCsv(DATA.access.sheet, matches, [filter, cut].filter(Boolean).join("; "));
    const offers = [matches.length && exportButtons(`CSV (${number(matches.length)})`, "the CSV of access", "access.csv", csv), viewLinkButton()];
    const doubts = this.doubts(values, matches).filter(Boolean);
    this.pager.show(matches, values.page);
    byId("access-count").textContent = shareOf(matches.length, this.total, DATA.access.listsMembers ? "row" : "grant");
    byId("no-access").hidden = matches.length > 0 || this.rows.length === 0;
    byId("filter").textContent = filter || "None";
    byId("access-exports").replaceChildren(...offers.filter(Boolean));
    byId("access-doubts").replaceChildren(...doubts.map((text) => element("li", {}, text)));
    byId("access-doubts").hidden = doubts.length === 0;
  }

  // What the filters may hide, so that a short list is not taken for the whole answer.
  doubts(values, matches) {
    const isAboutAccounts = values.guests || values.disabled;
    const failuresOf = this.filters.judge({ ...values, guests: "", disabled: "", who: "" });
    const others = isAboutAccounts || values.who ? this.rows.filter((row) => !failuresOf(row).length) : [];
    const groups = DATA.access.listsMembers ? 0 : others.filter((row) => row.is_group).length;
    const unknown = isAboutAccounts && others.filter((row) => row.has_unknown_account).length;
    const undated = values.changed_since && matches.filter((row) => !row.changed).length;
    const how = byId("question") ? "Tick “Members of groups” above" : "Run rbac-reconciler access --expand-groups";
    return [
      values.scope && ![...lineageOf(values.scope)].some((each) => each in DATA.access.scopes && (each === values.scope || each.startsWith("/subscriptions/"))) &&
        "That scope was not read as a whole, so it may have more access than this.",
      groups && `Not searched: the members of groups, which have ${counted(groups, "grant")} here. ${how} to list them.`,
      unknown && `For ${counted(unknown, "grant")}, it is not known whether the account is a guest or disabled.`,
      undated && `Also listed: ${counted(undated, "grant")} with no date of change.`,
    ];
  }
}

function accessRow(row, isListed) {
  const cell = (title, main, minor) => element("td", { title }, main, minor && div("muted", minor));
  const owner = row.owned_by === "nobody" ? span("badge warning", "nobody") : row.owner;
  const href = isListed ? `#finding=${row.finding}` : DATA.reportUrl && `${DATA.reportUrl}?finding=${row.finding}`;
  const finding = row.finding && element(href ? "a" : "span", href ? { href } : {}, `${row.kind} ${row.finding}`);
  const made = !row.changed && row.created && `made ${row.created.slice(0, 10)}`;
  return element(
    "tr",
    {},
    cell(row.principal_id, element("b", {}, row.principal), row.terms),
    cell("", row.role, row.role_mark),
    cell(row.scope, row.place, row.within),
    cell("", owner, finding),
    cell(row.changed ?? "", row.changed?.slice(0, 10) ?? span("muted", "not known"), row.changed_by ? `by ${row.changed_by}` : made),
  );
}

// Searching, filtering and sorting. Findings and access share the names of their filters, and how those work.

const collator = new Intl.Collator("en", { numeric: true });
const alphabetically = (field) => (a, b) => (a[field] === b[field] ? 0 : collator.compare(a[field], b[field]));

// Times are ISO text, which sorts as it is. Findings without one go last in both directions.
const byTime = (field, direction) => (a, b) => {
  if (!a[field] || !b[field]) return !a[field] - !b[field];
  return direction * ((a[field] > b[field]) - (a[field] < b[field]));
};

// The findings arrive worst first, and sorting is stable.
const ORDERS = {
  __proto__: null,
  newest: byTime("created", -1),
  oldest: byTime("created", 1),
  found: byTime("first_seen", -1),
  principal: alphabetically("principal"),
  role: alphabetically("role"),
  place: alphabetically("place"),
  kind: alphabetically("kind"),
};

const STATUSES = {
  certain: (finding) => finding.certain,
  uncertain: (finding) => !finding.certain,
  acknowledged: (finding) => finding.is_silenced,
  unacknowledged: (finding) => !finding.is_silenced,
  widened: (finding) => finding.widened,
  scheduled: (finding) => finding.removal,
};

function searchText(finding) {
  finding.searchText ??= [
    finding.id,
    finding.kind,
    finding.severity,
    finding.place,
    finding.within,
    finding.reason,
    finding.acknowledgement,
    ...finding.facts.map(([, value]) => value),
    ...finding.comparison.map(([, own, other]) => `${own ?? ""}\n${other ?? ""}`),
  ]
    .join("\n")
    .toLowerCase();
  return finding.searchText;
}

const NOT_KNOWN = "(not known)";
const NO_TEAM = "none";

// By the name of its field: what a finding has to offer for it.
const FINDING_FACETS = {
  severity: (finding) => [finding.severity],
  kind: (finding) => [finding.kind],
  root: (finding) => [finding.root],
  state: (finding) => finding.states,
  stack: (finding) => [finding.stack ?? NOT_KNOWN],
  team: (finding) => [finding.team ?? NO_TEAM],
  role: (finding) => [finding.role],
  creator: (finding) => [finding.creator ?? NOT_KNOWN],
  status: (finding) => Object.keys(STATUSES).filter((name) => STATUSES[name](finding)),
};

const searching = (textOf) => (search) => {
  const words = wordsOf(search);
  return (item) => words.every((word) => textOf(item).includes(word));
};

class FilterForm {
  // `facets` are its selects. `tests` are its other fields: each makes a test of an item from the field's value.
  constructor(form, items, facets, tests, emptyNotice) {
    Object.assign(this, { form, facets, tests });
    this.names = [...form.elements].map((field) => field.name).filter((name) => name in facets || name in tests);
    for (const [name, valuesOf] of Object.entries(facets)) {
      const select = form.elements[name];
      if (select.options.length > 1 || select.hidden) continue;
      const found = [...new Set(items.flatMap(valuesOf))].sort(collator.compare);
      for (const value of found) select.add(new Option(value, value));
      select.hidden = found.every((value) => value === NOT_KNOWN || value === NO_TEAM);
    }
    bindForm(form);
    emptyNotice.querySelector("button").addEventListener("click", () => {
      view.change(this.cleared());
      form.elements[0].focus();
    });
  }

  cleared() {
    return Object.fromEntries(this.names.map((name) => [name, ""]));
  }

  // Makes a function that gives the names of the filters that an item fails.
  judge(values) {
    const testFor = (name) => this.tests[name]?.(values[name]) ?? ((item) => this.facets[name](item).includes(values[name]));
    const chosen = this.names.filter((name) => values[name]).map((name) => [name, testFor(name)]);
    return (item) => chosen.filter(([, passes]) => !passes(item)).map(([name]) => name);
  }

  // Gives the items that match. Beside each choice it shows how many there would be with that one.
  apply(items, values) {
    fillForm(this.form, values);
    const failuresOf = this.judge(values);
    const tallies = new Map(Object.keys(this.facets).map((name) => [name, new Map()]));
    const matches = items.filter((item) => {
      const failed = failuresOf(item);
      for (const [name, tally] of tallies) {
        if (failed.some((other) => other !== name)) continue;
        for (const value of this.facets[name](item)) tally.set(value, (tally.get(value) ?? 0) + 1);
      }
      return failed.length === 0;
    });
    for (const [name, tally] of tallies) {
      for (const option of [...this.form.elements[name].options].slice(1)) {
        option.dataset.name ??= option.text;
        option.text = `${option.dataset.name} (${number(tally.get(option.value) ?? 0)})`;
      }
    }
    return matches;
  }

  inWords(values) {
    const inWords = (field) => {
      const shown = field.type === "checkbox" ? "" : ["root", "scope"].includes(field.name) ? field.selectedOptions[0].dataset.name : values[field.name];
      return `${field.ariaLabel.toLowerCase()} ${shown}`.trim();
    };
    const chosen = this.names.filter((name) => values[name]).map((name) => inWords(this.form.elements[name]));
    return [DATA.filter, ...chosen].filter(Boolean).join("; ");
  }
}

const shareOf = (shown, total, noun) => `${shown < total ? `${number(shown)} of ` : ""}${counted(total, noun)}`;

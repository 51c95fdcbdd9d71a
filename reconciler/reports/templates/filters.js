// Searching, filtering and sorting findings.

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
  __proto__: null,
  certain: (finding) => finding.certain,
  uncertain: (finding) => !finding.certain,
  acknowledged: (finding) => finding.acknowledged_until,
  scheduled: (finding) => finding.removal,
  unacknowledged: (finding) => !finding.acknowledged_until,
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
const FACETS = {
  severity: (finding) => [finding.severity],
  kind: (finding) => [finding.kind],
  root: (finding) => [finding.root],
  state: (finding) => finding.states,
  stack: (finding) => [finding.stack ?? NOT_KNOWN],
  team: (finding) => [finding.team ?? NO_TEAM],
  role: (finding) => [finding.role],
  creator: (finding) => [finding.creator ?? NOT_KNOWN],
};
const FILTERS = ["search", ...Object.keys(FACETS), "status"];

function matcher(values) {
  const words = wordsOf(values.search);
  const chosen = Object.keys(FACETS).filter((name) => values[name]);
  const hasStatus = values.status ? (STATUSES[values.status] ?? (() => false)) : () => true;
  return (finding) =>
    chosen.every((name) => FACETS[name](finding).includes(values[name])) &&
    hasStatus(finding) &&
    words.every((word) => searchText(finding).includes(word));
}

function offerFacet(select, findings) {
  const tally = new Map();
  for (const value of findings.flatMap(FACETS[select.name])) tally.set(value, (tally.get(value) ?? 0) + 1);
  for (const value of [...tally.keys()].sort(collator.compare)) select.add(new Option(`${value} (${number(tally.get(value))})`, value));
  select.hidden = [...tally.keys()].every((value) => value === NOT_KNOWN || value === NO_TEAM);
}

function filterInWords(form, values) {
  const inWords = (field) => {
    const shown = field.name === "root" ? field.selectedOptions[0].text.replace(/ \([\d,]+\)$/, "") : field.value;
    return `${field.ariaLabel.toLowerCase()} ${shown}`;
  };
  const chosen = FILTERS.filter((name) => values[name]).map((name) => inWords(form.elements[name]));
  return [DATA.filter, ...chosen].filter(Boolean).join("; ");
}

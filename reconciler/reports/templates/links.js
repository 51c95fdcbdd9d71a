// A link may name a finding that the page does not list.

const linkTo = (id) => element("a", { href: `#finding=${id}` }, id);

function showUnlisted(id, findings, unlisted) {
  const notice = byId("unlisted");
  notice.hidden = !id || findings.some((finding) => finding.id === id);
  if (notice.hidden) return;
  const known = unlisted.find((finding) => finding.id === id);
  // The app knows more than the page, but has not seen the fragment.
  const inTheApp = `/api/view?${new URLSearchParams({ finding: id })}`;
  if (!known && DATA.isSignedIn && /^\w+$/.test(id) && DATA.linked !== id.toLowerCase()) return location.replace(inTheApp);
  notice.replaceChildren(...(known ? aboutUnlisted(known, findings, inTheApp) : aboutUnknown(id)).filter(Boolean));
  notice.focus({ preventScroll: true });
  notice.scrollIntoView();
}

function aboutUnlisted(finding, findings, inTheApp) {
  const successor = findings.find((each) => each.id === finding.superseded_by);
  return [
    element("h2", {}, finding.headline || `Finding ${finding.id}`),
    paragraph("muted", [finding.kind, finding.id].filter(Boolean).join(" · ")),
    paragraph("ending", finding.outcome, finding.is_open && DATA.isSignedIn && element("a", { href: inTheApp }, "Open it without the filter")),
    finding.superseded_by && paragraph("", "The finding that took its place is ", linkTo(finding.superseded_by), successor && ` (${successor.kind})`, "."),
    finding.history.length > 0 && timeline(finding),
  ];
}

function aboutUnknown(id) {
  if (DATA.isSignedIn) return [paragraph("", `There is no record of a finding ${id}. Check the link. It may also have ended longer ago than history is kept.`)];
  const ask = DATA.reportUrl && element("a", { href: `${DATA.reportUrl}?${new URLSearchParams({ finding: id })}` }, "Look it up in the signed-in report");
  return [paragraph("", `Finding ${id} is not in this report. It may have ended long ago, or lie in a scope that was not read. `, ask)];
}

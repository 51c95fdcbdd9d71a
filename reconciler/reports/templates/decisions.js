// What has been decided about one finding, and an approver's forms to change that.

const DAY_MILLISECONDS = 86_400_000;

const dayIn = (days) => new Date(Date.now() + days * DAY_MILLISECONDS).toISOString().slice(0, 10);

const ACKNOWLEDGING = {
  className: "acknowledge",
  route: "ack",
  usualDays: 30,
  why: "Why it may stay",
  when: "Last day",
  set: "Acknowledge",
  change: "Change",
  end: "Withdraw",
  help: "Until then it is neither alerted nor changed. It stays a finding.",
  saved: (day) => `Saved. It is acknowledged until ${day}.`,
  ended: "Saved. The acknowledgement is withdrawn.",
};

const SCHEDULING = {
  className: "schedule",
  route: "removal",
  usualDays: 7,
  why: "Why it is to go",
  when: "Remove after",
  set: "Schedule removal",
  change: "Reschedule",
  end: "Cancel removal",
  help: "A reminder comes the day before. Then the reconciler removes it or, if it may not, sends an alert with the command.",
  saved: (day) => `Saved. It is to be removed after ${day}.`,
  ended: "Saved. The removal is cancelled.",
};

function decisions(finding) {
  const why = finding.is_inherited ? "That was for an earlier finding of this grant. " : "";
  const effect = finding.is_silenced ? "" : `${why}${finding.is_a_role ? "It" : "It keeps the assignment from being changed, but"} no longer silences alerts.`;
  const forms = [
    decisionForm(finding, ACKNOWLEDGING, finding.ack_form),
    (finding.may_schedule || finding.removal) && decisionForm(finding, SCHEDULING, finding.removal_form, finding.may_schedule),
  ];
  return [
    finding.widened && paragraph("widened warning-panel", element("b", {}, "It has widened. "), finding.widened),
    finding.acknowledgement && paragraph("acknowledgement", `Acknowledged ${finding.acknowledgement}`, effect && div("muted", effect)),
    finding.removal && paragraph("removal", `To be removed ${finding.removal}`),
    ...(DATA.isApprover ? forms : [DATA.isSignedIn && paragraph("muted", "Only an approver can acknowledge it.")]),
  ];
}

// `inForce` is the reason and the last day of the decision that there is already.
function decisionForm(finding, words, inForce, maySet = true) {
  const [why, day] = inForce ?? ["", dayIn(words.usualDays)];
  const reason = element("input", { name: "reason", required: true, maxLength: DATA.longestReason, autocomplete: "off", value: why });
  const until = element("input", { name: "until", type: "date", required: true, min: dayIn(0), max: "9998-12-31", value: day });
  const labelled = (className, label, input) => div(className, element("label", {}, label, input), span(`problem ${input.name}`));
  const end = inForce && element("button", { type: "button" }, words.end);
  const form = element(
    "form",
    { className: `decision ${words.className}` },
    maySet && labelled("grows", words.why, reason),
    maySet && labelled("", words.when, until),
    div("buttons", maySet && element("button", { className: "primary" }, inForce ? words.change : words.set), end),
    element("p", { className: "outcome", role: "status", tabIndex: -1 }),
    maySet && paragraph("muted", words.help),
  );
  const decide = (more) => submit(finding, words, form, "POST", { reason: reason.value, until: until.value, ...more }, words.saved(until.value), decide);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    decide();
  });
  // A question about a date that has since been corrected must not be answered.
  form.addEventListener("input", () => form.querySelector(".confirm") && tell(form, ""));
  // The reason is sent only if a new one was typed.
  if (end) end.addEventListener("click", () => submit(finding, words, form, "DELETE", { reason: reason.value === why ? "" : reason.value }, words.ended));
  return form;
}

async function submit(finding, words, form, method, decision, confirmation, again) {
  const lock = (isLocked) => [...form.elements].forEach((each) => (each.disabled = isLocked));
  tell(form, "", "Saving…");
  lock(true);
  const outcome = await save(finding, method, words.route, decision, confirmation);
  lock(false);
  if (outcome.to_confirm) {
    const yes = element("button", { type: "button", className: "confirm", onclick: () => again({ over_a_year: true }) }, `Yes, ${decision.until}`);
    return tell(form, "problem", `${outcome.to_confirm}. Is that what you mean? `, yes);
  }
  if (form.elements[outcome.field]) return tellBeside(form, outcome.field, outcome.detail.replace(`${outcome.field}: `, "Not saved: "));
  // Another tab signs in, so that what was typed here is kept.
  const signIn = outcome.isSignedOut && [" ", element("a", { href: "/api/view", target: "_blank" }, "Sign in in a new tab"), ", then try again here."];
  const row = outcome.isFresh && findingList.redraw(finding);
  const shown = row ? (row.querySelector(`.${words.className}`) ?? row.querySelector(".decision")) : form;
  const typed = row && !outcome.isSaved && decision.reason ? ` You had typed: ${decision.reason}` : "";
  tell(shown, outcome.isSaved ? "saved" : "problem", outcome.text + typed, ...(signIn || []));
}

function tell(form, className, ...parts) {
  for (const each of form.querySelectorAll("span.problem")) each.textContent = "";
  for (const each of form.querySelectorAll("input")) each.ariaInvalid = null;
  const outcome = Object.assign(form.querySelector(".outcome"), { className: `outcome ${className}` });
  outcome.replaceChildren(...parts);
  if (!parts.length) return;
  outcome.focus({ preventScroll: true });
  outcome.scrollIntoView({ block: "nearest" });
}

function tellBeside(form, name, text) {
  tell(form, "");
  Object.assign(form.querySelector(`.problem.${name}`), { textContent: text, role: "alert" });
  Object.assign(form.elements[name], { ariaInvalid: true }).focus();
}

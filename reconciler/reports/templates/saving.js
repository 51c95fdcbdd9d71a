// Sends a decision to the app, and finds out what came of it.

// Azure's load balancer ends a request after 230 seconds.
const REPLY_MILLISECONDS = 240_000;
const STALE = 412;

// Gives the status and the body. The status is 0 where no reply came.
async function ask(method, path, { body, version } = {}) {
  try {
    const reply = await fetch(new URL(path, location.href), {
      method,
      headers: { Accept: "application/json", ...(body && { "Content-Type": "application/json", "If-Match": `"${version}"` }) },
      body: JSON.stringify(body),
      redirect: "manual",
      // The platform's own check against forged requests looks for it.
      referrerPolicy: "same-origin",
      signal: AbortSignal.timeout(REPLY_MILLISECONDS),
    });
    // The only redirect here is the platform's, to sign in.
    return { status: reply.type === "opaqueredirect" ? 401 : reply.status, body: await reply.json().catch(() => ({})) };
  } catch {
    return { status: 0, body: {} };
  }
}

// Reads the finding again. Gives whether that worked.
async function refresh(finding) {
  const { status, body } = await ask("GET", `/api/view/findings/${finding.id}`);
  const [fresh] = status === 200 && body.rows ? unpackTable(body)[0] : [];
  if (fresh) Object.assign(finding, fresh, { searchText: null });
  return Boolean(fresh);
}

// Gives `text` to show, and `isFresh` if the finding was read again. A refusal also has the reply's members.
async function save(finding, method, route, decision, confirmation) {
  const { version } = finding;
  const { status, body } = await ask(method, `/api/findings/${finding.id}/${route}`, { body: decision, version });
  if (status === 200 && body.id) {
    const isFresh = await refresh(finding);
    return { isSaved: true, isFresh, text: isFresh ? confirmation : `${confirmation} Reload the page to see it.` };
  }
  if (status === 401) return { isSignedOut: true, text: "Not saved: your sign-in has expired." };
  if (status === STALE) {
    const isFresh = await refresh(finding);
    return { isFresh, text: `Not saved. ${body.detail} ${isFresh ? "This is how it stands now." : "Reload the page."}` };
  }
  if (status >= 400 && status < 500) return { ...body, text: `Not saved. ${body.detail ?? `The app answered ${status}.`}` };
  // The app may have stored it all the same. A second try is safe, as it is refused if the first one arrived.
  const cause = status >= 500 ? (body.detail ?? `The app answered ${status}.`) : "No reply came.";
  if (!(await refresh(finding))) return { text: `${cause} It is not known whether this was saved. It is safe to try again.` };
  if (finding.version === version) return { text: `${cause} Nothing has been saved so far. It is safe to try again.` };
  return { isFresh: true, text: `${cause} But the finding has changed, so this was probably saved. This is how it stands now.` };
}

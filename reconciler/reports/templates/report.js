// The page.

const THEME_KEY = "rbac-reconciler-theme";

// Set once the page has started.
let findingList = null;

// A file may be opened long after it was made.
function showAge() {
  if (!byId("as-of")) return;
  const minutes = Math.max(Math.floor((Date.now() - Date.parse(byId("as-of").dateTime)) / 60_000), 0);
  const [size, unit] = minutes >= 2880 ? [1440, "day"] : minutes >= 120 ? [60, "hour"] : [1, "minute"];
  const age = counted(Math.floor(minutes / size), unit);
  byId("age").textContent = `, ${age} ago`;
  if (minutes < 1440) return;
  byId("complete")?.remove();
  byId("old")?.remove();
  byId("cautions").append(element("span", { id: "old", className: "badge warning" }, `${age} old`));
}

// Storage is refused in sandboxed frames.
function remembered(theme) {
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    return localStorage.getItem(THEME_KEY);
  } catch {
    return null;
  }
}

function offerThemes() {
  const button = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const mark = () => (button.ariaPressed = isDark());
  if (remembered()) root.dataset.theme = remembered();
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    remembered(root.dataset.theme);
    mark();
  });
  system.addEventListener("change", mark);
  mark();
}

// Following such a link as usual would replace the view in the URL.
function jumpWithinPage(event) {
  const target = byId(event.target.closest("a[href^='#']")?.hash.slice(1));
  if (!target) return;
  event.preventDefault();
  if (target.closest("[hidden]")) view.change({ tab: "" });
  Object.assign(target, { open: true, tabIndex: -1 }).focus();
  target.scrollIntoView();
}

function unfoldForPrint() {
  const closed = [...document.querySelectorAll("details:not([open], .finding)")];
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
}

function showLists() {
  const [findings, total] = byId("data") ? readTable("data") : [[], 0];
  const [unlisted] = byId("unlisted-data") ? readTable("unlisted-data") : [];
  findingList = byId("findings") && new FindingList(findings, total);
  const access = byId("who") && new AccessList(...readTable("access-data"), findings);
  const tabs = document.querySelectorAll("#tabs button");
  for (const tab of tabs) tab.addEventListener("click", () => view.change({ tab: tab.value }));
  view.listeners.push((values) => {
    const showsAccess = Boolean(access) && (values.tab === "access" || tabs.length === 0);
    for (const tab of tabs) tab.ariaPressed = Boolean(tab.value) === showsAccess;
    if (access) byId("who").hidden = !showsAccess;
    if (findingList) byId("findings").hidden = showsAccess;
    byId("filter").textContent = DATA.filter || "None";
    (showsAccess ? access : findingList)?.show(values);
    if (unlisted) showUnlisted(values.finding, findings, unlisted);
  });
  const follow = () => {
    view.read();
    view.show();
  };
  addEventListener("hashchange", follow);
  view.takeOverQuery();
  follow();
  // While it loads, a browser moves the focus to the fragment's element by itself.
  if (view.values.finding) addEventListener("load", follow);
  else if (Object.keys(view.values).length) document.querySelector("#tabs, #findings, #who")?.scrollIntoView();
}

// The new answer keeps the filters of the list, which are in the fragment.
function bindQuestion(form) {
  const button = form.querySelector("button");
  const label = button.textContent;
  form.addEventListener("submit", () => {
    form.action = `${form.action.split("#")[0]}#${new URLSearchParams(Object.entries(view.values).filter(([name]) => name !== "page"))}`;
    button.textContent = "Asking Azure…";
  });
  for (const name of ["pageshow", "hashchange"]) addEventListener(name, () => (button.textContent = label));
}

offerThemes();
showAge();
setInterval(showAge, 60_000);
document.addEventListener("click", jumpWithinPage);
addEventListener("beforeprint", unfoldForPrint);
if (byId("question")) bindQuestion(byId("question"));
if (byId("standing")) showLists();

// What is shown lives in the URL's fragment, so that it can be sent, reloaded and gone back to.

const PAGE_SIZE = 50;

const view = {
  values: {},
  listeners: [],

  read() {
    const fragment = location.hash.slice(1);
    const isFinding = /^\w{1,40}$/.test(fragment) && !byId(fragment)?.matches("section, .fold");
    this.values = isFinding ? { finding: fragment } : Object.fromEntries(new URLSearchParams(fragment.includes("=") ? fragment : ""));
  },

  // A link in an alert names its finding in the query.
  takeOverQuery() {
    const url = new URL(location.href);
    const linked = ["finding", "then"].filter((name) => url.searchParams.has(name));
    if (!linked.length || location.hash) return;
    url.hash = new URLSearchParams(linked.map((name) => [name, url.searchParams.get(name).trim().toLowerCase()]));
    url.searchParams.delete("then");
    history.replaceState(null, "", url);
  },

  change(changes, { replace = false } = {}) {
    const values = { ...this.values, finding: "", then: "", page: "", ...changes };
    this.values = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
    try {
      history[replace ? "replaceState" : "pushState"](null, "", `${location.href.split("#")[0]}#${new URLSearchParams(this.values)}`);
    } catch {
      // A sandboxed frame has no history of its own.
    }
    this.show();
  },

  show() {
    for (const listener of this.listeners) listener(this.values);
  },

  // The page's own query is left out: it may hold a function key, or the signature of a blob.
  link(fragment) {
    return `${DATA.url ?? location.href.split(/[?#]/)[0]}${DATA.query && `?${DATA.query}`}#${fragment}`;
  },
};

// Typing a word is one step of the history, not one for each letter.
function bindForm(form) {
  form.addEventListener("input", ({ target }) => {
    const isSwitch = target.type === "checkbox";
    const isTyping = target.matches("input") && !isSwitch && Boolean(view.values[target.name]);
    view.change({ [target.name]: isSwitch && !target.checked ? "" : target.value }, { replace: isTyping });
  });
  form.addEventListener("submit", (event) => event.preventDefault());
}

// A link may ask for a value that nothing has any more. It still applies, and shows.
function fillForm(form, values) {
  for (const field of form.elements) {
    const value = values[field.name] ?? "";
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.value !== value) field.value = value;
    if (value) field.hidden = false;
  }
}

const wordsOf = (search) => (search ?? "").toLowerCase().split(/\s+/).filter(Boolean);

class Pager {
  constructor(nav, body, makeRow) {
    Object.assign(this, { nav, body, makeRow, items: [] });
    // The buttons are never disabled outright, which would throw the focus back to the top of the page.
    for (const button of nav.querySelectorAll("button")) {
      button.addEventListener("click", () => {
        if (button.ariaDisabled === "true") return;
        view.change({ page: String(this.page + Number(button.value)) });
        const list = nav.closest("section");
        list.focus({ preventScroll: true });
        list.scrollIntoView();
      });
    }
    addEventListener("beforeprint", () => this.printAll());
    addEventListener("afterprint", () => this.printed?.splice(0).forEach((row) => row.remove()));
  }

  show(items, asked) {
    const pages = Math.max(Math.ceil(items.length / PAGE_SIZE), 1);
    const [previous, label, next] = this.nav.children;
    this.items = items;
    this.page = Math.min(Math.max(Number.parseInt(asked) || 1, 1), pages);
    this.body.replaceChildren(...items.slice((this.page - 1) * PAGE_SIZE, this.page * PAGE_SIZE).map(this.makeRow));
    this.nav.hidden = pages < 2;
    label.textContent = `Page ${number(this.page)} of ${number(pages)}`;
    previous.ariaDisabled = this.page === 1;
    next.ariaDisabled = this.page === pages;
  }

  printAll() {
    if (this.body.closest("[hidden]") || this.printed?.length) return;
    const before = this.items.slice(0, (this.page - 1) * PAGE_SIZE).map(this.makeRow);
    const after = this.items.slice(this.page * PAGE_SIZE).map(this.makeRow);
    this.body.prepend(...before);
    this.body.append(...after);
    this.printed = [...before, ...after];
  }
}

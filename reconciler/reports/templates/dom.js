// Text from the report only ever reaches the page as text nodes, never as markup.
"use strict";

const COPIED_MILLISECONDS = 1500;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const span = (className, ...children) => element("span", { className }, ...children);
const div = (className, ...children) => element("div", { className }, ...children);

const paragraph = (className, ...children) => element("p", { className }, ...children);

const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const DATA = JSON.parse(byId("about").textContent);

// `total` also counts the rows that the page has no room for.
function unpackTable({ columns, texts, rows, total }) {
  const unpack = (value) => (typeof value === "number" ? texts[value] : Array.isArray(value) ? value.map(unpack) : value);
  const named = (row) => Object.fromEntries(columns.map((column, position) => [column, unpack(row[position])]));
  return [rows.map(named), total];
}

const readTable = (id) => unpackTable(JSON.parse(byId(id).textContent));

async function writeClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The clipboard API is missing or refused on plain HTTP, and in the frames that CI systems show reports in.
    const focused = document.activeElement;
    const carrier = element("textarea", { className: "carrier", value: text, readOnly: true });
    document.body.append(carrier);
    carrier.select();
    const copied = document.execCommand("copy");
    carrier.remove();
    focused.focus();
    return copied;
  }
}

function copyButton(label, description, makeText) {
  const button = element("button", { type: "button", ariaLabel: description }, label);
  button.addEventListener("click", async () => {
    const outcome = (await writeClipboard(makeText())) ? "Copied" : "Could not copy";
    button.textContent = byId("announcement").textContent = outcome;
    setTimeout(() => {
      button.textContent = label;
      byId("announcement").textContent = "";
    }, COPIED_MILLISECONDS);
  });
  return button;
}

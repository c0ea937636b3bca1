// Elements are built from strings as text nodes, never parsed as HTML.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child !== null) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);

const clamp = (number, low, high) => Math.max(low, Math.min(high, number));

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Selecting a line of the source selects its operations, and selecting one of those marks the line.
const isSelected = (operation, selection) =>
  Boolean(operation && selection) && (operation === selection ||
    Boolean(data.sourceLines[operation]?.includes(selection) || data.sourceLines[selection]?.includes(operation)));

const legend = (...entries) =>
  html("p", { class: "key" }, entries.map(([colour, text]) =>
    html("span", {}, html("i", { style: `background:var(--${colour})` }), text)));

// Text that selects an operation, if it stands for one.
const link = (text, operation, select) =>
  operation
    ? html("button", { class: "link", type: "button", onclick: () => select(operation) }, text)
    : text;

const table = (className, headings, rows) =>
  html("table", { class: className }, html("tr", {}, headings.map((h) => html("th", {}, h))), rows);

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

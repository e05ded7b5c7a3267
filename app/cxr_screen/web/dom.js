export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children); // strings become text, never markup
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("bands").namespaceURI, tag), attributes, children);

// Rewriting the same content would have a screen reader say it again.
export function put(id, ...children) {
  const fresh = html("div", {}, ...children.filter(Boolean));
  if (fresh.innerHTML !== byId(id).innerHTML) byId(id).replaceChildren(...fresh.childNodes);
}

export const show = (id, shown) => byId(id).toggleAttribute("hidden", !shown);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

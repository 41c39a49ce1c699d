// Builds the page from nodes. A string is always text: nothing here parses HTML.

const CHINESE = /\p{Script=Han}/u;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

/** h("p.muted", {title: "…"}, "text", node). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = filled(document.createElement(tag), attributes, rest);
  node.classList.add(...classes);
  return node;
}

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (node, ...children) => node.replaceChildren(...present(children));

/** Users' text. Its language picks the font, the line breaking and a screen reader's voice. */
export const stored = (selector, text) => h(selector, { lang: CHINESE.test(text) && "zh" }, text);

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100)}%`);
export const when = (iso) => iso.slice(0, 16).replace("T", " ");

export function duration(seconds) {
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]]) {
    if (seconds >= length) return `${(seconds / length).toFixed(1)} ${unit}`;
  }
  return `${Math.max(0, Math.round(seconds * 1000))} ms`;
}

export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, text);
export const field = (label, control) => h("label.field", h("span", label), control);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

export const card = (title, aside, ...body) =>
  h("section.card", h("div.heading", h("h2", title), aside && h("span.muted", aside)), body);

export const empty = (title, text, example) =>
  h("div.empty", h("h2", title), h("p", text), example && h("pre", example));

export const table = (titles, rows) =>
  h("div.scrolls", h("table",
    h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", rows)));

/** Returns a function that fills `node` with what its newest call renders, or with the error. */
export function loader(node) {
  let newest = 0;
  return async (render) => {
    const own = ++newest;
    node.setAttribute("aria-busy", "true");
    const content = await render().catch(problem);
    if (own !== newest) return;
    node.removeAttribute("aria-busy");
    fill(node, content);
  };
}

/** The links to a view's items, beside the one that is open. */
export const chooser = (view, ids, open) =>
  h("ul.chooser", ids.map((id) => h("li", h("a",
    { href: link(view, { id }), "aria-current": id === open && "page" }, stored("span", id)))));

export const link = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

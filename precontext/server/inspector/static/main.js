// Asks for the key, and shows the view that the address names.

import { forgetKey, get, hasKey, useKey } from "./api.js";
import { conversationsView } from "./conversations.js";
import { datasetsView } from "./datasets.js";
import { field, fill, h, loader, problem } from "./dom.js";
import { jobsView } from "./jobs.js";
import { promptView } from "./prompt.js";

const VIEWS = new Map([
  ["prompt", promptView],
  ["conversations", conversationsView],
  ["datasets", datasetsView],
  ["jobs", jobsView],
]);

const [main, nav, namespace, forget, theme] = ["main", "nav", "#namespace", "#forget", "#theme"].map(
  (selector) => document.querySelector(selector),
);
const load = loader(main);

async function show(refusal) {
  nav.hidden = forget.hidden = !hasKey();
  const [asked, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(asked) ? asked : "prompt";
  for (const each of nav.children) each.ariaCurrent = each.hash === `#${name}` ? "page" : null;
  await load(async () => {
    if (!hasKey()) {
      fill(namespace);
      return keyForm(refusal);
    }
    const key = await get("inspector/key");
    fill(namespace, key.namespace, key.read_only && " · read-only");
    return VIEWS.get(name)(new URLSearchParams(query), key);
  });
  // A link that was followed has gone with its view, and the focus with it.
  const first = main.querySelector("[autofocus]") ?? main.querySelector("[aria-current]") ?? main;
  if (first.autofocus || document.activeElement === document.body) first.focus({ preventScroll: true });
}

function keyForm(refusal) {
  const input = h("input", {
    type: "password", required: true, autofocus: true, autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*", title: "The key, as `precontext keys create` printed it",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    useKey(input.value.trim());
    show();
  };
  return h("form.card.welcome", { onsubmit },
    h("h1", "Look inside your prompts"),
    h("p.muted", "A key opens one namespace. A read-only one does everything here but retry jobs."),
    h("pre", "precontext keys create --namespace default --read-only"),
    h("div.row", field("Key", input), h("button.primary", "Open")),
    refusal && problem(refusal),
    h("p.muted.small", "The key is kept in this tab until you close it."));
}

function setTheme(name) {
  if (name) document.documentElement.dataset.theme = name;
}

theme.addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem("precontext-theme", other);
  setTheme(other);
});
forget.addEventListener("click", () => {
  forgetKey();
  history.replaceState(null, "", location.pathname);
  location.reload();
});
addEventListener("keydown", (event) => {
  const question = main.querySelector("[name=query]");
  if (event.key === "/" && question && !event.target.matches("input, textarea")) {
    event.preventDefault();
    question.focus();
  }
});
addEventListener("hashchange", () => show());
addEventListener("refused", (event) => show(event.detail));
setTheme(localStorage.getItem("precontext-theme"));
show();

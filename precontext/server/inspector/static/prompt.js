// The form that asks for a prompt.

import { get, post } from "./api.js";
import { count, empty, field, h, loader } from "./dom.js";
import { explanation } from "./explanation.js";

// What was last asked in this namespace, so that it is still there after a look at another view.
let draft = { namespace: null, values: {} };

export async function promptView(parameters, key) {
  const [contents, datasets] = await Promise.all([get("inspector/contents"), get("datasets")]);
  if (draft.namespace !== key.namespace) draft = { namespace: key.namespace, values: {} };
  const values = { ...draft.values, ...Object.fromEntries(parameters) };
  const result = h("div.result", hint(contents, datasets));
  const load = loader(result);

  const input = (name, attributes) => h("input", { name, value: values[name], ...attributes });
  const area = (name, attributes) => h("textarea", { name, rows: 2, ...attributes }, values[name]);
  const choices = (id, items) => h("datalist", { id }, items.map((value) => h("option", { value })));
  const onkeydown = (event) => {
    // Enter also confirms a word in a Chinese input method.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const ask = () => {
    draft.values = Object.fromEntries(new FormData(form));
    load(async () => {
      const request = requestFrom(draft.values);
      return explanation(await post("inspector/prompt", request), request);
    });
  };
  const onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
  const form = h("form.card.ask", { onsubmit, autocomplete: "off" },
    h("div.row",
      area("query", {
        rows: 1, autofocus: true, onkeydown, "aria-label": "Question",
        placeholder: "Ask what a user would ask",
      }),
      h("button.primary", "Assemble")),
    h("div.row",
      field("Conversation", input("conversation", { list: "conversations" })),
      field("User", input("user")),
      field("Dataset", input("dataset", { list: "datasets" })),
      field("Model", input("model", { placeholder: "gpt-4o" })),
      field("Budget", input("budget", { type: "number", min: 1, placeholder: "16000" }))),
    h("details", { open: Boolean(values.system || values.more) },
      h("summary", "System prompt and other arguments"),
      h("div.row",
        field("System prompt", area("system")),
        field("Other arguments, as JSON", area("more", {
          spellcheck: "false", placeholder: '{"where": {"dept": "hr"}, "budget": {"recall": 500}}',
        })))),
    choices("conversations", contents.conversations),
    choices("datasets", datasets.map((each) => each.id)));
  if (values.query || values.conversation) ask();
  return [form, result];
}

function requestFrom({ dataset, budget, more, ...texts }) {
  const request = Object.fromEntries(Object.entries(texts).filter(([, text]) => text.trim()));
  if (dataset) request.datasets = [dataset];
  if (budget) request.budget = Number(budget);
  let others;
  try {
    others = JSON.parse(more.trim() || "{}");
  } catch (error) {
    throw new Error(`The other arguments are not JSON: ${error.message}`);
  }
  if (others?.constructor !== Object) throw new Error("The other arguments must be a JSON object.");
  if (budget && others.budget?.constructor === Object) others.budget.total ??= request.budget;
  return { ...request, ...others };
}

function hint({ documents, conversations }, datasets) {
  if (!documents && !conversations.length && !datasets.length) {
    return empty("This namespace is empty", "Add some files, then ask a question about them.",
      `precontext add FOLDER --namespace ${draft.namespace}`);
  }
  return empty("Ask a question to see its prompt",
    `There ${documents === 1 ? "is" : "are"} ${count(documents, "document")} to search. ` +
    "Nothing is written, and no language model is called.");
}

// A prompt: its slots against the budget, its pieces, and its text.

import { card, count, duration, h, number, percent, stored } from "./dom.js";
import { leftOut, pieces } from "./pieces.js";

const SLOTS = ["system", "memory", "history", "tool", "recall", "task"];
const SLOT_OF_TAG = {
  memory: "memory", summary: "history", pinned: "history", dataset: "tool", recall: "recall",
};
const BLOCK = /^(<(memory|summary|pinned|dataset|recall)\b[^>\n]*>\n[^]*?\n<\/\2>)\n*/;
const LAGGING = {
  documents: "documents to index",
  messages: "messages to index",
  summary: "messages to summarise",
  datasets: "datasets to update",
};

export function explanation(answer, request) {
  const { context } = answer;
  const lagging = Object.entries(context.lag).filter(([, amount]) => amount);
  return [
    lagging.length > 0 && h("p.notice", "The workers are behind, so this prompt may change. ",
      lagging.map(([name, amount]) => `${LAGGING[name] ?? name}: ${amount}`).join(", "), "."),
    answer.is_new_conversation && h("p.notice", "No conversation has that id, so it has no history."),
    budget(context),
    h("div.columns", h("div", pieces(answer), leftOut(answer)), text(answer, request)),
  ];
}

function budget(context) {
  const width = (tokens, whole) => ({ width: `${Math.min(100, (100 * tokens) / (whole || 1))}%` });
  const slots = SLOTS.map((name) => ({ name, ...context.slots[name] }));
  const used = slots.filter((slot) => slot.used);
  const spoken = used.map((slot) => `${slot.name} ${slot.used}`).join(", ");
  return h("section.card.budget",
    h("div.heading",
      h("h2", { role: "status" }, h("strong", context.is_estimate && "≈ ", number(context.tokens)),
        ` of ${count(context.budget, "token")}`),
      h("span.muted", `${context.model} · assembled in ${duration(context.assembly_seconds)}`)),
    h("div.bar", { role: "img", "aria-label": `Tokens by slot: ${spoken}` },
      used.map((slot) => h(`span.${slot.name}`,
        { style: width(slot.used, context.budget), title: `${slot.name}: ${number(slot.used)}` }))),
    context.prefix.tokens > 0 && h("p.cached.small", { style: width(context.prefix.tokens, context.budget) },
      `${number(context.prefix.tokens)} in the cacheable prefix`),
    h("dl.slots", slots.map((slot) => h(`div.${slot.name}`, { "data-unused": !slot.used },
      h("dt", slot.name),
      h("dd", h("b", number(slot.used)), h("span.muted", ` / ${number(slot.allowed)}`)),
      h("dd.meter", h("span", { style: width(slot.used, slot.allowed) })),
      slot.compression.map((note) => h("dd.muted.small", note))))));
}

function text({ context, question }, request) {
  const { prefix, messages, tools } = context;
  // The summary and profiles have a message to themselves. Any other is a user's own words.
  const head = Number(Boolean(request.system));
  const shown = messages.map((message, position) => {
    const isTask = position === prefix.messages;
    const isLoop = position > prefix.messages || message.role === "tool";
    const slot = isTask ? "task" : message.role === "system" ? "system" : isLoop ? "tool" : "history";
    const ownWords = isTask && textOf(message).endsWith(question) ? question : "";
    return turn(message.role, textOf(message), slot, isTask || position === head, ownWords);
  });
  const definitions = tools.length > 0 && h("details.turn",
    h("summary", count(tools.length, "tool definition")),
    stored("pre.part.system", JSON.stringify(tools, null, 2)));
  const before = [definitions, ...shown.slice(0, prefix.messages)].filter(Boolean);
  const isLong = before.length > 5;
  const middle = isLong && h("details.turn",
    h("summary", `${before.length - 4} more messages`), before.slice(2, -2));
  return card("As the model reads it", count(messages.length, "message"),
    isLong ? [before.slice(0, 2), middle, before.slice(-2)] : before,
    prefixEnd(context),
    shown.slice(prefix.messages));
}

function prefixEnd({ prefix, tokens }) {
  if (!prefix.tokens) return h("p.prefix-end", h("b", "No cacheable prefix"), "Nothing comes before the question's part.");
  const isShort = prefix.tokens < (prefix.min_tokens ?? 0);
  return h("p.prefix-end",
    h("b", "The cacheable prefix ends here"),
    `${count(prefix.tokens, "token")}, ${percent(prefix.tokens / tokens)} of the prompt`,
    isShort && `. This model caches from ${number(prefix.min_tokens)}.`);
}

function turn(role, whole, slot, mayHaveBlocks, ownWords) {
  const parts = [];
  let rest = whole.slice(0, whole.length - ownWords.length);
  for (let block; mayHaveBlocks && (block = BLOCK.exec(rest)); rest = rest.slice(block[0].length)) {
    parts.push(stored(`pre.part.${SLOT_OF_TAG[block[2]]}`, block[1]));
  }
  rest += ownWords;
  return h("div.turn", h("h3", role), parts, rest && stored(`pre.part.${slot}`, rest));
}

function textOf({ content, tool_calls: calls }) {
  const texts = Array.isArray(content) ? content.map((part) => part.text ?? `[${part.type}]`) : [content];
  const called = (calls ?? []).map((call) => `${call.function.name}(${call.function.arguments})`);
  return [...texts, ...called].filter(Boolean).join("\n");
}

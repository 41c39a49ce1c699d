// A conversation's summary, pins, memory and messages.

import { get } from "./api.js";
import { card, chooser, count, empty, field, h, link, problem, stored, tag, when } from "./dom.js";

export async function conversationsView(parameters) {
  const { conversations } = await get("inspector/contents");
  const id = parameters.get("id") ?? conversations[0];
  if (id === undefined) {
    return empty("No conversations yet", "Each one appears here with its summary, pins and memory.",
      'pc.add_messages("chat-42", [{"role": "user", "content": "只看华东区"}], user="u1")');
  }
  const input = h("input", { required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link("conversations", { id: input.value });
  };
  return h("div.browser",
    h("aside", h("form", { onsubmit }, field("Open by id", input)), chooser("conversations", conversations, id)),
    h("div", await get("inspector/conversation", { id }).then((found) => details(id, found), problem)));
}

function details(id, found) {
  const { user, folded, window: recent, message_count: total } = found;
  const pins = [...found.pinned.map((each) => ({ ...each, kind: "pinned" })), ...found.detected_pins];
  const listed = folded.length + recent.length;
  return [
    h("div.title",
      stored("h1", id),
      h("span.muted", user ? `user ${user}` : "no user"),
      h("a", { href: link("prompt", { conversation: id, query: "", user: "" }) }, "See its prompt")),
    h("div.columns",
      h("div",
        card("Summary", null,
          found.is_being_repaired && h("p.notice", "A message has changed, and the workers are rebuilding the summary."),
          found.summary ? stored("p.text", found.summary) : h("p.muted", "Nothing is summarised yet.")),
        card("Pins", "kept for this conversation",
          notes(pins, "None. Pinned messages and lasting instructions appear here.")),
        card("Memory", "kept for all of the user's conversations",
          notes(found.memories, user ? "Nothing is remembered of this user yet." : "A conversation without a user has no memory."))),
      card("Messages", listed < total ? `the last ${listed} of ${count(total, "message")}` : count(total, "message"),
        folded.length > 0 && [
          h("details.turn", h("summary", `${count(folded.length, "message")} before the checkpoint`), folded.map(message)),
          h("p.prefix-end", h("b", "Checkpoint"), "What is above is folded into the summary."),
        ],
        recent.map(message))),
  ];
}

const notes = (all, otherwise) => all.length
  ? h("ul.lines", all.map((each) =>
    h("li", stored("p.text", each.text), h("p.muted.small", tag(each.kind), " ", when(each.created_at)))))
  : h("p.muted", otherwise);

const message = (each) =>
  h(`div.message.from-${each.role}`,
    h("p.muted.small", h("b", { title: each.id }, each.speaker), ` ${when(each.created_at)} `,
      each.pinned && tag("pinned"), each.is_cut && tag("shortened here")),
    stored("p.text", each.text));

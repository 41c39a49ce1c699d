// What is in a prompt and where it came from, and what is not and why.

import { card, count, h, number, percent, stored, tag, when } from "./dom.js";

const REASONS = {
  below_floor: () => ["below the relevance floor", "Not close enough to the question, whatever the budget."],
  no_room: (_, recall) => ["no room", `Relevant, but ranked too low for a recall slot of ${count(recall.allowed, "token")}.`],
  copy: ({ citation }) => ["a copy", `Source ${citation} comes from the same text.`],
  merged: ({ citation, shared }) => [
    shared < 1 ? `partly in source ${citation}` : `merged into source ${citation}`,
    `${percent(shared)} of its text is in source ${citation}.`,
  ],
};
const GROUPS = {
  "memory memory": "Memory",
  "history summary": "Summary lines",
  "history pin": "Pins",
  "history message": "Recent messages",
  "tool message": "Tool calls and results",
  "recall message": "Recalled messages",
};

export function pieces({ context, texts, candidates }) {
  const groups = new Map();
  const rows = [];
  context.sources.forEach((source, position) => {
    const title = GROUPS[`${source.slot} ${source.kind}`];
    if (title) groups.set(title, [...(groups.get(title) ?? []), { ...source, text: texts[position] }]);
    else rows.push(piece(source, texts[position], candidates));
  });
  for (const [title, sources] of groups) rows.push(group(title, sources));
  return card("In the prompt", count(context.sources.length, "piece"),
    rows.length ? rows : h("p.muted", "Nothing stored went into this prompt."));
}

function piece(source, text, candidates) {
  const found = candidates.find((each) => each.fate === "shown" && each.citation === source.citation);
  const id = source.document_id ?? source.dataset_id;
  const range = source.kind === "document" &&
    `characters ${number(source.start_char)}–${number(source.end_char)}`;
  return row(source.slot, {
    mark: source.citation,
    title: found?.label || source.title || id || "Your own passage",
    tokens: source.tokens,
    tags: [
      source.kind !== "document" && tag(source.kind),
      source.shortened && tag(found?.shared < 1 ? `shortened to ${percent(found.shared)}` : "shortened", "warn"),
      source.compressed && tag("compressed", "warn"),
    ],
    facts: [id, source.page && `page ${source.page}`, ...scores(found ?? source)],
    body: [text && stored("p.text", text), range && h("p.muted.small", range)],
  });
}

function group(title, sources) {
  const shortened = sources.filter((each) => each.shortened).length;
  return row(sources[0].slot, {
    title,
    tokens: sources.reduce((sum, each) => sum + each.tokens, 0),
    tags: [h("span.muted", `× ${sources.length}`), shortened > 0 && tag(`${shortened} shortened`, "warn")],
    facts: [],
    body: h("ul.lines", sources.map((each) => h("li",
      each.text && stored("p.text", each.text),
      h("p.muted.small", [
        each.message_id ? `from ${each.conversation} / ${each.message_id}` : "from remember()",
        when(each.created_at), count(each.tokens, "token"), ...scores(each), each.shortened && "shortened",
      ].filter(Boolean).join(" · "))))),
  });
}

export function leftOut({ context, candidates, not_searched, searched_for, question }) {
  const absent = candidates.filter((each) => each.fate !== "shown");
  const rows = absent.map((each) => {
    const [reason, why] = REASONS[each.fate](each, context.slots.recall);
    return row("absent", {
      title: each.label || each.document_id,
      tokens: each.tokens,
      tags: [tag(reason, each.fate === "no_room" ? "warn" : "plain")],
      facts: [each.document_id, ...scores(each)],
      body: [h("p.why", why), stored("p.text", each.text)],
    });
  });
  // Recall's own count is of the passages above.
  const notes = Object.entries(context.slots).flatMap(([name, slot]) => slot.compression
    .filter((note) => name !== "recall" && note.endsWith("left out"))
    .map((note) => h("p", `${note}: no room in the ${name} slot's ${count(slot.allowed, "token")}.`)));
  const nothing = candidates.length ? "Every passage that was found is in the prompt." : "The search found no passage.";
  return card("Left out", absent.length > 0 && count(absent.length, "passage"),
    notes,
    rows.length ? rows : h("p.muted", not_searched ?? nothing),
    !not_searched && searched_for !== question &&
      h("p.muted.small", "Searched for: ", stored("span", searched_for)));
}

const scores = ({ score, vector, keyword }) => [
  score != null && `score ${score.toFixed(2)}`,
  vector != null && `cosine ${vector.toFixed(2)}`,
  keyword != null && `BM25 ${keyword.toFixed(1)}`,
];

const row = (slot, { mark, title, tokens, tags, facts, body }) =>
  h(`details.piece.${slot}`,
    h("summary",
      h("span.mark", mark),
      h("span.what", stored("b", title), tags, h("span.muted.small", facts.filter(Boolean).join(" · "))),
      h("span.tokens", { title: "Tokens" }, number(tokens))),
    h("div.body", body));

// A dataset's profile, and the points that a prompt gets, drawn over the whole curve.

import { get } from "./api.js";
import { card, chooser, count, empty, h, loader, number, problem, stored, svg, tag } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [960, 250, 64, 12, 12, 26];
const DAY = 86_400_000;

export async function datasetsView(parameters) {
  const datasets = await get("datasets");
  if (!datasets.length) {
    return empty("No datasets yet", "Each table appears here with its profile and its curves.",
      'pc.add_dataset("orders", path="orders.csv")');
  }
  const id = parameters.get("id") ?? datasets[0].id;
  const found = datasets.find((each) => each.id === id);
  return h("div.browser",
    h("aside", chooser("datasets", datasets.map((each) => each.id), id)),
    h("div", found ? details(found) : problem(new Error(`There is no dataset "${id}".`))));
}

function details({ id, status, error, rows, columns, notes }) {
  const [profile, charts] = [h("div"), h("div")];
  const [size, load] = [h("output"), loader(charts)];
  const showSize = () => size.replaceChildren(count(slider.valueAsNumber, "token"));
  const draw = () => load(async () => {
    const curves = await get("inspector/curves", { id, max_tokens: slider.value });
    control.hidden = !curves.series.length;
    if (control.hidden) return h("p.muted", "A curve needs a column of times and one of numbers.");
    return [
      curves.series.map((each) => figure(each, curves.zone)),
      h("details", h("summary", "As the model reads it"), stored("pre", curves.text)),
    ];
  });
  const slider = h("input", {
    type: "range", min: 300, max: 4000, step: 100, value: 2000, oninput: showSize, onchange: draw,
  });
  const control = h("label.slider", "Chart size", slider, size);
  showSize();
  const isReadable = Object.keys(columns).length > 0;
  if (isReadable) {
    draw();
    loader(profile)(async () => stored("pre", await get(`datasets/${encodeURIComponent(id)}/profile`)));
  }
  return [
    h("div.title", stored("h1", id),
      h("span.muted", `${count(rows, "row")} · ${count(Object.keys(columns).length, "column")}`),
      status !== "done" && tag(status, status)),
    error && problem({ message: error }),
    notes.map((note) => h("p.notice", note)),
    isReadable
      ? [card("Curves", control, charts), card("Profile", "as the model reads it", profile)]
      : !error && h("p.muted", "The workers have yet to read it."),
  ];
}

function figure({ name, count: total, is_outline: isOutline, full, sampled }, zone) {
  const [start, end] = [full[0][0], full.at(-1)[0]];
  const values = full.map(([, value]) => value);
  const marks = ticks(Math.min(...values), Math.max(...values));
  const [low, high] = [marks[0], marks.at(-1)];
  const x = (time) => LEFT + (WIDTH - LEFT - RIGHT) * (end > start ? (time - start) / (end - start) : 0.5);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - value)) / (high - low);
  const line = (points) => points.map(([time, value]) => `${x(time).toFixed(1)},${y(value).toFixed(1)}`).join(" ");
  const clock = new Intl.DateTimeFormat("sv-SE", { timeZone: zone ?? "UTC", dateStyle: "short", timeStyle: "short" });
  const date = (time) => clock.format(time).slice(0, end - start > 10 * DAY ? 10 : undefined);
  const summary = `${number(sampled.length)} of ${count(total, "point")} printed for the model`;
  return h("figure",
    h("figcaption", stored("b", name),
      h("span.key.sampled", summary),
      h("span.key.full", isOutline ? "the full curve, as the highs and lows of short spans" : "the full curve"),
      zone && h("span.muted", zone)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${name}: ${summary}` },
      marks.map((value) => [
        svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
        svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, label(value, marks)),
      ]),
      (end > start ? [0, 0.25, 0.5, 0.75, 1] : [0.5]).map((share) => svg("text", {
        x: x(start + share * (end - start)), y: HEIGHT - 6,
        "text-anchor": { 0: "start", 1: "end" }[share] ?? "middle",
      }, date(start + share * (end - start)))),
      svg("polyline", { class: "full", points: line(full) }),
      svg("polyline", { class: "sampled", points: line(sampled) }),
      sampled.map(([time, value]) => svg("circle", { cx: x(time), cy: y(value), r: 2 },
        svg("title", {}, `${clock.format(time)}: ${value}`)))));
}

/** Round values that enclose the range. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: steps + 1 }, (_, position) => (first + position) * step);
}

function label(value, marks) {
  const isTiny = value !== 0 && Math.abs(marks[1] - marks[0]) < 1e-4 && Math.abs(value) < 1e-2;
  return value.toLocaleString("en-US", { notation: isTiny ? "scientific" : "compact", maximumSignificantDigits: 7 });
}

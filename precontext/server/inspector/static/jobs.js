// The namespace's jobs, their lag and their errors. It refreshes itself while it is shown.

import { get, post } from "./api.js";
import { card, duration, fill, h, link, number, problem, stored, table, tag, when } from "./dom.js";

const PAGE = 50;
const REFRESH_MILLISECONDS = 2000;
const TITLES = ["Job", "Kind", "Subject", "Status", "Accepted", "Took", "Action"];

export async function jobsView(parameters, key) {
  const [figures, list, outage, refusal] = [h("dl.figures"), h("div"), h("div"), h("div")];
  const view = h("div", figures, outage, refusal, card("Jobs", filters(parameters.get("status")), list));
  const query = { ...Object.fromEntries(parameters), limit: PAGE };
  let drawn;

  async function refresh() {
    const [backlog, jobs] = await Promise.all([get("inspector/backlog"), get("jobs", query)]);
    fill(outage);
    const lag = backlog.lag_seconds === null ? "none" : duration(backlog.lag_seconds);
    const counts = ["queued", "running", "failed"].map((name) => [name, number(backlog[name])]);
    fill(figures, [["lag: the oldest unfinished job", lag], ...counts].map(([name, value]) =>
      h("div.card", h("dt.muted", name), h("dd", value))));
    if (drawn === JSON.stringify(jobs)) return;
    drawn = JSON.stringify(jobs);
    const focused = list.contains(document.activeElement) && document.activeElement.id;
    fill(list,
      jobs.length
        ? table(TITLES, jobs.map((job) => row(job, key.read_only, retry)))
        : h("p.muted", query.status ? `No job is ${query.status}.` : "No jobs. Every write starts one."),
      jobs.length === PAGE && h("a", {
        id: "older", href: link("jobs", { ...Object.fromEntries(parameters), before: jobs.at(-1).id }),
      }, "Older jobs"));
    if (focused) document.getElementById(focused)?.focus();
  }

  async function retry(id) {
    fill(refusal);
    await post(`jobs/${id}/retry`).then(refresh).catch((error) => fill(refusal, problem(error)));
  }

  async function keepFresh() {
    if (!view.isConnected) return;
    if (!document.hidden) await refresh().catch((error) => fill(outage, problem(error)));
    setTimeout(keepFresh, REFRESH_MILLISECONDS);
  }

  await refresh();
  setTimeout(keepFresh, REFRESH_MILLISECONDS);
  return view;
}

const filters = (chosen) =>
  h("span.filters", [null, "queued", "running", "failed", "done"].map((status) => h("a", {
    href: link("jobs", status ? { status } : {}), "aria-current": status === chosen && "page",
  }, status ?? "all")));

function row(job, isReadOnly, retry) {
  const seconds = job.finished_at && (new Date(job.finished_at) - new Date(job.created_at)) / 1000;
  return h("tr",
    h("td.muted", job.id),
    h("td", job.kind.replaceAll("_", " ")),
    h("td.subject", stored("span", job.subject), job.error && stored("p.cause", job.error)),
    h("td", tag(job.status, job.status), job.failures > 1 && ` ${job.failures} failures`),
    h("td.muted", when(new Date(job.created_at).toLocaleString("sv-SE"))),
    h("td.muted", seconds !== null && duration(seconds)),
    h("td", job.status === "failed" && (isReadOnly
      ? h("span.muted.small", "Retrying needs a key that may write")
      : h("button", { id: `retry-${job.id}`, onclick: () => retry(job.id) }, "Retry"))));
}

// Runs against a real service: PRECONTEXT_URL, with PRECONTEXT_KEY to an empty namespace.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Precontext, PrecontextError, type Event } from "precontext";

const url = process.env.PRECONTEXT_URL;
const pc = new Precontext({ url, key: process.env.PRECONTEXT_KEY ?? "" });

test("a document is written, found, cited and read on", async () => {
  const id = "手册/退款 100%.md";
  const text = "退款在十四天内退回原账户。";
  await pc.waitForJobs(await pc.addDocument({ id, text, metadata: { dept: "财务" } }));
  assert.equal((await pc.getDocument({ id })).text, text);
  assert.equal((await pc.search({ query: "退款", where: { dept: "财务" } }))[0]?.document_id, id);

  const prompt = await pc.assemble({ query: "退款要多久？", budget: { recall: 500 }, read_source: true });
  assert.equal(prompt.slots.recall?.allowed, 500);
  const result = await pc.answerToolCall({
    tool_call: { id: "c1", function: { name: "read_source", arguments: '{"id": 1}' } },
    scope: prompt.scope,
  });
  assert.match(result.text, /十四天/);
});

test("a file is uploaded with its metadata", async () => {
  const data = new TextEncoder().encode("<h1>Leave</h1><p>Staff get 25 days.</p>");
  await pc.waitForJobs(await pc.uploadDocument({ id: "leave.html", data, metadata: { year: 2026 } }));
  const document = await pc.getDocument({ id: "leave.html" });
  assert.deepEqual([document.title, document.metadata], ["Leave", { year: 2026 }]);
  assert.equal((await pc.listJobs({ status: "done", limit: 1 })).length, 1);
});

test("a string that was cut inside an emoji is still a message", async () => {
  await pc.addMessages({ conversation: "a/b", messages: [{ role: "user", content: "好😀".slice(0, 2) }] });
  assert.equal((await pc.messages({ conversation: "a/b" }))[0]?.content, "好\ufffd");
});

test("an event counts once, and a refused one is named", async () => {
  const event: Event = {
    specversion: "1.0",
    id: "e1",
    source: "test",
    type: "precontext.add_messages",
    data: { conversation: "events", messages: [{ role: "user", content: "Hello" }] },
  };
  await pc.publish(event);
  await assert.rejects(pc.publish([event, { ...event, id: "" }]), (error: PrecontextError) => {
    assert.deepEqual(Object.keys(error.refused), ["1"]);
    return true;
  });
  assert.equal((await pc.messages({ conversation: "events" })).length, 1);
});

test("failures have the library's type and message", async () => {
  await assert.rejects(pc.getDocument({ id: "gone" }), { status: 404, type: "NotFound", message: /gone/ });
  await assert.rejects(new Precontext({ url, key: "wrong" }).listDocuments(), { status: 401 });
  await assert.rejects(pc.deleteMessage({ conversation: "a/b", id: ".." }), { type: "InvalidInput" });
  await assert.rejects(pc.search({ query: "a", where: { dept: undefined } }), /where.dept/);
  await assert.rejects(pc.health({}, { signal: AbortSignal.abort() }), { name: "AbortError" });
  const proxy = async () => new Response("<h1>Bad Gateway</h1>", { status: 502 });
  await assert.rejects(new Precontext({ key: "k", fetch: proxy }).ready(), { status: 502, retryable: true });
});

test("a 429 is sent again after its pause, a few times, unless the call is aborted", async () => {
  const error = { type: "Overloaded", message: "Slow down.", retryable: true };
  let sent = 0;
  const refusing = (times: number, seconds: string): typeof fetch => {
    sent = 0;
    const refusal = () => Response.json({ error }, { status: 429, headers: { "retry-after": seconds } });
    return async (...request) => (sent++ < times ? refusal() : fetch(...request));
  };
  const through = (fetch: typeof globalThis.fetch, retries?: number) =>
    new Precontext({ url, key: process.env.PRECONTEXT_KEY ?? "", fetch, retries });

  const messages = [{ role: "user" as const, content: "慢一点" }];
  await through(refusing(2, "0.01")).addMessages({ conversation: "slow", messages });
  assert.deepEqual([sent, (await pc.messages({ conversation: "slow" })).length], [3, 1]);
  await assert.rejects(through(refusing(9, "0.01"), 1).listDocuments(), { status: 429, type: "Overloaded" });
  assert.equal(sent, 2);
  await assert.rejects(through(refusing(9, "3600")).listDocuments(), { retryAfterSeconds: 3600 });
  const signal = AbortSignal.timeout(20);
  await assert.rejects(through(refusing(9, "50")).listDocuments({}, { signal }), { name: "TimeoutError" });
  assert.equal(sent, 1);
});

test("what the types refuse, the service refuses too", async () => {
  // @ts-expect-error: a remote caller can't name a path.
  await assert.rejects(pc.addDocument({ id: "a", path: "a.md" }), PrecontextError);
  // @ts-expect-error: a search needs a query.
  await assert.rejects(pc.search({ limit: 3 }), PrecontextError);
  // @ts-expect-error: there is no such mode.
  await assert.rejects(pc.search({ query: "a", mode: "fuzzy" }), PrecontextError);
});

// Writes through the bus, and reads a prompt over HTTP.
// Needs PRECONTEXT_REDIS_URL, PRECONTEXT_KEY, and that key's PRECONTEXT_NAMESPACE.
import { randomUUID } from "node:crypto";
import { createClient } from "@redis/client";
import { Precontext, type Event } from "precontext";

const { PRECONTEXT_URL, PRECONTEXT_KEY = "", PRECONTEXT_REDIS_URL } = process.env;
const namespace = process.env.PRECONTEXT_NAMESPACE ?? "default";

const envelope = () => ({ specversion: "1.0", id: randomUUID(), source: "example" }) as const;
const events: Event[] = [
  {
    ...envelope(),
    type: "precontext.add_document",
    data: { id: "refunds", title: "Refunds", text: "Refunds are paid within 14 days." },
  },
  {
    ...envelope(),
    type: "precontext.add_messages",
    data: { conversation: "chat-42", messages: [{ id: "m1", role: "user", content: "只看华东区" }] },
  },
];

// With RESP 3, this Redis client fails on the address of a socket that has a password.
const bus = await createClient({ url: PRECONTEXT_REDIS_URL, RESP: 2 }).connect();
for (const event of events) {
  await bus.xAdd(`precontext:${namespace}:events`, "*", { event: JSON.stringify(event) });
}
await bus.close();

const pc = new Precontext({ url: PRECONTEXT_URL, key: PRECONTEXT_KEY });
await pc.wait(); // A real backend doesn't wait: `prompt.lag` says what is still being processed.
const prompt = await pc.assemble({
  query: "How soon are refunds paid?",
  conversation: "chat-42",
  budget: 4000,
});
console.log(JSON.stringify({ tokens: prompt.tokens, messages: prompt.messages }, null, 2));

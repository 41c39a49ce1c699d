"""How quickly chat events are stored and recallable, and `assemble` as a conversation grows."""

import json
import time
from itertools import cycle, islice
from uuid import uuid4

from benchmarks import harness
from benchmarks.data import p50_p95, print_table, read_jsonl, timed_ms
from precontext import Precontext
from precontext.settings import Settings
from precontext.workers.streams import connect_redis, stream_of

EVENTS = 10_000


def as_event(conversation: str, message: dict) -> dict:
    data = {"conversation": conversation, "messages": [message]}
    envelope = {"specversion": "1.0", "id": uuid4().hex, "source": "benchmark"}
    return {"event": json.dumps(envelope | {"type": "precontext.add_messages", "data": data})}


def event_to_recall(settings: Settings, messages: list[dict]) -> list[list]:
    pc, bus = Precontext(uuid4().hex, home=settings.home), connect_redis(settings.find_redis())

    def publish_and_find(message: dict) -> None:
        word = uuid4().hex[:12].translate(str.maketrans("0123456789", "ghijklmnop"))
        bus.xadd(
            stream_of(pc.namespace),
            as_event("chat", message | {"content": f"{message['content']} {word}"}),
        )
        while not pc.search(word, conversation="chat", mode="keyword"):
            time.sleep(0.002)

    times = [timed_ms(publish_and_find, message) for message in messages[:300]]
    return [["From publishing an event to finding it, ms", *p50_p95(times)]]


def assemble_by_length(
    settings: Settings, messages: list[dict], questions: list[str]
) -> list[list]:
    pc = Precontext("lengths", home=settings.home)
    times = {1_000: [], 10_000: []}
    for length in times:
        # Each round through the set is marked, so that no two messages are the same.
        said = [
            each | {"id": n, "content": f"{each['content']} ({n // len(messages)})"}
            for n, each in enumerate(islice(cycle(messages), length))
        ]
        pc.add_messages(f"chat-{length}", said, user=f"user-{length}")
    pc.wait(timeout=None)
    for question in questions:
        for length, taken in times.items():
            taken.append(
                timed_ms(pc.assemble, question, conversation=f"chat-{length}", refresh=True)
            )
    return [
        [f"`assemble` at {length:,} messages, ms", *p50_p95(taken)]
        for length, taken in times.items()
    ]


def events_per_second(settings: Settings, messages: list[dict]) -> float:
    """One message an event, over 100 conversations, while the same worker indexes them."""
    pc, bus = Precontext(uuid4().hex, home=settings.home), connect_redis(settings.find_redis(), 60)
    with bus.pipeline() as backlog:
        for number, message in enumerate(islice(cycle(messages), EVENTS)):
            backlog.xadd(stream_of(pc.namespace), as_event(f"chat-{number % 100}", message))
        backlog.execute()
    started = time.perf_counter()
    while bus.xlen(stream_of(pc.namespace)):
        time.sleep(0.01)
    seconds = time.perf_counter() - started
    stored = sum(len(pc.messages(f"chat-{number}")) for number in range(100))
    for number in range(100):
        pc.delete_conversation(f"chat-{number}")
    return stored / seconds


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    records = read_jsonl(arguments.data / "conversations/locomo.jsonl.gz")
    fields = ("role", "name", "content")
    messages = [
        {field: each[field] for field in fields}
        for record in records
        for each in record["messages"]
    ]
    questions = [each["text"] for record in records[:2] for each in record["questions"]]
    with harness.running_stack(arguments.home) as settings:
        rows = assemble_by_length(settings, messages, questions) + event_to_recall(
            settings, messages
        )
        print_table(["", "p50", "p95"], rows)
        print_table(["Events stored per second"], [[round(events_per_second(settings, messages))]])


if __name__ == "__main__":
    main()

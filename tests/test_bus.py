import base64
import json
import threading
from pathlib import Path

import jsonschema
import pytest
import redis
from bus_by_hand import Bus, BusLedger, event
from samples import assistant, eventually, user

from precontext import Precontext
from precontext.schemas.errors import Unavailable
from precontext.storage.database import Database
from precontext.storage.writes import WRITES
from precontext.workers import bus as bus_module
from precontext.workers import dead_letters, streams
from precontext.workers.bus import Consumer
from precontext.workers.events import apply_events, event_schema

SCHEMA = json.loads((Path(__file__).parent.parent / "docs/events.schema.json").read_text())


@pytest.fixture
def bus(settings, pc):
    return Bus(settings.find_redis(), pc.namespace)


def contents(pc):
    return [message["content"] for message in pc.messages("chat")]


def test_the_published_schema_is_current_and_every_write_is_a_method():
    assert event_schema() == SCHEMA, "Run: precontext event-schema > docs/events.schema.json"
    assert set(WRITES) <= set(dir(Precontext))


def test_events_cover_the_writes_and_apply_in_order(pc, bus):
    events = [
        event(
            "add_messages",
            conversation="chat",
            user="u1",
            messages=[user("one", id="1"), assistant("two", id="2")],
        ),
        event(
            "add_messages",
            conversation="chat",
            messages=[user("只看华东区", id="1"), user("three", id="3")],
        ),
        event("delete_message", conversation="chat", id="2"),
        event("pin", conversation="chat", id="1"),
        event("pin", conversation="chat", id="3"),
        event("unpin", conversation="chat", id="3"),
        event("add_document", id="a", text="Refunds take five days."),
        event(
            "add_documents",
            documents=[
                {
                    "id": "b",
                    "filename": "b.txt",
                    "data": base64.b64encode("年假?>>".encode()).decode(),
                }
            ],
        ),
        event("delete_document", id="a"),
        event("remember", user="u1", text="Likes tea.", id="tea"),
        event("remember", user="u1", text="Owns a boat.", id="boat"),
        event("forget", user="u1", id="boat"),
        event("add_messages", conversation="x", messages=[user("x")]),
        event("delete_conversation", id="x"),
        event("add_messages", conversation="y", user="u2", messages=[user("y")]),
        event("delete_user", id="u2"),
    ]
    for each in events:
        jsonschema.validate(each, SCHEMA)
    bus.publish(*events)
    pc.wait()
    assert bus.dead_letters() == []
    assert [(each["content"], each["pinned"]) for each in pc.messages("chat")] == [
        ("只看华东区", True),
        ("three", False),
    ]
    assert [hit.text for hit in pc.search("anything")] == ["年假?>>"]
    assert [memory.id for memory in pc.memories("u1")] == ["tea"]
    assert pc.messages("x") == pc.messages("y") == []
    assert bus.redis.xlen(bus.stream) == 0


def test_a_duplicate_neither_appends_nor_undoes_an_edit(pc, bus):
    first = event(
        "add_messages", conversation="chat", messages=[user("old", id="1"), user("no id")]
    )
    bus.publish(
        first, first, event("add_messages", conversation="chat", messages=[user("new", id="1")])
    )
    pc.wait()
    bus.publish(first)
    pc.wait()
    assert contents(pc) == ["new", "no id"]


def test_the_events_time_dates_its_messages(pc, bus):
    bus.publish(
        event("add_messages", conversation="chat", messages=[user("x")])
        | {"time": "2024-05-01T07:00:00+08:00"}
    )
    pc.wait()
    assert pc.messages("chat")[0]["created_at"] == "2024-05-01T07:00:00+08:00"


def test_bad_events_go_to_the_dead_letters_with_the_reason_and_block_nothing(pc, bus, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    say = {"conversation": "chat", "messages": [user("fine")]}
    bad = {
        "not JSON": b"{\xff",
        "id: Field required": {
            key: value for key, value in event("add_messages", **say).items() if key != "id"
        },
        "is unknown": event("wait"),
        "messages[0].role": event("add_messages", conversation="chat", messages=[{"content": "x"}]),
        "path: Extra inputs": event("add_document", id="a", path=str(tmp_path / "private.txt")),
        "belongs to another user": event("add_messages", **say, user="u2"),
        "no message 'nope'": event("pin", conversation="chat", id="nope"),
    }
    bus.publish(
        event("add_messages", **say, user="u1"), *bad.values(), event("add_messages", **say)
    )
    bus.redis.xadd(bus.stream, {"other": "field"})
    pc.wait()
    letters = bus.dead_letters()
    for reason, letter in zip([*bad, "no field `event`"], letters, strict=True):
        assert reason in letter[b"reason"].decode()
    assert letters[0][b"event"] == b"{\xff"
    assert contents(pc) == ["fine", "fine"]
    assert pc.list_documents() == []


def test_a_crashed_consumers_events_are_reclaimed(pc, bus):
    with bus.redis.pipeline() as at_once:
        at_once.xgroup_create(bus.stream, "precontext", id="0", mkstream=True)
        at_once.xadd(
            bus.stream,
            {"event": json.dumps(event("add_messages", conversation="chat", messages=[user("x")]))},
        )
        at_once.xreadgroup("precontext", "crashed", {bus.stream: ">"})
        assert at_once.execute()[-1]
    assert eventually(lambda: contents(pc)) == ["x"]


def test_an_event_stays_in_the_stream_until_it_is_stored(settings, pc, tmp_path):
    unserved = settings.find_redis().replace("db=0", "db=2")
    bus = Bus(unserved, pc.namespace)
    bus.publish(event("add_messages", conversation="chat", messages=[user("x")]))
    elsewhere = settings.model_copy(update={"redis_url": unserved})
    no_database = Database(lambda: f"postgresql:///precontext?host={tmp_path}")
    with pytest.raises(Unavailable):
        Consumer(elsewhere, no_database, lambda: None).step()
    assert (bus.redis.xlen(bus.stream), bus.dead_letters()) == (1, [])
    bus.redis.delete("precontext:consumer")  # As when its role lapses.
    Consumer(elsewhere, Database(settings.find_database), lambda: None).step()
    assert (bus.redis.xlen(bus.stream), contents(pc)) == (0, ["x"])


def test_a_read_only_database_keeps_events_waiting_instead_of_refusing_them(settings, pc):
    read_only = settings.find_database() + "&options=-c%20default_transaction_read_only%3Don"
    entry = json.dumps(event("delete_user", id="u1")).encode()
    with pytest.raises(Unavailable, match="read-only"):
        apply_events(Database(lambda: read_only), pc.namespace, [entry])


def say(text, conversation="chat"):
    return event("add_messages", conversation=conversation, messages=[user(text)])


def test_a_flood_gets_one_batch_a_turn_among_many_streams(settings):
    ledger = BusLedger(settings)
    ledger.bus.publish(*(say(str(n)) for n in range(600)))
    others = [Bus(ledger.redis_url, f"租户{n}") for n in range(40)]
    for each in others:
        each.publish(say("hello"))
    ledger.consumer().step()
    assert [each.waiting for each in others] == [0] * 40
    assert 0 < ledger.bus.waiting < 600
    ledger.consume()
    assert contents(ledger.pc) == [str(n) for n in range(600)]


def test_a_read_is_bounded_in_bytes(settings):
    bus = BusLedger(settings).bus
    bus.publish(*[b"x" * 1_000] * 5)
    stream = bus.stream.encode()
    assert len(streams.read_batch(bus.redis, stream, 250, 2_500)) == 2
    assert streams.read_batch(bus.redis, stream, 250, 999) is None


def test_a_huge_event_keeps_its_place_and_holds_up_no_other_stream(settings, monkeypatch):
    ledger, may_store, apply = (
        BusLedger(settings),
        threading.Event(),
        bus_module.apply_entries,
    )

    def slow_if_huge(database, author, client, entries):
        if len(entries[0][1][b"event"]) > 2_000_000:
            assert may_store.wait(60)
        return apply(database, author, client, entries)

    monkeypatch.setattr(bus_module, "apply_entries", slow_if_huge)
    other = Bus(ledger.redis_url, "b")
    ledger.bus.publish(say("长" * 400_000), say("after"))
    other.publish(say("first"))
    consumer = ledger.consumer()
    consumer.step()
    other.publish(say("second"))
    consumer.step()
    assert (contents(ledger.client("b")), ledger.bus.waiting) == (["first", "second"], 2)
    may_store.set()
    assert eventually(lambda: consumer.step() and not ledger.bus.waiting)
    assert contents(ledger.pc) == ["长" * 400_000, "after"]


def test_a_tenant_that_breaks_its_own_keys_stops_no_other(settings):
    ledger = BusLedger(settings)
    broken = Bus(ledger.redis_url, "b")
    broken.redis.set("precontext:b:dead-letters", "no stream")
    broken.publish(b"not JSON")
    ledger.bus.publish(say("fine"))
    ledger.consumer().step()
    assert (contents(ledger.pc), broken.waiting) == (["fine"], 1)


def test_a_full_redis_is_still_drained(settings):
    ledger = BusLedger(settings)
    ledger.bus.publish(say("one"), b"not JSON", say("two"))
    ledger.bus.redis.config_set("maxmemory", 1)
    try:
        with pytest.raises(redis.OutOfMemoryError):
            ledger.bus.publish(say("three"))
        ledger.consumer().step()
    finally:
        ledger.bus.redis.config_set("maxmemory", 0)
    assert (contents(ledger.pc), len(ledger.bus.dead_letters())) == (["one", "two"], 1)


def test_dead_letters_are_bounded_in_number_bytes_and_age(settings, monkeypatch):
    ledger = BusLedger(settings, keep_dead_letters=3)
    bus = ledger.bus
    bus.redis.xadd("precontext:a:dead-letters", {"event": "from 2001"}, id="1000000000000-0")
    bus.publish(b"0")
    ledger.consume()
    assert [letter[b"event"] for letter in bus.dead_letters()] == [b"0"]
    assert bus.redis.ttl("precontext:a:dead-letters") > 0
    bus.publish(b"1", b"2", b"3", b"4")
    ledger.consume()
    assert [letter[b"event"] for letter in bus.dead_letters()] == [b"2", b"3", b"4"]
    monkeypatch.setattr(dead_letters, "_MOST_BYTES", 150_000)
    bus.publish(b"x" * 100_000, b"y" * 100_000)
    ledger.consume()
    assert [letter[b"event"][:1] for letter in bus.dead_letters()] == [b"y"]

"""A full backlog refuses its own namespace's further writes, and nothing else."""

import random

import pytest
from bus_by_hand import Bus, BusLedger, event
from samples import user
from serving import serving

from precontext import Overloaded
from precontext.cli.folder_sync import FolderSync
from precontext.storage import back_pressure


@pytest.fixture
def ledger(settings):
    """With its bulk backlog full."""
    full = BusLedger(settings, backlog_jobs=3, chat_backlog_jobs=5)
    for n in range(3):
        full.pc.add_document(f"文档{n}", "x")
    return full


def catch_up(ledger):
    ledger.run_ready_jobs()
    ledger.database.write(lambda db: back_pressure.reopen(db, after_seconds=0))


def test_bulk_writes_are_refused_whole_until_the_workers_catch_up(ledger):
    pc = ledger.pc
    writes = [
        lambda: pc.add_document("文档0", "replaced"),
        lambda: pc.add_documents([{"id": "new", "text": "x"}]),
        lambda: pc.add_dataset("t", rows=[{"n": 1}]),
        lambda: pc.append_rows("t", [{"n": 1}]),
        lambda: pc.add_messages("import", [user("字" * 30_000), user("文" * 30_000)]),
    ]
    ledger.database.write(lambda db: back_pressure.reopen(db, after_seconds=0))
    for write in writes:
        with pytest.raises(Overloaded, match="PRECONTEXT_BACKLOG_JOBS") as refusal:
            write()
        assert refusal.value.retryable and refusal.value.retry_after_seconds > 0
    assert (len(pc.list_documents()), pc.list_datasets(), pc.messages("import")) == (3, [], [])
    assert pc.get_document("文档0").text == "x"
    catch_up(ledger)
    assert writes[0]().status == "queued"


def test_repeats_deletes_chat_other_namespaces_and_a_higher_limit_go_on(ledger):
    pc = ledger.pc
    ledger.client(backlog_jobs=100).add_dataset("t", rows=[{"n": 1}])
    ledger.client("b").add_document("a", "x")
    pc.add_document("文档0", "x")
    for n in range(5):
        pc.add_messages("chat", [user("你好", id=n)], user="u")
    for write in (lambda: pc.add_messages("chat", [user("x")]), lambda: pc.remember("u", "x")):
        with pytest.raises(Overloaded, match="PRECONTEXT_CHAT_BACKLOG_JOBS"):
            write()
    pc.delete_document("文档1")
    pc.delete_dataset("t")
    pc.delete_message("chat", "0")
    pc.forget("u", "none")
    pc.delete_conversation("chat")
    pc.delete_user("u")
    assert (len(pc.list_documents()), pc.list_datasets(), pc.messages("chat")) == (2, [], [])


def test_a_large_limit_is_found_by_sampling_and_costs_other_writes_no_statement(
    settings, monkeypatch
):
    ledger, counts, reaches = (
        BusLedger(settings, backlog_jobs=500),
        [],
        back_pressure._reaches,
    )
    monkeypatch.setattr(back_pressure, "_sampler", random.Random(0))
    monkeypatch.setattr(
        back_pressure, "_reaches", lambda *given: counts.append(1) or reaches(*given)
    )
    with pytest.raises(Overloaded):
        for n in range(1_000):
            ledger.pc.add_document(n, "x")
    assert 500 <= len(ledger.pc.list_documents()) < 600
    assert len(counts) < 100


def test_the_bus_leaves_the_events_in_order_and_goes_on_with_other_streams(ledger):
    def say(text):
        return event("add_messages", conversation="chat", messages=[user(text)])

    other = Bus(ledger.redis_url, "b")
    ledger.bus.publish(say("1"), event("add_document", id="d", text="x"), b"bad", say("2"))
    ledger.bus.publish(event("delete_document", id="d"))
    other.publish(event("add_document", id="d", text="x"))
    ledger.consumer().step()
    assert (ledger.bus.waiting, other.waiting, ledger.bus.dead_letters()) == (4, 0, [])
    catch_up(ledger)
    ledger.consume()
    assert [each["content"] for each in ledger.pc.messages("chat")] == ["1", "2"]
    assert (len(ledger.pc.list_documents()), len(ledger.bus.dead_letters())) == (3, 1)


def test_http_answers_429_with_retry_after(ledger):
    document = {"id": "d", "text": "x"}
    with serving(ledger.settings) as service, service.http(ledger.pc) as http:
        for answer in (
            http.post("/v1/documents", json={"documents": [document]}),
            http.post("/v1/events", json=[event("add_document", **document)]),
        ):
            assert (answer.status_code, answer.headers["retry-after"]) == (429, "5")
            assert answer.json()["error"]["retryable"]


def test_adding_a_folder_waits_for_the_workers_and_goes_on(new_client, tmp_path, monkeypatch):
    monkeypatch.setattr(Overloaded, "retry_after_seconds", 0.05)
    for n in range(3):
        (tmp_path / f"{n}.txt").write_text(f"第{n}页")
    pc = new_client(backlog_jobs=1)
    sync = FolderSync(pc, {}, None)
    sync.add([tmp_path])
    assert (sync.problems, len(pc.list_documents()), sync._has_waited) == ([], 3, True)

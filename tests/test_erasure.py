"""Markers are planted wherever text can go, deleted, and then searched for everywhere."""

import json
import logging
import tempfile
import threading

import pytest
import remains
from bus_by_hand import Bus, BusLedger, event
from model_mock import serving
from remains import MARKER
from samples import assistant, calls, chatter, eventually, prose, result, user
from serving import service  # noqa: F401

from precontext import JobFailed
from precontext.storage import dataset_cache_watch, erasures
from precontext.storage.database import connect
from precontext.storage.failures import ERASED_CAUSE
from precontext.telemetry.logs import WithoutText
from precontext.workers import erasure_jobs, retries
from precontext.workers.dead_letters import ERASED_REASON
from precontext.workers.streams import FIRST, place_of

ID = f"id-{MARKER}"
TEXT = f"It is usually the case that the {remains.ENGLISH} file is kept. 我们把{MARKER}放在这里。"
SAID = [
    user(f"My name is {remains.ENGLISH}. 我叫{remains.CHINESE}。", id=ID, name=MARKER),
    user(f"Never mention {MARKER} again.", id="2"),
    calls("c1", id="3"),
    result("c1", json.dumps([{"n": n, "note": TEXT} for n in range(60)]), id="4"),
]
ROWS = [{"n": n, MARKER: TEXT} for n in range(3)]
DOCUMENT = {"text": f"# {MARKER}\n\n{TEXT}", "title": MARKER, "metadata": {MARKER: MARKER}}
LONG_CHAT = [*SAID, *chatter(28)]

# What is written, with arguments that get it refused; then what erases it.
CASES = {
    "document": (
        ("add_document", {"id": ID} | DOCUMENT, {"format": MARKER}),
        [("delete_document", {"id": ID})],
    ),
    "replaced document": (
        ("add_document", {"id": "d"} | DOCUMENT, {"format": MARKER}),
        [("add_document", {"id": "d", "text": "Nothing to see."})],
    ),
    "messages": (
        ("add_messages", {"conversation": "c", "user": "u", "messages": LONG_CHAT}, {"user": "v"}),
        [("delete_message", {"conversation": "c", "id": each["id"]}) for each in SAID],
    ),
    "edited messages": (
        (
            "add_messages",
            {"conversation": "c", "user": "u", "messages": LONG_CHAT[1:]},
            {"user": "v"},
        ),
        [
            (
                "add_messages",
                {"conversation": "c", "messages": [user("No.", id="2"), result("c1", id="4")]},
            )
        ],
    ),
    "a conversation's only message": (
        ("add_messages", {"conversation": ID, "messages": SAID[:1]}, {"user": "v"}),
        [("delete_message", {"conversation": ID, "id": ID})],
    ),
    "conversation": (
        ("add_messages", {"conversation": ID, "user": "u", "messages": LONG_CHAT}, {"user": "v"}),
        [("delete_conversation", {"id": ID})],
    ),
    "user": (
        ("add_messages", {"conversation": ID, "user": ID, "messages": LONG_CHAT}, {"user": "v"}),
        [("delete_user", {"id": ID})],
    ),
    "memory": (
        ("remember", {"user": ID, "id": ID, "text": TEXT}, {"text": TEXT * 100}),
        [("forget", {"user": ID, "id": ID})],
    ),
    "replaced memory": (
        ("remember", {"user": "u", "id": "m", "text": TEXT}, {"text": TEXT * 100}),
        [("remember", {"user": "u", "id": "m", "text": "Likes tea."})],
    ),
    "dataset": (
        ("add_dataset", {"id": ID, "rows": ROWS}, {"format": MARKER}),
        [("delete_dataset", {"id": ID})],
    ),
    "replaced dataset": (
        ("add_dataset", {"id": "t", "rows": ROWS}, {"format": MARKER}),
        [("add_dataset", {"id": "t", "rows": [{"n": 1}]})],
    ),
}
KINDS = ("index_document", "index_messages", "index_memory", "load_dataset")


def quoting(runtime, claims):
    raise RuntimeError(f"can't read {TEXT}")


@pytest.fixture
def new_ledger(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # The models stay where they are; copies of datasets go to a folder that the test can search.
    monkeypatch.setattr("precontext.storage.dataset_cache._root", lambda _: tmp_path / "cache")
    return lambda **given: BusLedger(settings, **given)


@pytest.fixture
def ledger(new_ledger):
    return new_ledger()


def found(ledger, tmp_path):
    in_database = remains.in_database(ledger.settings.database_url)
    return in_database | remains.in_redis(ledger.redis_url) | remains.in_files(tmp_path)


def write(ledger, by, name, arguments):
    if by == "bus":
        ledger.bus.publish(event(name, **arguments))
    else:
        getattr(ledger.pc, name)(**arguments)


@pytest.mark.parametrize("case", CASES)
def test_nothing_remains(case, new_ledger, tmp_path):
    (name, arguments, spoiled), erasing = CASES[case]
    with serving() as model:
        ledger = new_ledger(**model.settings)
        ledger.pc.add_document("other", text="A neighbour's text.")
        ledger.pc.add_messages("other", [user("A neighbour's turn.")], user="u")
        # Each way in, and each way out, with the other.
        for adds_by, erases_by in (("library", "bus"), ("bus", "library")):
            write(ledger, adds_by, name, arguments)
            ledger.bus.publish(event(name, **arguments | spoiled), f"{{{TEXT}".encode())
            ledger.settle()
            with connect(ledger.settings.database_url) as connection:
                connection.execute("ANALYZE")
            before = found(ledger, tmp_path)
            assert "dead-letters" in before and len(before) > 1
            for each in erasing:
                write(ledger, erases_by, *each)
            ledger.settle()
            assert found(ledger, tmp_path) == set()
            if name == "add_messages":  # Tombstones keep the same messages from coming again.
                break
    assert ledger.pc.search("neighbour", mode="keyword")
    assert ledger.pc.search("neighbour", mode="keyword", user="u")


def test_the_search_sees_all_that_is_derived_and_a_delete_reaches_it(new_ledger, tmp_path):
    from test_compression import MODEL

    with serving() as model:
        ledger = new_ledger(compressor=MODEL, **model.settings)
        ledger.pc.add_document(ID, f"{TEXT} {TEXT}")
        ledger.pc.add_messages(ID, LONG_CHAT, user=ID)
        ledger.pc.append_rows(ID, ROWS, batch_id=ID)
        ledger.settle()
        before = found(ledger, tmp_path)
        assert before >= {
            *("passages", "postings", "document_summaries", "compressed_passages", "scopes"),
            *("summary_nodes", "model_results", "standing_notes", "datasets", "dataset_batches"),
        }
        assert any(place.endswith(".parquet") for place in before)
        for delete in (ledger.pc.delete_document, ledger.pc.delete_user, ledger.pc.delete_dataset):
            delete(ID)
        ledger.settle()
    assert found(ledger, tmp_path) == set()
    assert ledger.sql("SELECT file FROM precontext.dataset_files") == []  # They are compressed.


@pytest.mark.parametrize("case", CASES)
def test_no_failed_job_quotes_what_is_gone(case, ledger, tmp_path):
    (name, arguments, _), erasing = CASES[case]
    write(ledger, "library", name, arguments)
    ledger.settle(**dict.fromkeys(KINDS, quoting))
    assert "jobs" in found(ledger, tmp_path)
    for each in erasing:
        write(ledger, "library", *each)
    ledger.settle()
    assert found(ledger, tmp_path) == set()


def test_a_failure_stays_a_failure_and_keeps_its_cause_while_its_source_stands(ledger):
    kept, replaced = (ledger.pc.add_document(id, "x") for id in ("kept", "replaced"))
    ledger.settle(index_document=quoting)
    ledger.pc.add_document("replaced", "y")
    ledger.settle()
    assert TEXT in kept.error
    with pytest.raises(JobFailed, match=ERASED_CAUSE):
        replaced.wait()


def test_a_job_that_fails_after_its_source_was_deleted_leaves_nothing(ledger, tmp_path):
    ledger.pc.add_document(ID, TEXT)
    (claim,) = ledger.claim()
    ledger.pc.delete_document(ID)
    ledger.run_ready_jobs()
    ledger.database.write(
        lambda db: retries.fail(db, claim, TEXT, ledger.settings, retryable=False)
    )
    assert found(ledger, tmp_path) == set()


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.split()[0] not in ("replaced", "edited")]
)
def test_an_event_that_a_delete_overtakes_is_not_stored(case, ledger, tmp_path):
    (name, arguments, _), erasing = CASES[case]
    ledger.bus.publish(event(name, **arguments), TEXT.encode())
    if case == "user":
        ledger.bus.publish(event(name, conversation=ID, messages=[assistant(TEXT)]))
    jobs = [getattr(ledger.pc, delete)(**target) for delete, target in erasing]
    ledger.run_ready_jobs()
    assert jobs[0].status == "running"
    ledger.settle()
    assert (jobs[0].status, found(ledger, tmp_path)) == ("done", set())


def test_a_delete_takes_nothing_that_is_published_after_it_or_beside_it(ledger):
    for n in range(20):
        batch = [{"id": n, "text": "old"}, {"id": f"beside {n}", "text": "stays"}]
        ledger.bus.publish(event("add_documents", documents=batch))
        ledger.pc.delete_document(str(n))
        ledger.bus.publish(*[event("add_document", id=n, text="new")] * (n % 2))
    ledger.bus.publish(event("delete_document", id="x"), event("add_document", id="x", text="new"))
    ledger.consume()
    texts = [ledger.pc.get_document(each.id).text for each in ledger.pc.list_documents()]
    assert sorted(texts) == ["new"] * 11 + ["stays"] * 20


def test_a_database_clock_that_runs_ahead_loses_no_event(ledger, monkeypatch):
    monkeypatch.setattr(erasures, "_NOW", f"3600 + {erasures._NOW}")
    ledger.bus.publish(event("add_document", id="before", text="x"))
    ledger.pc.delete_document("before")
    ledger.pc.delete_document("after")
    ledger.bus.publish(event("add_document", id="after", text="x"))
    ledger.consume()
    assert [each.id for each in ledger.pc.list_documents()] == ["after"]


def test_a_delete_waits_for_the_batch_that_is_being_stored(ledger, monkeypatch):
    lock, deleting = (
        erasures.lock_deletions,
        threading.Thread(target=ledger.pc.delete_user, args=["u"]),
    )
    waits = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    def lock_then_delete(*arguments):
        deletions = lock(*arguments)
        deleting.start()
        assert eventually(lambda: ledger.sql(waits))
        return deletions

    monkeypatch.setattr(erasures, "lock_deletions", lock_then_delete)
    ledger.bus.publish(event("add_messages", conversation="c", user="u", messages=SAID))
    ledger.consume()
    deleting.join()
    assert ledger.pc.messages("c") == []


def test_dead_letters_lose_only_what_was_erased(ledger):
    good, bad = {"id": "kept", "text": "留下"}, {"id": "bad"}
    others = event("add_messages", conversation="c", messages=[{"content": "no role"}])
    ledger.bus.publish(
        event("add_documents", documents=[good, {"id": ID} | DOCUMENT, bad]),
        others,
        event("add_document", document_id=ID, text=TEXT),
        event("delete_document", id=ID),
        b"published later",
    )
    ledger.settle()
    letters = sorted(
        ledger.bus.dead_letters(), key=lambda letter: place_of(letter[b"entry"], FIRST)
    )
    assert json.loads(letters[0][b"event"])["data"] == {"documents": [good, bad]}
    assert json.loads(letters[1][b"event"]) == others
    assert letters[2].keys() == {b"entry", b"reason"} and letters[2][b"reason"] == ERASED_REASON
    assert letters[3][b"event"] == b"published later"


def test_a_delete_while_redis_is_down_is_finished_when_it_is_back(ledger, tmp_path):
    ledger.bus.publish(event("add_document", id=ID, text=TEXT, format=MARKER))
    ledger.consume()
    nowhere = {"redis_url": f"unix://{tmp_path}/none.sock"}
    outage = type(ledger.runtime)(ledger.settings.model_copy(update=nowhere), ledger.database)
    cut_off = ledger.client(**nowhere)
    job = cut_off.delete_document(ID)
    ledger.run_ready_jobs(erase_copies=lambda _, claims: erasure_jobs.erase_copies(outage, claims))
    cut_off.wait(timeout=30)
    assert (job.status, found(ledger, tmp_path)) == ("running", {"dead-letters"})
    ledger.settle()
    assert (job.status, found(ledger, tmp_path)) == ("done", set())


def test_a_reader_on_another_host_drops_its_copy_by_itself(new_client, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset_cache_watch, "SWEEP_SECONDS", 0.05)
    writer = new_client()
    reader = new_client(writer.namespace, cache_dir=tmp_path)
    writer.add_dataset("t", rows=ROWS).wait()
    reader.call_tool("aggregate_query", {"dataset": "t", "metrics": [{"op": "sum", "column": "n"}]})
    assert remains.in_files(tmp_path)
    writer.delete_dataset("t")
    assert eventually(lambda: not remains.in_files(tmp_path))


def test_the_running_stack_keeps_nothing_in_its_logs(settings, service, pc):  # noqa: F811
    BusLedger(settings)  # Empties its part of the same Redis.
    bus, stack = Bus(settings.find_redis(), pc.namespace), settings.home / "stack"
    bus.publish(
        event("add_messages", conversation=ID, user=ID, messages=SAID),
        event("add_messages", conversation=ID, user="other", messages=SAID),
        event("add_document", id=ID, text=f"{TEXT} {prose(3)}"),
    )
    pc.add_document(f"{ID}.pdf", data=f"%PDF-1.4 {TEXT}".encode(), format="pdf")
    with pytest.raises(JobFailed):
        pc.wait()
    assert remains.in_files(stack / "valkey")
    with service.http(pc) as http:
        for path in (f"users/{ID}", f"documents/{ID}", f"documents/{ID}.pdf"):
            http.delete(f"/v1/{path}").raise_for_status()
    pc.wait()
    assert remains.in_database(settings.find_database()) == set()
    assert remains.in_redis(settings.find_redis()) == set()
    logs = list(stack.rglob("*.log"))
    assert logs and not any(remains.is_marked(log.read_bytes()) for log in logs)
    assert eventually(lambda: not remains.in_files(stack / "valkey"))


@pytest.mark.parametrize("source", ["precontext.workers.runner", "celery.app.trace", "pdfminer"])
def test_a_log_has_an_errors_type_and_place_but_not_its_words(source):
    try:
        try:
            {}[TEXT]
        except KeyError:
            quoting(None, None)
    except RuntimeError as error:
        said = "Job 7 failed." if source.startswith("precontext") else repr(error)
        record = logging.LogRecord(source, 30, "", 1, said, (), (type(error), error, None))
    line = WithoutText().format(record)
    assert all(part in line for part in ("KeyError", "RuntimeError", "in quoting"))
    assert not remains.is_marked(line.encode())

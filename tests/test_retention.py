"""What workers remove in time, and what must stay right without it."""

import pytest
from bus_by_hand import BusLedger, event
from ledger import Ledger
from samples import user

from precontext import JobFailed, NotFound
from precontext.storage import job_records, progress, retention
from precontext.workers.housekeeping import remove_expired

USAGE = {"model": "gpt-4o", "input_tokens": 10, "output_tokens": 1}


@pytest.fixture
def ledger(settings):
    return BusLedger(settings)


def broken(runtime, claims):
    raise RuntimeError("磁盘已满")


def let_pass(ledger, days):
    times = {"jobs": "finished_at", "usage": "recorded_at", "seen_events": "seen_at"}
    for table, time in times.items():
        query = f"UPDATE precontext.{table} SET {time} = {time} - interval '{days} days'"
        ledger.database.write(lambda db, query=query: db.execute(query))
    while remove_expired(ledger.runtime):
        pass


def count(ledger, table):
    return ledger.sql(f"SELECT count(*) FROM precontext.{table}")[0][0]


def test_done_jobs_go_in_batches_and_their_ids_stay_good(ledger, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 2)
    job = ledger.pc.add_documents([{"id": n, "text": "退款"} for n in range(5)])
    ledger.settle()
    stored, counts = count(ledger, "jobs"), ledger.database.read(progress.count_by_status)
    newest = ledger.database.read(progress.horizon).last_job_id
    let_pass(ledger, 6)
    assert count(ledger, "jobs") == stored == counts["done"]
    let_pass(ledger, 2)
    assert count(ledger, "jobs") == 1
    assert ledger.database.read(progress.count_by_status) == counts
    assert ledger.database.read(progress.horizon).last_job_id == newest
    ledger.database.read(lambda db: job_records.check_own(db, "a", [*job.ids, newest]))
    with pytest.raises(NotFound):
        ledger.database.read(lambda db: job_records.check_own(db, "a", [newest + 1]))
    assert {job.status, *(each.status for each in ledger.pc.list_documents())} == {"done"}
    assert ledger.pc.add_document(0, "退款").ids == job.ids[:1]


def test_a_failed_job_stays_while_it_says_why_something_is_missing(ledger):
    pc = ledger.pc
    kept = [
        pc.add_document("a", "x"),
        pc.add_messages("chat", [user("x")]),
        pc.remember("u", "x"),
        pc.add_dataset("t", rows=[{"n": 1}]),
        pc.append_rows("rows", [{"n": 1}]),
    ]
    replaced = pc.add_document("b", "x")
    kinds = ("index_document", "index_messages", "index_memory", "load_dataset", "append_rows")
    ledger.settle(**dict.fromkeys(kinds, broken))
    pc.add_document("b", "y")
    ledger.settle(summarise_document=broken)
    waiting = pc.add_document("c", "x")
    let_pass(ledger, 1_000)
    assert all("磁盘已满" in job.error for job in kept)
    with pytest.raises(JobFailed, match="磁盘已满"):
        pc.summary(document="b")
    assert (replaced.status, waiting.status) == ("done", "queued")


def test_usage_is_kept_from_when_it_was_recorded(ledger):
    ledger.bus.publish(event("record_usage", **USAGE, id="r", created_at="2001-01-01T00:00:00Z"))
    ledger.settle()
    let_pass(ledger, 399)
    assert count(ledger, "usage") == 1
    let_pass(ledger, 2)
    assert count(ledger, "usage") == 0


@pytest.mark.parametrize(("days", "copies"), [(None, 1), (30, 2)])
def test_an_old_duplicate_is_skipped_unless_a_window_is_set(settings, days, copies):
    ledger = BusLedger(settings, keep_event_ids_days=days)
    said = event("add_messages", conversation="chat", messages=[user("no id")])
    for age in (29, 10_000, 0):
        ledger.bus.publish(said)
        ledger.consume()
        let_pass(ledger, age)
    assert len(ledger.pc.messages("chat")) == copies


def test_each_rule_has_an_index(settings, spare_database):
    ledger = Ledger(settings, spare_database)

    class Explaining:
        def __init__(self, connection):
            self.connection = connection

        def execute(self, query, parameters):
            cursor = self.connection.execute(f"EXPLAIN {query}", parameters)
            plans.append(str(cursor.fetchall()))
            return cursor

    plans = []
    for rule in retention.rules(ledger.settings.model_copy(update={"keep_event_ids_days": 1})):
        ledger.database.write(lambda db, rule=rule: retention.remove_batch(Explaining(db), rule))
    assert len(plans) == 4
    assert all("_by_age" in plan and "Seq Scan" not in plan for plan in plans)

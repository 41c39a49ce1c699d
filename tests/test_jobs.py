"""The ledger's rules, on a database that no worker touches."""

import time
from collections import Counter

import pytest
from ledger import Ledger
from samples import DOCUMENTS, prose, user

from precontext import JobFailed, Unavailable, WaitTimeout
from precontext.storage import jobs, leases
from precontext.storage.database import Database
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.storage.turns import Turns
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner
from precontext.workers.runtime import Indexer, Runtime
from precontext.workers.sweeper import sweep


@pytest.fixture
def ledger(settings, spare_database):
    return Ledger(settings, spare_database)


def test_a_job_that_outlasts_its_lease_is_applied_once(ledger):
    pc = ledger.client()
    pc.add_documents(DOCUMENTS)
    slow = ledger.claim(lease_seconds=0)
    late_commit = HANDLERS[Kind.INDEX_DOCUMENT](ledger.runtime, slow)
    ledger.database.write(lambda db: sweep(db, ledger.settings))
    ledger.drain()
    with pytest.raises(leases.LeaseLost):
        ledger.finish(slow, late_commit)
    assert len(pc.search("anything", limit=50)) == len(DOCUMENTS)


def test_a_renewed_lease_keeps_the_sweeper_away(ledger):
    job = ledger.client().add_document("a", text="x")
    claims = ledger.claim(lease_seconds=0)
    ledger.database.write(lambda db: leases.renew(db, claims, 60))
    assert not ledger.database.write(lambda db: sweep(db, ledger.settings))
    assert job.status == "running"


def test_retries_back_off_and_end_with_the_cause(ledger):
    times = []

    def broken(runtime, claims):
        times.append(time.monotonic())
        raise RuntimeError("disk on fire")

    job = ledger.client().add_document("a", text="x")
    ledger.drain(index_document=broken)
    with pytest.raises(JobFailed, match=r"RuntimeError: disk on fire \(attempt 3 of 3\)"):
        job.wait()
    first, second, third = times
    assert second - first >= ledger.settings.retry_seconds
    assert third - second >= 2 * ledger.settings.retry_seconds
    again = ledger.client().add_document("a", text="x")
    ledger.drain()
    assert again.status == "done"


def test_no_job_names_what_was_deleted_even_if_it_failed(ledger):
    def broken(runtime, claims):
        raise RuntimeError("can't read 李雷")

    pc = ledger.client()
    pc.add_document("李雷-cv", text="A first version.")
    ledger.drain()
    pc.add_document("李雷-cv", text="A second version.")
    pc.add_messages("李雷-1", [user("Hello")])
    pc.add_messages("李雷-2", [user("Hello")], user="u1")
    ledger.drain(index_document=broken, index_messages=broken)
    pc.delete_document("李雷-cv")
    pc.delete_conversation("李雷-1")
    pc.delete_user("u1")
    ledger.drain()
    pc.wait()
    assert "李雷" not in str(ledger.sql("SELECT * FROM precontext.jobs"))


def test_when_some_embedding_calls_fail_only_those_are_redone(ledger, monkeypatch):
    embed, attempts, embedded = Indexer.embed, [], []

    def flaky(indexer, texts):
        attempts.extend([texts] if texts else [])
        if texts and len(attempts) == 2:
            raise TimeoutError
        embedded.extend(texts)
        return embed(indexer, texts)

    monkeypatch.setattr(Indexer, "embed", flaky)
    pc = ledger.client()
    pc.add_document("long", text=prose(600))
    ledger.drain()
    assert len(embedded) == len(set(embedded)) == pc.get_document("long").passages


def test_a_part_that_keeps_failing_fails_its_document_and_shows_none_of_it(ledger):
    def broken(runtime, claims):
        raise RuntimeError("no vectors")

    pc = ledger.client()
    job = pc.add_document("long", text=prose(600))
    ledger.drain(embed_part=broken)
    assert "no vectors" in job.error
    assert pc.search("river") == []


def test_chat_and_other_namespaces_do_not_wait_for_an_import(ledger):
    ledger.client("a").add_documents([{"id": n, "text": prose(20, n)} for n in range(200)])
    ledger.client("b").add_documents([{"id": n, "text": prose(20, n)} for n in range(20)])
    ledger.client("a").add_document("urgent", text="x")
    ledger.client("a").add_messages("chat", [user("Hello")])
    served, turns = [], Turns()
    for _ in range(4):
        first = ledger.claim(turns)[0]
        served.append((first.author.namespace, first.subject))
    assert served == [("a", "chat"), ("a", "urgent"), ("b", "0"), ("a", "0")]


@pytest.mark.parametrize("namespaces", [1, 2, 7, 8])
def test_no_queue_starves_however_full_the_others_are(ledger, namespaces):
    def fill(connection):
        for number in range(namespaces):
            for priority in Priority:
                endless = [NewJob(Kind.TIDY_INDEX, "0", priority)] * 500
                jobs.add(connection, Author(f"n{number}"), endless)

    def serve(connection):
        turns, count = Turns(), 40 * namespaces * len(Priority)
        return [leases.claim(connection, turns, 60)[0] for _ in range(count)]

    ledger.database.write(fill)
    served = Counter((job.author.namespace, job.priority) for job in ledger.database.write(serve))
    assert len(served) == namespaces * len(Priority)
    chat = [count for (_, priority), count in served.items() if priority == Priority.CHAT]
    assert max(chat) - min(chat) <= 1
    assert sum(chat) > served.total() / 2


def test_a_lost_batch_uses_up_no_attempt_but_a_job_that_is_lost_alone_does(ledger):
    ledger.client().add_documents(DOCUMENTS)
    for _ in range(2):
        ledger.claim(lease_seconds=0)
        ledger.database.write(lambda db: sweep(db, ledger.settings))
    failures = ledger.sql("SELECT failures FROM precontext.jobs ORDER BY id")
    assert failures == [(1,)] + [(0,)] * (len(DOCUMENTS) - 1)


def test_outages_of_the_database_use_up_no_attempt(ledger):
    refusals, outages = [], iter(range(2 * ledger.settings.job_attempts))

    def find_url():
        if refusals:
            raise refusals.pop()
        return ledger.settings.database_url

    def interrupted(runtime, claims):
        if next(outages, None) is not None:
            refusals.extend([Unavailable("PostgreSQL is down.")] * 2)
            runtime.database.close()
        return HANDLERS[Kind.INDEX_DOCUMENT](runtime, claims)

    job = ledger.client().add_document("a", text="x")
    runtime = Runtime(ledger.settings, Database(find_url))
    Runner(runtime, HANDLERS | {Kind.INDEX_DOCUMENT: interrupted}, lambda: None).drain()
    assert job.status == "done"
    assert ledger.sql("SELECT max(failures), max(attempt) FROM precontext.jobs") == [(0, 7)]


def test_unprocessed_writes_show_as_lag_and_a_wait_times_out(ledger):
    pc = ledger.client()
    pc.add_documents(DOCUMENTS)
    pc.add_messages("chat", [user("Hello")])
    context = pc.assemble("Hi", conversation="chat")
    assert (context.lag.documents, context.lag.messages) == (len(DOCUMENTS), 1)
    assert context.messages[0] == user("Hello")
    with pytest.raises(WaitTimeout, match="precontext status"):
        pc.wait(timeout=0.05)
    ledger.client("other").wait(timeout=0.05)


def test_every_table_has_the_namespace(sql):
    lacking = sql(
        """
        SELECT table_name FROM information_schema.columns WHERE table_schema = 'precontext'
        GROUP BY 1 HAVING NOT bool_or(column_name = 'namespace')
        """
    )
    assert lacking == [("alembic_version",)]

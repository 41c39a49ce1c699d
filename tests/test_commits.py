"""Connections that are lost around COMMIT, and writers that stall."""

import psycopg
import pytest
from ledger import Ledger
from samples import eventually, user

from precontext import OutcomeUnknown
from precontext.storage import commits, keys, stalls
from precontext.storage.database import connect
from precontext.workers.handlers import HANDLERS


@pytest.fixture
def ledger(settings, spare_database):
    return Ledger(settings, spare_database)


@pytest.fixture
def lose_commits(monkeypatch):
    """The next commits raise as if the line were cut. Each fate says whether it got through."""
    commit = psycopg.Connection.commit

    def lose(*fates):
        left = list(fates)

        def cut(connection):
            is_write = connection.execute("SELECT pg_current_xact_id_if_assigned()").fetchone()[0]
            if not (left and is_write):
                return commit(connection)
            if left.pop(0):
                commit(connection)
            connection.close()
            raise psycopg.OperationalError("server closed the connection unexpectedly")

        monkeypatch.setattr(psycopg.Connection, "commit", cut)

    return lose


@pytest.mark.parametrize("fates", [[True], [False], [True, False, True]])
def test_writes_without_ids_count_once_whatever_became_of_the_commit(ledger, lose_commits, fates):
    pc = ledger.client()
    context = pc.assemble("Hello")
    for write in (
        lambda: pc.add_messages("chat", [user("只看华东区")]),
        lambda: pc.append_rows("orders", [{"amount": 5}]),
        lambda: pc.remember("u1", "Likes tea."),
        lambda: pc.record_usage(context),
    ):
        lose_commits(*fates)
        write()
    for table in ("messages", "dataset_inputs", "standing_notes", "usage"):
        assert ledger.sql(f"SELECT count(*) FROM precontext.{table}") == [(1,)]


@pytest.mark.parametrize("fates", [[True], [False], [True, False], [False, True]])
def test_a_write_that_was_repeated_is_not_done_before_its_work(ledger, lose_commits, fates):
    pc = ledger.client()
    for write in (
        lambda: pc.add_messages("chat", [user("只看华东区")]),
        lambda: pc.remember("u1", "Likes tea."),
    ):
        lose_commits(*fates)
        assert write().status == "queued"


def test_work_that_is_not_safe_to_repeat_is_not_run_again(ledger, lose_commits):
    lose_commits(True)
    with pytest.raises(OutcomeUnknown, match="may or may not"):
        ledger.database.write(lambda db: keys.create(db, "a", read_only=False, name="once"))
    assert ledger.sql("SELECT count(*) FROM precontext.keys") == [(1,)]


def test_an_outcome_that_stays_open_is_reported_as_such(ledger, lose_commits, monkeypatch):
    monkeypatch.setattr(commits, "SETTLING_SECONDS", 0.3)
    lose_commits(*[False] * 100)
    with pytest.raises(OutcomeUnknown, match="same ids"):
        ledger.client().add_messages("chat", [user("Hello")])


@pytest.mark.parametrize("gets_through", [True, False])
def test_a_job_whose_commit_is_lost_is_applied_once_and_not_blamed(
    ledger, lose_commits, gets_through
):
    pc, fates = ledger.client(), [gets_through]
    pc.add_document("a", text="出差住宿每晚不超过六百元。")

    def then_lose(runtime, claims):
        commit = HANDLERS["index_document"](runtime, claims)
        lose_commits(*fates)
        fates.clear()
        return commit

    ledger.drain(index_document=then_lose)
    assert len(pc.search("住宿")) == 1
    assert ledger.sql("SELECT max(failures) FROM precontext.jobs") == [(0,)]


def test_a_writer_that_stalls_within_a_statement_loses_its_locks(ledger, spare_database):
    def look(earlier):
        return ledger.database.look_up(lambda db: stalls.end_lasting(db, earlier, seconds=0))

    with connect(spare_database) as stalled, connect(spare_database) as foreign:
        foreign.execute("CREATE TABLE own (n integer)")
        for connection, table in ((stalled, "precontext.seen_events"), (foreign, "own")):
            connection.execute("BEGIN; SELECT pg_current_xact_id()")
            connection.pgconn.exec_(f"COPY {table} FROM STDIN".encode())
        pids = [stalled.info.backend_pid, foreign.info.backend_pid]

        def living():
            query = "SELECT pid FROM pg_stat_activity WHERE pid = ANY(%s)"
            return [pid for (pid,) in ledger.sql(query, pids)]

        assert eventually(lambda: look(set()))
        assert len(living()) == 2
        look(look(set()))
        assert eventually(lambda: living() == pids[1:])
        stalled.close()
        foreign.close()

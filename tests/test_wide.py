"""The benchmark of every method, and the shortcuts that it led to."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.wide.cases import forgotten
from precontext import Precontext, Unavailable, confinement
from precontext.datasets.delimited import has_mark
from precontext.storage import database
from precontext.storage.database import Database, scalar


def test_the_benchmark_notices_a_public_method_that_it_does_not_time(monkeypatch):
    assert forgotten() == set()
    monkeypatch.setattr(Precontext, "translate", lambda self: None, raising=False)
    assert forgotten() == {"translate"}


def test_celery_runs_a_wake_up_that_was_sent_without_it(settings):
    """The sweeper would hide a wake-up that Celery can't read."""
    code = """
import os, sys
from precontext.workers.broker import celery_app
from precontext.workers.waking import WAKE_TASK, wake_workers
def drain():
    os._exit(7)
app = celery_app(sys.argv[1])
app.task(name=WAKE_TASK)(drain)
wake_workers(sys.argv[1])
app.Worker(pool_cls="solo", quiet=True, without_mingle=True).start()
"""
    url = settings.find_redis().replace("db=0", "db=11")
    assert subprocess.call([sys.executable, "-c", code, url], timeout=120) == 7


def test_a_writer_loads_neither_celery_nor_sqlalchemy(pc):
    code = f"""
import sys
from precontext import Precontext
pc = Precontext({pc.namespace!r}, database_url={pc.settings.find_database()!r},
                redis_url={pc.settings.find_redis()!r})
pc.add_document("a", "你好").wait()
print(sorted({{"celery", "kombu", "redis", "sqlalchemy"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['redis']\n"


def test_threads_share_a_bounded_number_of_connections(settings, monkeypatch):
    monkeypatch.setattr(database, "_CONNECTIONS", 2)
    shared = Database(settings.find_database)

    def backend(_=None):
        return shared.read(lambda db: scalar(db, "SELECT pg_backend_pid() FROM pg_sleep(0.01)"))

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(backend, range(16)))) <= 2
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.01)
    with pytest.raises(Unavailable, match="stayed busy"):
        shared.read(lambda _: shared.read(backend))
    assert backend()
    shared.close()


def test_a_child_that_has_grown_is_replaced_before_the_next_call(monkeypatch):
    allowance = confinement.Allowance("Asking", "Ask less.", 1_000, 60)
    monkeypatch.setattr(confinement, "_KEPT_BYTES", 0)
    first = confinement.confined(allowance, os.getpid)
    waiting = {child.pid for child in psutil.Process().children()}
    assert first not in waiting
    assert confinement.confined(allowance, os.getpid) in waiting


@given(st.text('otal="计总 ', max_size=12), st.sampled_from(['="', "otal", "计", "總"]))
def test_a_mark_is_found_wherever_python_finds_it(text, mark):
    for block in (text, text + mark, mark + text, text + mark[:-1]):
        assert has_mark(block.encode(), mark.encode()) == (mark in block)

"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
from samples import eventually, prose, user

from precontext import JobFailed, Precontext, Unavailable
from precontext.local import stack
from precontext.storage.database import connect
from precontext.workers.streams import connect_redis

# A worker whose reader dies or hangs on certain text, as a parser's native code might.
FRAGILE_WORKER = """
import os, time
from precontext.settings import load_settings
from precontext.storage.jobs import Kind
from precontext.workers.handlers import HANDLERS
from precontext.workers.process import run_worker

def fragile(runtime, claims):
    subjects = [claim.subject for claim in claims]
    if "crash" in subjects:
        os.kill(os.getpid(), 9)
    if "hang" in subjects:
        time.sleep(600)
    return HANDLERS[Kind.INDEX_DOCUMENT](runtime, claims)

run_worker(load_settings(), HANDLERS | {Kind.INDEX_DOCUMENT: fragile})
"""


@pytest.fixture(scope="module")
def own(running_stack):
    with running_stack(workers=1, lease_seconds=1) as settings:
        yield settings


def kill_workers(settings):
    for pid in stack.status(settings).worker_pids:
        os.kill(pid, signal.SIGKILL)


def kill_postgres(settings):
    os.kill(stack.status(settings).postgres_pid, signal.SIGKILL)


def kill_redis(settings):
    os.kill(stack.status(settings).valkey_pid, signal.SIGKILL)


def flush_redis(settings):
    connect_redis(settings.find_redis()).flushall()


@contextmanager
def fragile_worker(settings, database_url, **overrides):
    overrides |= {
        "database_url": database_url,
        "redis_url": settings.find_redis().replace("db=0", "db=1"),
    }
    variables = {f"PRECONTEXT_{name.upper()}": str(value) for name, value in overrides.items()}
    worker = subprocess.Popen([sys.executable, "-c", FRAGILE_WORKER], env=os.environ | variables)
    try:
        yield worker
    finally:
        worker.kill()
        worker.wait()


def done_count(pc):
    with suppress(Unavailable):
        return sum(document.status == "done" for document in pc.list_documents())
    return 0


@pytest.mark.parametrize("fault", [kill_workers, kill_postgres, kill_redis, flush_redis])
def test_a_fault_in_the_middle_of_an_import_loses_and_doubles_nothing(own, fault):
    pc = Precontext(fault.__name__, home=own.home)
    documents = [{"id": f"d{number}", "text": prose(8, number)} for number in range(120)]
    pc.add_documents(documents)
    assert eventually(lambda: done_count(pc))
    fault(own)
    assert eventually(lambda: stack.status(own).running)
    pc.add_messages("chat", [user("Still there?")])
    pc.wait()
    for mode in ("keyword", "vector"):
        hits = pc.search("item", limit=1000, mode=mode)
        assert sorted(hit.document_id for hit in hits) == sorted(each["id"] for each in documents)
    assert len(pc.search("there", conversation="chat")) == 1


def test_a_stopped_stack_says_how_to_start_it_and_keeps_its_jobs(own, tmp_path):
    with pytest.raises(Unavailable, match="precontext up"):
        Precontext(home=tmp_path).search("x")
    pc = Precontext("stopped", home=own.home)
    pc.add_document("a", text=prose(300))
    stack.stop(own)
    for use in (lambda: pc.add_document("b", text="x"), lambda: pc.assemble("x"), pc.wait):
        with pytest.raises(Unavailable, match="precontext up"):
            use()
    stack.start(own)
    pc.wait()
    assert pc.search("river")[0].document_id == "a"


@pytest.mark.parametrize(
    ("bad", "cause"), [("crash", "The worker died"), ("hang", "deadline of 3 seconds")]
)
def test_a_document_that_stops_its_worker_fails_with_a_cause_and_the_rest_flows_on(
    settings, spare_database, bad, cause
):
    pc = Precontext(home=settings.home, database_url=spare_database)
    job = pc.add_documents([{"id": id, "text": "Some text."} for id in ("before", bad, "after")])
    limits = {"lease_seconds": 1, "job_deadline_seconds": 3, "job_attempts": 2}
    while job.status != "failed":
        with fragile_worker(settings, spare_database, retry_seconds=0.05, **limits) as worker:
            assert eventually(lambda: worker.poll() or job.status == "failed")
    with pytest.raises(JobFailed, match=f"'{bad}'.*{cause}"):
        job.wait()
    assert sorted(hit.document_id for hit in pc.search("text")) == ["after", "before"]


def test_a_long_job_holds_up_no_chat_and_is_handed_back_when_its_worker_is_stopped(
    settings, spare_database
):
    pc = Precontext(home=settings.home, database_url=spare_database)
    long = pc.add_document("hang", text="Some text.")
    with fragile_worker(settings, spare_database, lease_seconds=600) as worker:
        assert eventually(lambda: long.status == "running")
        pc.add_messages("chat", [user("还在吗？")]).wait(timeout=120)
        assert len(pc.search("还在", conversation="chat")) == 1
        assert long.status == "running"
        worker.terminate()
        assert eventually(lambda: long.status == "queued")
    with connect(spare_database) as connection:
        assert connection.execute("SELECT max(failures) FROM precontext.jobs").fetchone() == (0,)

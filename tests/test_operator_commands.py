import json

import pytest
from ledger import Ledger
from namespaces import settle
from samples import user
from typer.testing import CliRunner

from precontext import InvalidInput, NotFound
from precontext.cli import app


@pytest.fixture
def run(settings, pc):
    variables = {"PRECONTEXT_HOME": str(settings.home), "PRECONTEXT_NAMESPACE": pc.namespace}

    def command(*arguments, status=0):
        done = CliRunner().invoke(
            app, list(map(str, arguments)), env=variables, catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done.output

    return command


def test_failed_jobs_are_listed_and_retried(settings, spare_database):
    def broken(runtime, claims):
        raise InvalidInput("Not today.")

    ledger = Ledger(settings, spare_database)
    pc, other = ledger.client(), ledger.client("b")
    first, second, foreign = (
        client.add_document(id, "年假有十天。").ids[0]
        for client, id in ((pc, "一"), (pc, "二"), (other, "三"))
    )
    (load,) = pc.add_dataset("t", rows=[{"n": 1}]).ids
    ledger.drain(index_document=broken, load_dataset=broken)
    pc.append_rows("t", [{"n": 2}])
    assert [job.id for job in pc.list_jobs("failed")] == [load, second, first]
    assert [job.subject for job in pc.list_jobs("failed", 1, before=load)] == ["二"]
    assert "Not today" in pc.get_job(first).error and pc.retry_job(first).status == "queued"
    retried = pc.retry_failed_jobs()
    assert (retried.ids, list(retried.refused)) == ([second], [load])
    ledger.drain()
    assert len(pc.search("年假")) == 2 and other.get_job(foreign).status == "failed"
    with pytest.raises(NotFound):
        pc.retry_job(foreign)
    for bad in (first, load, 0, 2**70, "x"):
        with pytest.raises(InvalidInput):
            pc.retry_job(bad)
    with pytest.raises(InvalidInput, match="status"):
        pc.list_jobs("lost")


def test_the_jobs_command(run, pc):
    assert "No jobs" in run("jobs", "list")
    (id,) = pc.add_document("坏\x1b[2J[bold]", data=b"%PDF-1.4 cut", filename="a.pdf").ids
    settle(pc)
    shown = run("jobs", "list", "--status", "failed")
    assert "坏[2J[bold]" in shown and "PDF" in shown
    (listed,) = json.loads(run("jobs", "list", "--json"))
    assert (listed["id"], listed["status"]) == (id, "failed")
    assert "queued again" in run("jobs", "retry", id)
    settle(pc)
    assert "Queued again: 1." in run("jobs", "retry", "--all")
    with pytest.raises(InvalidInput, match="--all"):
        run("jobs", "retry")


def test_export_delete_and_import(run, pc, new_client, tmp_path):
    pc.add_document("faq", "We open at nine.")
    pc.add_dataset("t", rows=[{"n": 1}])
    pc.add_messages("c1", [user("你好")])
    pc.add_messages("c2", [user("Hello")], user="u1")
    assert "document 1, message 2, dataset 1" in run("export", tmp_path / "out")
    for kind, id in {"document": "faq", "dataset": "t", "conversation": "c1", "user": "u1"}.items():
        run("delete", kind, id)
    assert pc.list_documents() + pc.list_datasets() + pc.messages("c1") + pc.messages("c2") == []
    copy = new_client()
    run("import", tmp_path / "out", "-n", copy.namespace)
    assert copy.search("open")[0].document_id == "faq" and len(copy.messages("c1")) == 1
    assert "was deleted here" in run("import", tmp_path / "out", "--no-wait", status=1)
    assert pc.get_document("faq") and pc.messages("c1") == []

import os
import stat
import subprocess

import pytest
from alembic import command
from ledger import Ledger
from namespaces import fill, settle, view
from samples import prose, user

from precontext import InvalidInput, Precontext, PrecontextError
from precontext.local import backups, programs
from precontext.storage import schema, vectors
from precontext.storage.database import connect


@pytest.fixture
def on_path(settings, monkeypatch):
    """Spare databases count as a user's own server, whose programs are on the PATH."""
    monkeypatch.setenv("PATH", f"{programs.install(settings.cache_dir)}:{os.environ['PATH']}")


@pytest.fixture
def blank(settings, spare_database):
    """The settings for a database that was never migrated."""
    with connect(spare_database) as connection:
        name = f"blank_{connection.info.dbname}"
        connection.execute(f"CREATE DATABASE {name}")
    return settings.model_copy(
        update={"database_url": spare_database.replace("/spare_", "/blank_spare_")}
    )


def client_of(settings):
    return Precontext("a", home=settings.home, database_url=settings.database_url)


def test_a_new_stack_goes_on_where_the_backup_was_taken(
    settings, spare_database, running_stack, on_path, tmp_path, monkeypatch
):
    ledger, path = Ledger(settings, spare_database), tmp_path / "all.dump"
    old = ledger.client()
    monkeypatch.setattr(vectors, "GRAPH_FROM_PASSAGES", 8)
    old.add_documents({"id": f"d{n}", "text": prose(2, seed=n)} for n in range(8))
    fill(old, ledger.drain)
    assert ledger.sql("SELECT FROM precontext.scopes WHERE has_graph AND owner = 'documents'")
    old.add_document("running", "Refunds in Norway take longer.")
    assert ledger.claim(lease_seconds=1)
    old.add_messages("anonymous", [user("年假可以顺延吗？", id="queued")])
    old.append_rows("events", [{"kind": "queued"}])
    ledger.client("b").add_document("other", "Another namespace.")

    commands, start = [], subprocess.Popen
    with monkeypatch.context() as patch:
        patch.setattr(
            subprocess, "Popen", lambda it, **rest: commands.append(it) or start(it, **rest)
        )
        backups.backup(ledger.settings, path)
    with connect(spare_database) as connection:
        assert commands and connection.info.password not in str(commands)
        connection.execute("UPDATE precontext.jobs SET status = 'queued' WHERE status = 'running'")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    ledger.drain()

    monkeypatch.undo()  # The embedded stack needs nothing on the PATH.
    with running_stack(workers=1) as fresh, Precontext("a", home=fresh.home) as new:
        assert new.list_documents() == []
        backups.restore(fresh, path)
        settle(new)
        assert new.get_document("running").status == "done" and view(new) == view(old)
        other = Precontext("b", home=fresh.home)
        other.wait()
        assert other.search("namespace")[0].document_id == "other"
        with connect(fresh.find_database()) as connection:
            assert connection.execute("SELECT FROM pg_indexes WHERE indexdef ~ 'hnsw'").fetchall()
        new.add_document("later", "Sequences go on too.").wait()
        with pytest.raises(InvalidInput, match="holds data"):
            backups.restore(fresh, path)
        backups.backup(fresh, path)


def test_an_older_backup_is_migrated(
    settings, spare_database, blank, on_path, tmp_path, monkeypatch
):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0002"))
        schema.migrate(blank.database_url)
    with connect(blank.database_url) as connection:
        connection.execute(
            "INSERT INTO precontext.standing_notes (namespace, user_id, id, created_at, kind, "
            "worth, text) VALUES ('a', 'u1', 'm', now(), 'remark', 1, '喜欢靠窗')"
        )
    backups.backup(blank, tmp_path / "old")
    current = settings.model_copy(update={"database_url": spare_database})
    backups.restore(current, tmp_path / "old")
    assert [each.text for each in client_of(current).memories("u1")] == ["喜欢靠窗"]
    assert client_of(current).usage() == {}


def test_a_bad_backup_changes_nothing(
    settings, spare_database, blank, on_path, tmp_path, monkeypatch
):
    source, path = settings.model_copy(update={"database_url": spare_database}), tmp_path / "dump"
    with pytest.raises(PrecontextError, match="no file was written"):
        backups.backup(blank, path)
    assert list(tmp_path.iterdir()) == []
    client_of(source).add_document("a", prose(50))
    backups.backup(source, path)
    good = path.read_bytes()
    with connect(spare_database) as connection:
        connection.execute("UPDATE precontext.alembic_version SET version_num = '9999'")
    backups.backup(source, path)
    files = {
        path.read_bytes(): "newer release",
        b"\x1f\x8b": "precontext import",
        good[:-200]: "nothing has changed",
    }
    for content, message in files.items():
        path.write_bytes(content)
        with pytest.raises(PrecontextError, match=message):
            backups.restore(blank, path)
    assert client_of(blank).list_documents() == []

    # A write that comes between the first check and the restore's own is kept too.
    path.write_bytes(good)
    client_of(blank).remember("u1", "Just in time.")
    monkeypatch.setattr(backups.restoring, "holds_data", lambda connection: False)
    with pytest.raises(PrecontextError, match="holds data"):
        backups.restore(blank, path)
    assert len(client_of(blank).memories("u1")) == 1
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PrecontextError, match="pg_dump is not on the PATH"):
        backups.backup(source, path)

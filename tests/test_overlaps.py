"""Where reindexing, erasure, retention, imports and backups meet."""

import pytest
import remains
from model_mock import serving
from reindexing import NEW, OLD, Site, embeddings, found
from remains import MARKER
from samples import prose, user
from test_backup import on_path  # noqa: F401
from test_retention import let_pass

from precontext import InvalidInput
from precontext.local import backups
from precontext.storage import progress
from precontext.storage.database import connect
from precontext.storage.jobs import Kind

ALLERGY = user("I am allergic to peanuts.", id="m1")
REGION = user("只看华东区", id="m2")


@pytest.fixture
def site(settings, spare_database):
    with serving() as provider:
        provider.reply_to = embeddings
        yield Site(settings, spare_database, provider)


def quoting(runtime, claims):
    raise InvalidInput(f"The provider refuses {MARKER!r}.")


def with_parts(site):
    """So much text that a reindex hands out parts."""
    site.pc.add_documents([{"id": f"d{n}", "text": prose(90, seed=n)} for n in range(4)])
    site.drain()


def test_sending_an_imported_message_again_brings_back_nothing_forgotten(pc, site, tmp_path):
    pc.add_messages("chat", [ALLERGY, REGION, user("I live in Paris.", id="m3")], user="u1").wait()
    (allergy,) = (each for each in pc.memories("u1") if "peanuts" in each.text)
    pc.forget("u1", allergy.id)
    pc.unpin("chat", "m2")
    pc.export_namespace(tmp_path / "a.gz")
    copy = site.pc
    copy.import_namespace(tmp_path / "a.gz")
    site.drain(index_messages=quoting)

    notes = "SELECT id, text FROM precontext.standing_notes ORDER BY key"
    before = site.sql(notes)
    job = copy.add_messages("chat", pc.messages("chat"), user="u1")
    site.drain()
    assert job.ids and job.status == "done" and copy.search("peanuts", user="u1")
    assert before and site.sql(notes) == before


@pytest.mark.parametrize("source", ["document", "user"])
def test_a_failed_reindex_quotes_nothing_that_is_deleted(site, source):
    pc = site.pc
    if source == "document":
        pc.add_document("x", MARKER)
    else:
        pc.add_messages("chat", [user(MARKER)], user="x")
    with_parts(site)
    job = pc.reindex(embedder=NEW)
    site.drain(reindex_part=quoting)
    assert MARKER in job.error
    getattr(pc, f"delete_{source}")("x")
    site.drain()
    assert remains.in_database(site.settings.database_url) == set()

    let_pass(site, 1_000)
    assert pc.index_status().reindexing.status == "failed"
    pc.reindex()
    site.drain()
    assert pc.index_status().settings.embedder == NEW


def test_a_failed_purge_stays_on_record_until_the_deleted_terms_are_gone(site):
    pc = site.pc
    pc.add_documents([{"id": "x", "text": MARKER}, {"id": "y", "text": "年假有十天。"}])
    site.drain()
    pc.delete_document("x")
    site.drain(tidy_index=quoting)
    let_pass(site, 1_000)
    assert [job.kind for job in pc.list_jobs("failed")] == [Kind.TIDY_INDEX]
    pc.retry_failed_jobs()
    site.drain()
    assert remains.in_database(site.settings.database_url) == set()


def test_the_failed_parts_of_a_cancelled_reindex_expire_with_it(site):
    site.pc.add_document("long", prose(600))
    site.drain()
    site.pc.reindex(embedder=NEW)
    site.drain(embed_part=quoting)
    site.pc.cancel_reindex()
    site.drain()
    assert site.database.read(progress.count_by_status)["failed"] > 1
    let_pass(site, 1_000)
    assert site.database.read(progress.count_by_status)["failed"] == 0


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_deleted_user_leaves_no_trace_of_an_import_and_its_repeat(site, tmp_path, is_indexed):
    said = [user(f"My name is {MARKER}. I am allergic to {MARKER}."), user(f"只看{MARKER}区")]
    source = site.client("source")
    source.add_messages(f"chat-{MARKER}", said, user=MARKER)
    site.drain()
    source.export_namespace(tmp_path / "a.gz")
    source.delete_user(MARKER)
    assert site.pc.import_namespace(tmp_path / "a.gz").added == {"message": 2}
    site.pc.reindex(embedder=NEW)
    if is_indexed:
        site.commit(site.before_the_switch())
    site.pc.delete_user(MARKER)
    assert site.pc.import_namespace(tmp_path / "a.gz").left_out == {"message": 2}
    site.drain()
    assert remains.in_database(site.settings.database_url) == set()


def test_an_export_and_a_backup_in_the_middle_of_a_reindex_are_whole(site, on_path, tmp_path):  # noqa: F811
    pc = site.pc
    pc.add_messages("chat", [ALLERGY], user="u1")
    with_parts(site)
    old_hits = found(pc, "river stone")
    pc.reindex(embedder=NEW, chunk_tokens=48)
    assert site.commit(site.run_until(Kind.REINDEX_PART))
    pc.export_namespace(tmp_path / "a.gz")
    backups.backup(site.settings, tmp_path / "all.dump")

    with connect(site.settings.database_url) as connection:
        name = connection.info.dbname
        connection.execute(f"CREATE DATABASE new_{name}")
    url = site.settings.database_url.replace(name, f"new_{name}")
    restored = Site(site.settings, url, site.provider)
    backups.restore(restored.settings, tmp_path / "all.dump")
    copy = restored.client("copy")
    copy.import_namespace(tmp_path / "a.gz")
    assert found(restored.pc, "river stone") == old_hits
    restored.drain()
    assert restored.pc.index_status().settings.embedder == NEW
    restored.check_like_fresh({"chat": "u1"})
    assert copy.index_status().settings.embedder == OLD
    assert found(copy, "river stone") == pytest.approx(old_hits, abs=1e-3)

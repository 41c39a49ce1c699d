import random
from uuid import UUID

import pytest
from cluster import BUCKET, eventually, free_ports
from deployment import Deployment

from precontext import Precontext
from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.storage import blob_store, documents, objects, progress
from precontext.storage.blob_store import BlobStore
from precontext.storage.jobs import Kind
from precontext.workers.handlers import HANDLERS

HANDBOOK = "# 员工手册\n\n年假有十天。".encode()
TOTAL = {"dataset": "订单", "metrics": [{"op": "sum", "column": "amount"}]}


def original(site, id):
    ((version,),) = site.sql("SELECT live_version FROM precontext.documents WHERE id = %s", id)
    return site.database.read(lambda db: documents.original_bytes(db, site.settings, version))


def bytes_in_postgres(site):
    query = """
        SELECT coalesce(sum(length(data)), 0) FROM (
            SELECT data FROM precontext.blobs UNION ALL SELECT data FROM precontext.dataset_files
        ) stored
    """
    return site.sql(query)[0][0]


def unreachable(site, **overrides):
    return site.changed(blob_endpoint=f"http://127.0.0.1:{free_ports(1)[0]}", **overrides)


def test_files_move_to_the_store_under_names_that_tell_nothing(site, tmp_path):
    pc, numbers = site.client("秘密".encode().hex()), random.Random(1)
    pc.add_document("手册", data=HANDBOOK, filename="手册.md")
    rows = [{"amount": 1, "noise": numbers.randbytes(400).hex()} for _ in range(4_000)]
    pc.add_dataset("订单", rows=rows)
    site.drain()
    stored = site.objects()
    assert HANDBOOK in stored.values()
    assert max(map(len, stored.values())) > 1_000_000, "a file of several pieces"
    assert [UUID(name.partition("/")[2]).version for name in stored] == [4, 4]
    assert bytes_in_postgres(site) == 0
    assert original(site, "手册") == HANDBOOK
    elsewhere = site.changed(cache_dir=site.own_cache(tmp_path / "cache"))
    assert elsewhere.client(pc.namespace).call_tool("aggregate_query", TOTAL).rows == [[4_000]]


def test_what_was_stored_before_the_store_was_set_stays_readable(site, tmp_path):
    before = site.changed(blob_url=None)
    before.client().add_document("手册", data=HANDBOOK, filename="手册.md")
    before.client().add_dataset("订单", rows=[{"amount": 2}])
    before.drain()
    assert site.objects() == {}
    after = site.changed(cache_dir=site.own_cache(tmp_path / "cache"))
    assert original(after, "手册") == HANDBOOK
    assert after.client().call_tool("aggregate_query", TOTAL).rows == [[2]]


def test_the_store_holds_just_what_is_live_after_any_writes_and_a_neighbours_too(cluster, site):
    neighbour = Deployment(cluster).changed(blob_url=site.given["blob_url"])
    neighbour.client().add_document("0", data=b"The neighbour's.", filename="a.txt")
    neighbour.drain()
    pc, live, choices = site.client(), {}, random.Random(8)
    for step in range(40):
        id, action = choices.choice("012"), choices.random()
        if action < 0.4:
            live[id] = f"第 {step} 版。".encode()
            pc.add_document(id, data=live[id], filename="a.txt")
        elif action < 0.55:
            live.pop(id, None)
            pc.delete_document(id)
        elif action < 0.65:
            pc.append_rows("订单", [{"amount": step}])
        else:
            for _ in range(choices.randrange(4)):
                if claims := site.claim():
                    site.finish(claims, HANDLERS[claims[0].kind](site.runtime, claims))
    pc.delete_dataset("订单")
    site.drain()
    assert live
    assert sorted(site.objects().values()) == sorted([*live.values(), b"The neighbour's."])


def test_a_wait_covers_the_erasure_of_what_a_write_replaces(site):
    pc = site.client()
    for text in (b"First.", b"Second."):
        site.drain()
        job = pc.add_document("a", data=text, filename="a.txt")
    until = site.database.read(progress.horizon)
    while site.database.read(lambda db: progress.count_unfinished(db, "a", until, 1)):
        claims = site.claim()
        site.finish(claims, HANDLERS[claims[0].kind](site.runtime, claims))
    query = "SELECT origin_id FROM precontext.jobs WHERE kind = 'erase_object'"
    assert site.sql(query) == [(job.ids[0],)]
    assert list(site.objects().values()) == [b"Second."]


def test_an_upload_that_lands_after_the_erasure_is_erased_too(site, monkeypatch):
    pc, upload = site.client(), BlobStore.upload
    pc.add_document("手册", data=HANDBOOK, filename="手册.md")

    def late_upload(store, name, content):
        pc.delete_document("手册")
        site.drain(besides=1)
        upload(store, name, content)
        assert list(site.objects().values()) == [HANDBOOK]

    monkeypatch.setattr(BlobStore, "upload", late_upload)
    site.drain()
    assert site.sql("SELECT count(*) FROM precontext.jobs WHERE failures > 0") == [(0,)]
    assert site.objects() == {}


def test_an_upload_whose_job_never_commits_is_erased_with_its_document(site, monkeypatch):
    def crash(*_, **__):
        raise RuntimeError("The worker dies here.")

    monkeypatch.setattr(objects, "finish_move", crash)
    site.client().add_document("手册", data=HANDBOOK, filename="手册.md")
    site.drain()
    assert list(site.objects().values()) == [HANDBOOK]
    site.client().delete_document("手册")
    site.drain()
    assert site.objects() == {}


def test_an_outage_stops_no_write_and_fails_no_job(site, tmp_path):
    pc = site.client()
    pc.add_document("old", data=b"To be erased.", filename="a.txt")
    pc.add_dataset("订单", rows=[{"amount": 2}])
    site.drain()
    cut_off = unreachable(site, cache_dir=site.own_cache(tmp_path / "cache"))
    pc.delete_document("old")
    added = cut_off.client().add_document("手册", data=HANDBOOK, filename="手册.md")
    pc.append_rows("订单", [{"amount": "2.5"}])  # A new kind, so the old rows are needed.

    def have_outlasted_their_attempts():
        cut_off.run_ready_jobs()
        query = "SELECT kind FROM precontext.jobs WHERE attempt > 4 AND error LIKE '%blob store%'"
        needy = {Kind.MOVE_OBJECT, Kind.ERASE_OBJECT, Kind.APPEND_ROWS}
        return {kind for (kind,) in site.sql(query)} == needy

    eventually(have_outlasted_their_attempts)
    added.wait()
    assert original(cut_off, "手册") == HANDBOOK
    with pytest.raises(Unavailable, match="PRECONTEXT_BLOB_ENDPOINT"):
        cut_off.client().chart("订单", columns=["amount"])
    site.drain()
    pc.wait()
    assert b"To be erased." not in site.objects().values()
    assert bytes_in_postgres(site) == 0
    assert pc.call_tool("aggregate_query", TOTAL).rows == [[4.5]]


def test_a_query_whose_file_is_erased_under_it_reads_the_new_one(site, tmp_path, monkeypatch):
    pc, download = site.client(), BlobStore.download
    pc.add_dataset("订单", rows=[{"amount": 2}])
    site.drain()
    reader = site.changed(replica_url=None, cache_dir=site.own_cache(tmp_path / "cache"))

    def overtaken(store, name, target):
        monkeypatch.undo()
        pc.add_dataset("订单", rows=[{"amount": 3}])
        site.drain()
        download(store, name, target)

    monkeypatch.setattr(BlobStore, "download", overtaken)
    assert reader.client().call_tool("aggregate_query", TOTAL).rows == [[3]]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"blob_url": None}, "Set PRECONTEXT_BLOB_URL"),
        ({"blob_url": f"s3://{BUCKET}/other"}, "the same on all hosts"),
        ({"blob_secret_key": "mistaken"}, "the keys"),
        ({"blob_region": "no region"}, "can't be used"),
    ],
)
def test_a_host_with_wrong_settings_is_told_which(site, wrong, advice, monkeypatch):
    monkeypatch.setattr(blob_store, "_outages", {})
    site.client().add_document("手册", data=HANDBOOK, filename="手册.md")
    site.drain()
    with pytest.raises(Unavailable, match=advice):
        original(site.changed(**wrong), "手册")


@pytest.mark.parametrize(
    "wrong",
    [
        {"blob_url": "http://127.0.0.1/bucket"},
        {"blob_url": "s3://key:secret@bucket"},
        {"blob_endpoint": "127.0.0.1:9000"},
        {"blob_access_key": "without its secret"},
    ],
)
def test_malformed_settings_are_refused(wrong):
    with pytest.raises(InvalidInput, match="blob_"):
        Precontext(**wrong)

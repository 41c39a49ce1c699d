"""Everything here runs on PostgreSQL 15, as a plain role, through PgBouncer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from cluster import eventually

from precontext.schemas.errors import Unavailable
from precontext.storage import vectors
from precontext.storage.database import connect, is_pooled, scalar
from precontext.storage.schema import migrate

TOTAL = {"dataset": "orders", "metrics": [{"op": "sum", "column": "amount"}]}


def reads_on_replica(pc):
    return pc._database.read_replica(lambda db: scalar(db, "SELECT pg_is_in_recovery()"))


def said(pc):
    return [message["content"] for message in pc.messages("chat")]


def say(pc, text):
    return pc.add_messages("chat", [{"role": "user", "content": text}], user="u")


def test_the_servers_are_what_these_tests_say(site):
    query = "SELECT current_setting('server_version'), current_setting('is_superuser')"
    ((version, is_superuser),) = site.sql(query)
    assert (version[:3], is_superuser) == ("15.", "off")
    with (
        connect(site.given["database_url"]) as pooled,
        connect(site.given["replica_url"]) as direct,
    ):
        assert (is_pooled(pooled), is_pooled(direct)) == (True, False)
        assert direct.prepare_threshold == 1
    with ThreadPoolExecutor(3) as hosts:
        list(hosts.map(migrate, [site.given["database_url"]] * 3))


def test_a_role_that_may_not_migrate_is_told_what_it_lacks(cluster):
    cluster.sql("primary", "CREATE DATABASE bare")
    for advice, step in [
        ("CREATE EXTENSION vector", "CREATE EXTENSION vector"),
        ("CREATE SCHEMA precontext AUTHORIZATION app", "CREATE SCHEMA precontext"),
        ("the role that owns the schema", "ALTER SCHEMA precontext OWNER TO app"),
    ]:
        with pytest.raises(Unavailable, match=advice):
            migrate(cluster.url("pgbouncer", "bare"))
        cluster.sql("primary", step, "bare")
    migrate(cluster.url("pgbouncer", "bare"))


def test_hosts_share_nothing_but_the_servers(site, tmp_path):
    def host(name):
        return site.changed(home=tmp_path / name, cache_dir=site.own_cache(tmp_path / name / "c"))

    def stop(worker):
        worker.terminate()
        worker.communicate()

    pc = host("client").client()
    with ExitStack() as workers:
        workers.callback(stop, first := host("first").command("worker", "--concurrency=1"))
        pc.add_dataset("orders", rows=[{"amount": n} for n in range(100)]).wait()
        workers.callback(stop, host("second").command("worker", "--concurrency=1"))
        for n in range(20):
            pc.add_document(f"d{n}", data=f"第{n}号仓库在杭州。".encode(), filename="a.txt")
            say(pc, f"I would like parcel {n} to go by rail.")
        pc.add_document("refunds", data=b"Refunds take five days.", filename="refunds.md")
        pc.remember("u", "只看华东区").wait()
        pc.wait()
        context = pc.assemble("How long do refunds take?", conversation="chat", datasets=["orders"])
        prompt = str(context.messages)
        assert all(text in prompt for text in ("five days", "parcel 19", "amount"))
        first.terminate()  # So the second must get the dataset's file from the store.
        first.wait()
        pc.append_rows("orders", [{"amount": "0.5"}]).wait()
        assert pc.call_tool("aggregate_query", TOTAL).rows == [[4950.5]]
        pc.wait()
        assert len(site.objects()) > 21
        for document in pc.list_documents():
            pc.delete_document(document.id)
        pc.delete_dataset("orders")
        pc.delete_user("u")
        pc.wait()
    assert site.objects() == {}
    assert (pc.search("refunds"), said(pc)) == ([], [])


def test_a_scope_gets_its_own_graph(site, monkeypatch):
    monkeypatch.setattr(vectors, "GRAPH_FROM_PASSAGES", 40)
    pc = site.client()
    pc.add_documents([{"id": str(n), "text": f"Shelf {n} holds bolts."} for n in range(60)])
    pc.add_document("leave", text="年假有十天。", metadata={"dept": "hr"})
    site.drain()
    pc.wait()
    assert site.sql("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'") == [(1,)]
    for client in (pc, site.changed(replica_url=None).client()):
        for where in (None, {"dept": "hr"}):
            hits = client.search("annual leave", mode="vector", where=where, refresh=True)
            assert hits[0].document_id == "leave"


def test_reads_go_to_the_replica_and_see_their_own_writes_at_once(site):
    pc = site.client()
    for n in range(30):
        say(pc, f"消息 {n}")
        assert len(said(pc)) == n + 1
    eventually(lambda: reads_on_replica(pc))


def test_a_replica_that_lags_is_left_out_until_it_has_caught_up(cluster, site):
    # Clients with the same settings share their state, so this one stands for another process.
    pc, other = site.client(), site.changed(home=cluster.folder / "other").client()
    eventually(lambda: reads_on_replica(pc) and reads_on_replica(other))
    with cluster.replay_paused():
        job = say(pc, "只看华东区")
        assert said(pc) == ["只看华东区"]
        site.drain()
        job.wait()
        assert said(other) == ["只看华东区"]
        assert not reads_on_replica(other)
    eventually(lambda: reads_on_replica(other))


def test_after_a_wait_a_client_that_knows_only_the_replica_reads_it(site):
    pc = site.client()
    pc.add_document("refunds", text="Refunds take five days.")
    pc.add_dataset("orders", rows=[{"amount": 2}])
    site.drain()
    pc.wait()
    for name in ("database_url", "replica_url"):
        only = {"database_url": None, "replica_url": None, name: site.given["replica_url"]}
        reader = site.changed(**only).client()
        assert "five days" in str(reader.assemble("How long do refunds take?").messages)
        assert reader.call_tool("aggregate_query", TOTAL).rows == [[2]]
        with pytest.raises(Unavailable):
            reader.delete_document("refunds")


def test_a_read_that_replay_cancels_is_run_again(cluster, site):
    pc, tries = site.client(), []
    say(pc, "Hello.")
    eventually(lambda: reads_on_replica(pc))

    def read(connection):
        count = scalar(connection, "SELECT count(*) FROM precontext.messages")
        tries.append(scalar(connection, "SELECT pg_is_in_recovery()"))
        if tries[-1]:
            site.database.write(lambda db: db.execute("LOCK precontext.messages"))
            say(site.changed(replica_url=None).client(), "This flushes the log.")
            connection.execute("SELECT pg_sleep(100)")
        return count

    assert (
        eventually(lambda: (count := pc._database.read_replica(read)) and any(tries) and count) > 1
    )
    assert tries[-1] is False


def test_reads_go_on_while_either_server_is_down(cluster, site):
    pc = site.client()
    eventually(lambda: reads_on_replica(pc))
    with cluster.without("replica"):
        assert said(pc) == []
        job = say(pc, "Hello.")
        site.drain()
        job.wait()
        assert said(pc) == ["Hello."]
    cluster.catch_up()
    direct = site.changed(database_url=cluster.url("primary", site.name)).client()
    pooled = site.changed(home=cluster.folder / "reader").client()
    with cluster.without("primary"):
        with pytest.raises(Unavailable):
            say(direct, "Anyone there?")
        assert said(direct) == said(pooled) == ["Hello."]

"""Changing a namespace's embedder or chunking in place."""

import asyncio
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from model_mock import notes, refusal, serving
from reindexing import NARROW, NEW, OLD, QUERIES, WIDE, Site, embeddings, found
from samples import DOCUMENTS, assistant, chatter, prose, text_in, user
from test_cli import run  # noqa: F401
from test_compression import MODEL as COMPRESSOR
from test_compression import QUESTION, REFUNDS, SHIPPING

from precontext import AsyncPrecontext, InvalidInput, JobFailed, ModelError
from precontext.storage import index, leases, vectors
from precontext.storage.database import connect
from precontext.storage.jobs import Kind
from precontext.storage.schema import migrate
from precontext.workers import retries
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner

CONVERSATIONS = {"c1": "u1", "c2": "u1", "c3": "u2", "alone": None}


@pytest.fixture(scope="module")
def provider():
    with serving() as mock:
        yield mock


@pytest.fixture(scope="module")
def database_url(settings):
    """No worker serves it. The tests share it, since each database is a thousand files."""
    with connect(settings.find_database()) as connection:
        connection.execute("CREATE DATABASE reindexing")
    url = settings.find_database().replace("/precontext?", "/reindexing?")
    migrate(url)
    return url


@pytest.fixture
def new_site(settings, database_url, provider):
    provider.reply_to = embeddings
    yield lambda **given: Site(settings, database_url, provider, **given)
    site = Site(settings, database_url, provider)
    site.empty()
    site.database.close()


@pytest.fixture
def site(new_site):
    site = new_site()
    pc = site.pc
    pc.add_documents([*DOCUMENTS, {"id": "essay", "text": prose(20)}])
    for conversation, owner in CONVERSATIONS.items():
        said = [user(f"river {conversation} 年假", id="m1"), assistant("A stone.", id="m2")]
        pc.add_messages(conversation, said, user=owner)
    pc.add_messages("c1", [user("I am allergic to peanuts.", id="m3")], user="u1")
    pc.remember("u1", "Lives by the river", id="home")
    site.drain()
    site.embedded()
    return site


def fill(site):
    """More than the reindex does by itself, so that it hands out parts."""
    site.pc.add_documents([{"id": f"d{n}", "text": prose(90, seed=n)} for n in range(6)])
    site.drain()
    site.embedded()


def all_found(pc):
    return [found(pc, QUERIES[0]), found(pc, QUERIES[1], "keyword"), found(pc, "river", user="u1")]


@pytest.mark.parametrize(
    "change",
    [{"embedder": NEW}, {"embedder": WIDE}, {"chunk_tokens": 32, "chunk_overlap_tokens": 0}],
)
def test_reads_use_the_old_index_until_the_switch(site, change):
    pc = site.pc

    def reads():
        prompt = pc.assemble("river stone", conversation="c1")
        return all_found(pc), pc.list_documents(), pc.memories("u1"), prompt.messages

    before = reads()
    job = pc.reindex(**change)
    switching = site.before_the_switch()
    assert reads() == before and job.status == "running"
    assert pc.index_status().settings.embedder == OLD
    site.check_notes()

    assert site.commit(switching) and job.status == "done"
    status, after = pc.index_status(), reads()
    assert status.reindexing is None and after[0] != before[0] and after[2] == before[2]
    assert {name: getattr(status.settings, name) for name in change} == change
    site.check_notes()
    site.check_like_fresh(CONVERSATIONS)
    assert reads() == after  # They were the same while the old generation was still there.
    site.check_tidy()
    assert not pc.reindex(**change).ids


def test_memories_are_matched_and_superseded_in_the_new_dimensions_at_once(site):
    pc = site.pc
    for number in range(30):
        pc.remember("u1", f"Owns copper kettle number {number}")
    pc.remember("u1", "养了一只叫团子的橘猫")
    site.drain()

    def matches():
        return "团子" in text_in(pc.assemble("团子是一只橘猫吗？", user="u1"))

    pc.reindex(embedder=NARROW)
    switching = site.before_the_switch()
    assert matches()
    site.commit(switching)
    assert matches()
    pc.remember("u1", "Lives by the river", id="again")
    site.commit(site.run_until(Kind.INDEX_MEMORY))
    assert site.count("standing_notes WHERE next_embedder IS NOT NULL")
    assert {"home", "again"} & {memory.id for memory in pc.memories("u1")} == {"again"}


def write_all_kinds(pc):
    pc.add_document("new", "An engine by the river. 新的住宿规定。")
    pc.add_document("essay", prose(20) + "\n\nA stone was added.")
    pc.delete_document("network")
    pc.add_messages("c1", [user("river 改了", id="m1"), user("An engine.", id="m9")], user="u1")
    pc.delete_message("c1", "m3")
    pc.delete_conversation("c2")
    pc.delete_conversation("alone")
    pc.delete_user("u2")
    pc.remember("u1", "Lives in the garden", id="home")
    pc.remember("u1", "喜欢喝茶")


@pytest.mark.parametrize("moment", ["listing", "part", "switch"])
@pytest.mark.parametrize("is_indexed", [False, True])
def test_writes_meanwhile_reach_the_new_index(site, moment, is_indexed):
    fill(site)
    job = site.pc.reindex(embedder=NARROW, chunk_tokens=48)
    held = [site.before_the_switch() if moment == "switch" else site.run_until(Kind.REINDEX)]
    if moment == "part":
        site.commit(held.pop())
        held = list(iter(site.start, []))
        assert len(held) > 1
    write_all_kinds(site.pc)
    if is_indexed:
        site.drain(besides=len(held) + (moment == "part"))
    assert all(map(site.commit, held))
    if moment == "switch":
        # However busy the chat, the switch doesn't wait for a quiet moment.
        assert job.status == "done"
        assert "network" not in [place[0] for place in found(site.pc, "proxy")]
        assert is_indexed == any(place[0] == "new" for place in found(site.pc, "engine"))
    site.drain()
    assert job.status == "done"
    site.check_like_fresh(CONVERSATIONS)
    site.check_tidy()
    assert site.holds("peanut") == site.holds("ERR_CONN") == site.holds("user:u2") == []


@pytest.mark.parametrize("has_switched", [False, True])
def test_a_delete_erases_from_both_generations(site, has_switched):
    pc = site.pc
    pc.reindex(embedder=NEW)
    held = site.before_the_switch()
    if has_switched:
        site.commit(held)
        held = site.claim()
        assert held[0].kind == Kind.DROP_GENERATION
    assert site.count("passages WHERE text LIKE '%ERR_CONN%'") == 2
    write_all_kinds(pc)
    pc.forget("u1", "home")
    site.drain(besides=1)
    for word in ("peanut", "ERR_CONN", "socket", "user:u2", "alone", "in the garden", "Lives"):
        assert site.holds(word) == []
    assert site.count("generations") == 2 and site.count("vectors") == site.count("passages")


@pytest.mark.parametrize(
    "write",
    [
        lambda pc: pc.add_document("essay", prose(20) + "\n\nA stone was added."),
        lambda pc: pc.add_messages("c1", [user("I am allergic to fish.")], user="u1"),
        lambda pc: pc.remember("u1", "喜欢喝茶"),
    ],
)
def test_old_vectors_cannot_be_committed_after_the_switch(site, write):
    site.pc.reindex(embedder=NEW)
    switching = site.before_the_switch()
    job = write(site.pc)
    late = site.start()
    assert site.commit(switching) and not site.commit(late)
    site.drain()
    assert job.status == "done" and not site.count("jobs WHERE failures > 0")
    site.check_like_fresh(CONVERSATIONS)


@pytest.mark.parametrize("parts_done", [0, 1])
def test_a_long_document_that_is_staged_at_the_switch_starts_over(site, parts_done):
    site.pc.reindex(embedder=NEW)
    switching = site.before_the_switch()
    site.pc.add_document("long", prose(900))
    for _ in range(parts_done):
        site.commit(site.run_until(Kind.EMBED_PART))
    late = site.run_until(Kind.EMBED_PART)
    assert site.commit(switching) and site.commit(late)
    site.check_like_fresh()
    site.check_tidy()


def test_a_long_document_is_rebuilt_in_bounded_jobs_behind_other_work(site):
    site.pc.add_document("long", prose(1_200))
    site.drain()
    job = site.pc.reindex(embedder=NEW)
    site.commit(site.run_until(Kind.EMBED_PART))
    site.client("b").add_document("other", "Another tenant's.")
    site.pc.add_messages("c1", [user("Hello")], user="u1")
    kinds, sizes = [], []

    def watched(runtime, claims):
        site.embedded()
        commit = HANDLERS[claims[0].kind](runtime, claims)
        kinds.append(claims[0].kind)
        sizes.append(len("".join(site.embedded())))
        return commit

    site.drain(**dict.fromkeys(HANDLERS, watched))
    assert kinds[0] == Kind.INDEX_MESSAGES and Kind.INDEX_DOCUMENT in kinds[1:4]
    assert job.status == "done" and max(sizes) < 25_000 and sum(sizes) > 50_000
    site.check_like_fresh()
    site.check_tidy()


def test_a_models_facts_and_summaries_are_not_asked_for_again(new_site):
    with serving() as model:
        site = new_site(**model.settings)
        pc = site.pc
        model.answer = lambda _: notes([(1, "Eats steak.")], [(1, "I started eating steak.")])
        said = user("Funny story, last spring I started eating steak.")
        pc.add_messages("c1", [said, *chatter(29)], user="u1")
        late = site.run_until(Kind.ROLL_UP)
        pc.reindex(embedder=NARROW)
        site.drain(besides=1)
        assert not site.commit(late)
        site.drain()
        summary = pc.summary(conversation="c1")
        pc.reindex(embedder=NEW)
        site.drain()
        assert len(model.requests) == 1 and pc.summary(conversation="c1") == summary
    assert "steak" in pc.memories("u1")[0].text
    site.check_notes()


def test_with_the_same_embedder_only_new_chunks_are_embedded(site):
    summaries = site.count("jobs WHERE kind LIKE 'summarise%'")
    site.pc.reindex(chunk_tokens=48)
    site.drain()
    embedded = [text for text in site.embedded() if text != "."]
    assert embedded and all(text in prose(20) for text in embedded)
    assert site.count("jobs WHERE kind LIKE 'summarise%'") == summaries


def test_what_cannot_work_is_refused_and_changes_nothing(site):
    pc = site.pc
    before = pc.index_status(), site.count("jobs")
    for embedder in ("api:missing", "/no/such/folder", " "):
        with pytest.raises(ModelError):
            pc.reindex(embedder=embedder)
    for change in ({"chunk_tokens": 5}, {"chunk_overlap_tokens": 33}, {"embedder": "a\0b"}):
        with pytest.raises(InvalidInput, match=next(iter(change))):
            pc.reindex(**change)
    assert not pc.reindex().ids and not pc.cancel_reindex().ids
    assert (pc.index_status(), site.count("jobs")) == before
    pc.reindex(embedder=NEW)
    with pytest.raises(InvalidInput, match="--cancel"):
        pc.reindex(chunk_tokens=32)


def test_an_empty_namespace_just_takes_the_settings(new_site):
    site = new_site()
    apc = AsyncPrecontext()
    apc.sync = site.client(chunk_tokens=200)

    async def scenario():
        assert (await apc.index_status()).settings is None
        return await (await apc.reindex(embedder=NARROW)).status

    assert asyncio.run(scenario()) == "done"
    site.pc.add_document("a", "年假有十天。")
    site.drain()
    assert site.pc.index_status().settings.chunk_tokens == 200
    assert site.sql("SELECT dimensions FROM precontext.scopes") == [(64,)]


def test_it_resumes_after_a_killed_worker_and_a_failure(site):
    fill(site)
    pc = site.pc
    job = pc.reindex(embedder=NEW)
    killed = site.run_until(Kind.REINDEX_PART, lease_seconds=0)
    site.database.write(
        lambda db: [retries.fail(db, each, "gone", site.settings) for each in leases.expired(db)]
    )
    site.commit(site.run_until(Kind.REINDEX_PART))
    assert not site.commit(killed)
    assert pc.reindex(embedder=NEW).ids == pc.reindex().ids == job.ids

    before, done = all_found(pc), site.count("passages")
    site.provider.reply_to = lambda _: refusal("The quota is used up.", status=402)
    site.drain()
    site.provider.reply_to = embeddings
    with pytest.raises(JobFailed, match="402"):
        job.wait()
    under_way = pc.index_status().reindexing
    assert under_way.status == "failed" and 0 < under_way.sources_left < under_way.sources
    assert all_found(pc) == before

    site.embedded()
    assert pc.reindex(embedder=NEW).ids == job.ids
    site.drain()
    assert job.status == "done" and len(site.embedded()) < site.count("passages") < done
    site.check_like_fresh(CONVERSATIONS)


@pytest.mark.parametrize("moment", ["part", "switch"])
def test_a_cancel_keeps_the_old_index_and_leaves_nothing(site, moment):
    fill(site)
    pc, before = site.pc, all_found(site.pc)
    job = pc.reindex(embedder=NARROW)
    held = site.before_the_switch() if moment == "switch" else site.run_until(Kind.REINDEX_PART)
    dropping = pc.cancel_reindex()
    site.commit(held)
    site.drain()
    with pytest.raises(JobFailed, match="cancelled"):
        job.wait()
    pc.wait()
    assert dropping.status == "done" and pc.index_status().reindexing is None
    assert all_found(pc) == before
    site.check_notes()
    site.check_tidy()


def test_reindexes_may_follow_each_other_before_anything_is_dropped(site):
    waiting = []
    for change in ({"embedder": NEW}, {"chunk_tokens": 40}, {"embedder": OLD}, {"embedder": NEW}):
        site.pc.reindex(**change)
        site.commit(site.before_the_switch())
        site.check_notes()
        waiting += site.claim()
    site.database.write(lambda db: leases.release(db, waiting))
    site.check_like_fresh(CONVERSATIONS)
    site.check_tidy()


def test_a_large_scope_has_its_graph_by_the_switch(site, monkeypatch):
    monkeypatch.setattr(vectors, "GRAPH_FROM_PASSAGES", 30)
    monkeypatch.setattr(index, "_DROPPED_PASSAGES", 25)
    fill(site)
    graphs = "SELECT tablename FROM pg_indexes WHERE indexdef LIKE '%hnsw%'"
    (old,) = site.sql(graphs)
    job = site.pc.reindex(embedder=WIDE)
    site.pc.delete_document("network")
    site.pc.add_document("d1", "It is short now.")
    site.commit(site.before_the_switch())
    assert job.status == "done" and len(site.sql(graphs)) == 2
    site.drain()
    ((new,),) = site.sql(graphs)
    assert (new,) != old and site.count(new) == site.count("passages WHERE version_id > 0")
    assert site.pc.search("出差住宿每晚不超过六百元", mode="vector")[0].document_id == "travel"
    site.check_tidy()


def test_compressed_forms_follow_the_new_chunks(new_site):
    site = new_site(compressor=COMPRESSOR, chunk_tokens=200)
    site.pc.add_documents([{"id": "a", "text": f"{REFUNDS}\n\n{SHIPPING}"}])
    site.drain()
    site.pc.reindex(chunk_tokens=64)
    site.drain()
    spans = "SELECT start_char, end_char FROM precontext.{} ORDER BY 1"
    assert site.count("passages") > 1
    assert site.sql(spans.format("compressed_passages")) == site.sql(spans.format("passages"))
    assert "not yet" not in str(site.pc.assemble(QUESTION, compress=True).slots)


class Writer:
    """Random writes, and a plain model of what they leave."""

    def __init__(self, pc, seed):
        self.pc, self.random = pc, random.Random(seed)
        self.documents = {each.id: pc.get_document(each.id).text for each in pc.list_documents()}

    def write(self):
        pc, choice = self.pc, self.random.choice
        conversation, number = choice(list(CONVERSATIONS)), self.random.randrange(6)
        text = prose(choice([1, 3, 15, 60]), seed=number) + choice(["", "年假十天。", "住宿报销。"])
        match self.random.randrange(14):
            case 0 | 1 | 2 | 3:
                pc.add_document(f"d{number}", text)
                self.documents[f"d{number}"] = text
            case 4:
                pc.delete_document(f"d{number}")
                self.documents.pop(f"d{number}", None)
            case 5 | 6 | 7 | 8:
                said = user(choice([text, "I am allergic to fish."]), id=f"m{number}")
                pc.add_messages(conversation, [said], user=CONVERSATIONS[conversation])
            case 9:
                pc.delete_message(conversation, f"m{number}")
            case 10 | 11:
                pc.remember("u1", text[:60], id=f"n{number}")
            case 12:
                pc.forget("u1", f"n{number}")
            case 13:
                choice([lambda: pc.delete_user("u2"), lambda: pc.delete_conversation("c2")])()

    def check(self, site):
        site.drain()
        assert self.documents == {
            each.id: self.pc.get_document(each.id).text for each in self.pc.list_documents()
        }
        assert not site.count("jobs WHERE status = 'failed' AND error NOT LIKE '%cancelled%'")
        site.check_like_fresh(CONVERSATIONS)
        site.check_tidy()


CHANGES = [{"embedder": NEW}, {"embedder": NARROW}, {"embedder": OLD}, {"chunk_tokens": 40}]


@pytest.mark.parametrize("seed", range(3))
def test_any_interleaving_ends_like_a_fresh_namespace(site, seed):
    fill(site)
    pc, writer, held = site.pc, Writer(site.pc, seed), []
    chance = writer.random
    for _ in range(130):
        if not pc.index_status().reindexing:
            pc.reindex(**chance.choice(CHANGES))
        if (dice := chance.random()) < 0.14:
            writer.write()
        elif dice < 0.15:
            pc.cancel_reindex()
        else:
            held += filter(None, [site.start()])
            while held and chance.random() < 0.55:
                site.commit(held.pop(chance.randrange(len(held))))
    for started in held:
        site.commit(started)
    writer.check(site)


def test_real_races_end_like_a_fresh_namespace(site):
    fill(site)
    pc, writer, is_over = site.pc, Writer(site.pc, 0), threading.Event()

    def until_over(work):
        while not is_over.wait(0.02):
            work()

    def read():
        assert found(pc, "paid holiday") and pc.assemble("river", conversation="c1").messages

    runners = [Runner(site.runtime, HANDLERS, lambda: None).drain for _ in range(2)]
    with ThreadPoolExecutor() as threads:
        running = [threads.submit(until_over, work) for work in (*runners, read)]
        try:
            for change in CHANGES:
                job = pc.reindex(**change)
                for _ in range(15):
                    writer.write()
                    with suppress(TimeoutError):
                        job.wait(0.05)
                job.wait(120)
        finally:
            is_over.set()
    for thread in running:
        thread.result()
    writer.check(site)


def test_the_command_changes_to_a_real_second_model(run, pc):  # noqa: F811
    model = "sentence-transformers/all-MiniLM-L6-v2"
    pc.add_documents(DOCUMENTS).wait()
    before = found(pc, "vacation")
    assert "alone" in run("reindex", "--cancel", "--chunk-tokens", "64", status=1)
    assert f"Reads use {model}" in run("reindex", "--embedder", model)
    assert found(pc, "vacation") != before and pc.search("vacation")[0].document_id == "leave"
    run("reindex", "--chunk-tokens", "256", "--no-wait")
    pc.wait()
    assert json.loads(run("reindex", "--cancel", "--json")) == {
        "settings": {"embedder": model, "chunk_tokens": 256, "chunk_overlap_tokens": 100},
        "reindexing": None,
    }

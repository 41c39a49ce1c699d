"""A namespace whose jobs run by hand, with embedders that tell their vectors apart."""

import json
import zlib

import numpy as np
import pytest
from ledger import Ledger
from model_mock import Reply, refusal

from precontext import Precontext
from precontext.storage import leases, note_vectors
from precontext.storage.jobs import Kind
from precontext.storage.leases import LeaseLost
from precontext.text.terms import passage_terms
from precontext.workers.handlers import HANDLERS

OLD, NEW, NARROW, WIDE = "api:old-96", "api:new-96", "api:narrow-64", "api:wide-3072"
QUERIES = ("river stone paid holiday", "年假 住宿 报销", "engine allergic peanuts")


def vector_of(embedder, text):
    name = embedder.removeprefix("api:")
    vector = np.full(int(name.rpartition("-")[2]), 0.01)
    for term in passage_terms(text):
        vector[zlib.crc32(f"{name} {term}".encode()) % len(vector)] += 1
    return vector


def embeddings(request):
    if request["model"] == "missing":
        return refusal("no such model", status=404)
    vectors = [vector_of(request["model"], text).tolist() for text in request["input"]]
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    return Reply(body=json.dumps({"data": data}))


class Site(Ledger):
    def __init__(self, settings, database_url, provider, **given):
        given = {"embedder": OLD, "chunk_tokens": 64, "chunk_overlap_tokens": 8} | given
        super().__init__(
            settings.model_copy(update=given | {"embedding_url": provider.url}), database_url
        )
        self.provider = provider
        self.pc = self.client()
        self.copies = 0

    def client(self, namespace="a", **given):
        shared = ("home", "database_url", "embedding_url")
        return Precontext(
            namespace, **{name: getattr(self.settings, name) for name in shared}, **given
        )

    def start(self, **options):
        """Claim the next jobs and do their slow work. `commit` stores it."""
        claims = self.claim(**options)
        return claims and (claims, HANDLERS[claims[0].kind](self.runtime, claims))

    def commit(self, started):
        """False if it was refused, and so has to run again."""
        try:
            self.finish(*started)
        except LeaseLost:
            self.database.write(lambda db: leases.release(db, started[0]))
            return False
        return True

    def run_until(self, kind, **options):
        """Returns the first job of that kind, started."""
        while (started := self.start(**options))[0][0].kind != kind:
            assert self.commit(started)
        return started

    def before_the_switch(self):
        """Returns the attempt that will switch, started."""
        while True:
            started = self.run_until(Kind.REINDEX)
            if not self.pc.index_status().reindexing.sources_left:
                return started
            assert self.commit(started)

    def count(self, table):
        return self.sql(f"SELECT count(*) FROM precontext.{table}")[0][0]

    def embedded(self):
        """The texts that were sent to the provider since the last call."""
        texts = [text for request in self.provider.requests for text in request["input"]]
        self.provider.requests.clear()
        return texts

    def holds(self, word):
        """The tables that have the word anywhere."""
        query = "SELECT FROM precontext.{} t WHERE t::text ILIKE %s"
        return [name for name in self.tables() if self.sql(query.format(name), f"%{word}%")]

    def tables(self):
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'precontext'"
        return [name for (name,) in self.sql(query) if name != "alembic_version"]

    def empty(self):
        def erase(connection):
            connection.execute("SET LOCAL session_replication_role = replica")  # In any order.
            for name in self.tables():
                verb = "DROP TABLE" if name.startswith("vectors_") else "DELETE FROM"
                connection.execute(f"{verb} precontext.{name}")

        self.database.write(erase)

    def check_like_fresh(self, conversations=()):
        """Searches give what a namespace gives that had these settings from its start.

        `conversations` has the user of each.
        """
        pc, settings = self.pc, self.pc.index_status().settings
        self.copies += 1
        fresh = self.client(
            f"fresh-{self.copies}",
            embedder=settings.embedder,
            chunk_tokens=settings.chunk_tokens,
            chunk_overlap_tokens=settings.chunk_overlap_tokens,
        )
        for each in pc.list_documents():
            fresh.add_document(each.id, pc.get_document(each.id).text, title=each.title)
        for conversation, user in dict(conversations).items():
            if said := pc.messages(conversation):
                fresh.add_messages(conversation, said, user=user)
        self.drain()
        assert pc.list_documents() and _passage_counts(pc) == _passage_counts(fresh)
        for place in [{}, *({"conversation": each} for each in conversations)]:
            for query in QUERIES:
                for mode in ("keyword", "vector"):
                    ours, theirs = (found(each, query, mode, **place) for each in (pc, fresh))
                    assert ours == pytest.approx(theirs, abs=1e-3)
        self.check_notes()

    def check_notes(self):
        """Each has the vector of the embedder that reads use."""
        embedder = self.pc.index_status().settings.embedder
        for text, stored in self.sql(
            f"""
            SELECT text, {note_vectors.current("note")} FROM precontext.standing_notes note
            WHERE namespace = %s AND embedding IS NOT NULL
            """,
            self.pc.namespace,
        ):
            expected = vector_of(embedder, text)
            assert stored.to_numpy() == pytest.approx(expected / np.linalg.norm(expected), abs=2e-3)

    def check_tidy(self):
        """Nothing is left of any other generation."""
        leftovers = (
            "generations WHERE NOT is_active",
            "standing_notes WHERE next_embedder IS NOT NULL",
            *("reindex_backlog", "staged_vectors", "dead_passages"),
            "postings WHERE scope_id NOT IN (SELECT id FROM precontext.scopes)",
            "vectors WHERE (scope_id, number) NOT IN "
            "(SELECT scope_id, number FROM precontext.passages)",
        )
        assert [table for table in leftovers if self.count(table)] == []


def found(pc, query, mode="vector", **place):
    """Scores by passage. The order of equal scores is that of indexing, and so may differ."""
    return {
        (hit.document_id, hit.message_id, hit.start_char, hit.text): hit.score
        for hit in pc.search(query, 1_000, mode=mode, **place)
    }


def _passage_counts(pc):
    return {each.id: each.passages for each in pc.list_documents()}

"""`assemble` and recall at a million passages and at a thousand namespaces, beside 10,000 passages.

Passages are synthetic and half Chinese; the queries are real, and pass every cache by. Recall@10
is of an exact search: a scan of all vectors, or BM25 over all of the query's lists.
"""

import statistics
from collections.abc import Iterable
from functools import cache
from itertools import chain, cycle, islice, repeat
from unittest.mock import patch

import numpy as np

from benchmarks import harness, synthetic
from benchmarks.data import RetrievalSet, held_out, p50_p95, print_table, timed_ms
from precontext import Budget, Precontext
from precontext.inference.loading import load_embedder
from precontext.retrieval import filtering, keywords
from precontext.settings import Settings
from precontext.storage import scopes, vectors
from precontext.storage.database import Database, connect
from precontext.storage.passages import numbers_where

BASE_PASSAGES = 10_000
_REQUESTS_A_TURN = 25
FILTERS = {"None": None} | {f"{100 / n:g}%": {f"of_{n}": 1} for n in synthetic.GROUPS}


def load(arguments, settings: Settings, sizes: dict[str, int]) -> None:
    database = Database(settings.find_database)
    sources = cache(lambda: synthetic.sources(arguments.data, settings))
    for namespace, count in sizes.items():
        if not database.read(lambda db, name=namespace: scopes.generation(db, name)):
            synthetic.fill(database, settings, namespace, count, sources())
        synthetic.tidy(database, namespace)
    if sources.cache_info().currsize:
        with connect(settings.find_database()) as connection:
            connection.execute("VACUUM ANALYZE")


def request_ms(pc: Precontext, text: str, where: dict | None = None) -> float:
    return timed_ms(pc.assemble, text, where=where, budget=Budget(recall=1_500), refresh=True)


def read_into_memory(settings: Settings) -> None:
    """As on a server that has been answering for a while, and whose memory holds its data."""
    with connect(settings.find_database()) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        # Indexes last, since those are what stays in PostgreSQL's own buffers.
        for kinds in ("rt", "i"):
            query = "SELECT pg_prewarm(oid) FROM pg_class WHERE strpos(%s, relkind::text) > 0"
            connection.execute(query, (kinds,))


class Exact:
    """The scores of an exact search's best ten."""

    def __init__(self, pc: Precontext) -> None:
        self._pc, self._database = pc, Database(pc.settings.find_database)
        self._embedder = load_embedder(pc.settings.embedder, pc.settings)
        (self._scope,) = self._database.read(
            lambda db: scopes.of_owner(db, pc.namespace, scopes.DOCUMENTS)
        )
        self._vectors = np.zeros((self._scope.next_number, self._scope.dimensions), np.float32)
        query = f"SELECT number, halfvec_send(embedding) FROM {vectors.table_of(self._scope)}"
        with connect(pc.settings.find_database()) as connection:
            for number, packed in connection.cursor().stream(query, binary=True, size=10_000):
                self._vectors[number] = np.frombuffer(packed, ">f2", offset=4)

    def by_vector(self, texts: list[str], where: dict | None) -> list[list[float]]:
        queries = np.array([self._embedder.embed_query(text) for text in texts], np.float16)
        cosines = queries.astype(np.float32) @ self._vectors.T
        if where:
            admitted = self._database.read(lambda db: numbers_where(db, self._scope, where))
            cosines = cosines[:, admitted]
        return [sorted(np.partition(row, -10)[-10:], reverse=True) for row in cosines]

    def by_keyword(self, texts: list[str], where: dict | None) -> list[list[float]]:
        with (
            patch.object(keywords, "EXACT_UP_TO_PASSAGES", 2**31),
            patch.object(filtering, "LISTED_UP_TO_PASSAGES", 2**31),
        ):
            found = [self._pc.search(text, mode="keyword", where=where) for text in texts]
        return [[hit.score for hit in hits] for hits in found]


def recall_at_10(pc: Precontext, texts: list[str], exact: list[list[float]], **options) -> float:
    """Of the 50 candidates that a leg gives. By score, since ties are equally right."""
    return statistics.mean(
        sum(hit.score >= best[-1] - 1e-5 for hit in pc.search(text, 50, **options)[:10]) / len(best)
        for text, best in zip(texts, exact, strict=True)
        if best
    )


def beside_base(base: Precontext, asked: Iterable[tuple[Precontext, str]], where=None) -> list:
    """p50 and p95 of both, and the ratio of their p50.

    Turns are long, since a large scope's request leaves the processor's caches cold for the next.
    """
    own, others, remaining = [], [], iter(asked)
    while turn := list(islice(remaining, _REQUESTS_A_TURN)):
        own += [request_ms(base, text, where) for _, text in turn]
        others += [request_ms(pc, text, where) for pc, text in turn]
    small, large = p50_p95(own), p50_p95(others)
    return [*small, *large, large[0] / small[0]]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000)
    parser.add_argument("--namespaces", type=int, default=1_000)
    parser.add_argument("--each", type=int, default=200, help="passages in each of the namespaces")
    parser.add_argument("--queries", type=int, default=100, help="in each language")
    arguments = parser.parse_args()
    sets = {name: RetrievalSet.load(arguments.data, name).queries for name in synthetic.SETS}
    asked = {
        name: [each["text"] for each in held_out(queries)][: arguments.queries]
        for name, queries in sets.items()
    }
    tenants = {f"tenant-{n}": arguments.each for n in range(arguments.namespaces)}
    with harness.running_stack(arguments.home) as settings:
        load(arguments, settings, {"base": BASE_PASSAGES, "large": arguments.passages} | tenants)
        base, large, *others = (
            Precontext(name, home=settings.home) for name in ["base", "large", *tenants]
        )
        read_into_memory(settings)
        for queries in sets.values():  # The half that isn't timed warms up.
            beside_base(base, [(large, each["text"]) for each in queries[::2][:150]])
        cases = [(name, label) for name in asked for label in FILTERS]
        rows = [
            [name, label, *beside_base(base, zip(repeat(large), asked[name]), FILTERS[label])]
            for name, label in cases
        ]
        mixed = cycle(chain.from_iterable(zip(*asked.values(), strict=False)))
        of_tenants = beside_base(base, zip(others, mixed, strict=False))

        exact = Exact(large)
        for row, (name, label) in zip(rows, cases, strict=True):
            texts, where = asked[name], FILTERS[label]
            for mode, search in {"vector": exact.by_vector, "keyword": exact.by_keyword}.items():
                row.append(recall_at_10(large, texts, search(texts, where), mode=mode, where=where))
    times = ["10,000: p50, ms", "p95", f"{arguments.passages:,}: p50", "p95", "Ratio"]
    print_table(["Queries", "Filter", *times, "Vector recall", "Keyword recall"], rows)
    times[2] = f"Each of {len(others):,} namespaces: p50"
    print_table(times, [of_tenants])


if __name__ == "__main__":
    main()

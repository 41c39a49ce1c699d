"""`assemble` and recall at a million passages and at a thousand namespaces, beside 10,000 passages.

Passages are synthetic and half Chinese; the queries are real, and pass every cache by. Recall@10
is of an exact search: a scan of all vectors, or BM25 over all of the query's lists.
"""

import statistics
from functools import cache
from unittest.mock import patch

from benchmarks import harness, synthetic
from benchmarks.data import RetrievalSet, held_out, p50_p95, print_table, timed_ms
from precontext import Budget, Precontext
from precontext.retrieval import filtering, keywords
from precontext.settings import Settings
from precontext.storage import scopes, vectors
from precontext.storage.database import Database, connect

BASE_PASSAGES = 10_000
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


def recall_at_10(pc: Precontext, texts: list[str], mode: str, where: dict | None) -> float:
    def scores(text: str) -> list[float]:
        return [hit.score for hit in pc.search(text, 50, mode=mode, where=where, refresh=True)][:10]

    found = list(map(scores, texts))
    with (
        patch.object(vectors, "_walk_graph", return_value=[]),
        patch.object(keywords, "EXACT_UP_TO_PASSAGES", 2**31),
        patch.object(filtering, "LISTED_UP_TO_PASSAGES", 2**31),
    ):
        exact = list(map(scores, texts))
    # By score, since passages that tie are equally right.
    return statistics.mean(
        sum(score >= best[-1] - 1e-6 for score in own) / len(best)
        for own, best in zip(found, exact, strict=True)
        if best
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000)
    parser.add_argument("--namespaces", type=int, default=1_000)
    parser.add_argument("--each", type=int, default=200, help="passages in each of the namespaces")
    parser.add_argument("--queries", type=int, default=150, help="timed, in each language")
    parser.add_argument("--checked", type=int, default=15, help="of those, against exact search")
    arguments = parser.parse_args()
    asked = {
        name: [each["text"] for each in held_out(RetrievalSet.load(arguments.data, name).queries)]
        for name in synthetic.SETS
    }
    tenants = {f"tenant-{n}": arguments.each for n in range(arguments.namespaces)}
    with harness.running_stack(arguments.home) as settings:
        load(arguments, settings, {"base": BASE_PASSAGES, "large": arguments.passages} | tenants)
        base, large, *others = (
            Precontext(name, home=settings.home) for name in ["base", "large", *tenants]
        )
        rows = []
        for name, all_texts in asked.items():
            texts = all_texts[: arguments.queries]
            for label, where in FILTERS.items():
                small, big = (
                    p50_p95(times)
                    for times in zip(
                        *[(request_ms(base, t, where), request_ms(large, t, where)) for t in texts],
                        strict=True,
                    )
                )
                recalls = [
                    recall_at_10(large, texts[: arguments.checked], mode, where)
                    for mode in ("vector", "keyword")
                ]
                rows.append([name, label, *small, *big, big[0] / small[0], *recalls])
        header = ["Queries", "Filter", "10,000: p50, ms", "p95", f"{arguments.passages:,}: p50"]
        print_table([*header, "p95", "Ratio", "Vector recall", "Keyword recall"], rows)

        texts = [text for pair in zip(*asked.values(), strict=False) for text in pair]
        pairs = [
            (request_ms(base, text), request_ms(pc, text))
            for pc, text in zip(others, texts * len(others), strict=False)
        ]
        small, many = (p50_p95(times) for times in zip(*pairs, strict=True))
        print_table(
            ["10,000: p50, ms", f"Each of {len(others):,} namespaces: p50", "p95", "Ratio"],
            [[small[0], *many, many[0] / small[0]]],
        )


if __name__ == "__main__":
    main()

"""Search quality on the five retrieval sets, and how much a prompt's recall holds for its tokens.

Figures are for the held-out half of each set's queries.
"""

import statistics
from collections import Counter
from itertools import accumulate

from benchmarks import harness
from benchmarks.data import RetrievalSet, held_out, print_table
from precontext import Budget, Hit, Precontext, count_tokens

SETS = ["scifact", "stard", "xquad-en", "xquad-zh", "cmrc2018"]
SIZES = [500, 1_500]
# Pairs of a set and another whose questions have nothing to do with it.
UNRELATED = {
    "scifact": "stard",
    "stard": "scifact",
    "xquad-en": "stard",
    "xquad-zh": "scifact",
    "cmrc2018": "scifact",
}


def plain_rrf(*legs: list[Hit]) -> list[str]:
    scores = Counter()
    for leg in legs:
        for rank, hit in enumerate(leg, 1):
            scores[hit.document_id, hit.start_char] += 1 / (60 + rank)
    return [document_id for (document_id, _), _ in scores.most_common(10)]


def ndcgs(pc: Precontext, data: RetrievalSet, query: dict) -> list[float]:
    legs = [pc.search(query["text"], 50, mode=mode) for mode in ("vector", "keyword")]
    rankings = [
        [hit.document_id for hit in hits[:10]] for hits in [*legs, pc.search(query["text"])]
    ]
    rankings.insert(2, plain_rrf(*legs))
    return [data.ndcg(query, ranking) for ranking in rankings]


def recalled(pc: Precontext, question: str, tokens: int) -> list:
    return pc.assemble(question, budget=Budget(recall=tokens)).sources


def found(pc: Precontext, data: RetrievalSet, query: dict) -> list[float]:
    """Whether a relevant document is there: as whole chunks by rank, packed, and packed in half."""
    hits = pc.search(query["text"], 50)
    # The baseline pays for titles and text alone, with no tags.
    sizes = (count_tokens([{"content": f"{hit.title}\n{hit.text}"}]) - 6 for hit in hits)
    totals = list(accumulate(sizes))
    outcomes = []
    for size in SIZES:
        whole = [hit for hit, total in zip(hits, totals, strict=True) if total <= size]
        for pieces in (whole, *(recalled(pc, query["text"], each) for each in (size, size // 2))):
            outcomes.append(
                float(any(piece.document_id in data.grades[query["id"]] for piece in pieces))
            )
    return outcomes


def with_mean(rows: list[list]) -> list[list]:
    return [*rows, ["mean", *map(statistics.mean, zip(*(row[1:] for row in rows), strict=True))]]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--tuning-half", action="store_true")
    parser.add_argument("--queries", type=int, help="at most so many of each set")
    arguments = parser.parse_args()
    quality, packing, floor = [], [], []
    with harness.running_stack(arguments.home) as settings:
        for name in SETS:
            data = RetrievalSet.load(arguments.data, name)
            pc, _ = harness.load(data, settings)
            queries = (data.queries[::2] if arguments.tuning_half else held_out(data.queries))[
                : arguments.queries
            ]
            for table, measure in ((quality, ndcgs), (packing, found)):
                results = [measure(pc, data, query) for query in queries]
                table.append([name, *map(statistics.mean, zip(*results, strict=True))])
            others = held_out(RetrievalSet.load(arguments.data, UNRELATED[name]).queries)[:100]
            floor.append(
                [
                    name,
                    *(
                        statistics.mean(
                            float(not recalled(pc, query["text"], 500)) for query in each
                        )
                        for each in (queries, others)
                    ),
                ]
            )
    print_table(["nDCG@10", "Vectors", "BM25", "Plain RRF", "Default"], with_mean(quality))
    kinds = [
        f"{kind} {tokens}"
        for size in SIZES
        for kind, tokens in (("Chunks", size), ("Packed", size), ("Packed", size // 2))
    ]
    print_table(["Relevant document in", *kinds], with_mean(packing))
    print_table(["Nothing recalled for", "Its own questions", "Unrelated ones"], with_mean(floor))


if __name__ == "__main__":
    main()

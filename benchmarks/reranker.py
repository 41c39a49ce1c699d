"""What a reranker adds to search's quality and to its time, end to end."""

import statistics
import time

from benchmarks import harness
from benchmarks.data import RetrievalSet, held_out, p50_p95, print_table
from precontext import Precontext

DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def measure(pc: Precontext, data: RetrievalSet, queries: list[dict]) -> list:
    """nDCG@10, and the median and 95th percentile of uncached milliseconds."""
    pc.search(data.documents[0]["text"][:80])  # Loads the models.
    scores, times = [], []
    for query in queries:
        started = time.perf_counter()
        hits = pc.search(query["text"], limit=50, refresh=True)
        times.append((time.perf_counter() - started) * 1000)
        scores.append(data.ndcg(query, [hit.document_id for hit in hits]))
    return [statistics.mean(scores), *(f"{ms:.1f}" for ms in p50_p95(times))]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["xquad-en", "scifact"])
    parser.add_argument("--queries", type=int, help="at most so many, spread over each set")
    parser.add_argument("--models", nargs="+", default=[DEFAULT_MODEL])
    parser.add_argument("--candidates", type=int, default=20)
    arguments = parser.parse_args()
    rows = []
    with harness.running_stack(arguments.home) as settings:
        for name in arguments.sets:
            data = RetrievalSet.load(arguments.data, name)
            queries = held_out(data.queries)
            wanted = arguments.queries or len(queries)
            queries = queries[:: max(1, len(queries) // wanted)][:wanted]
            harness.load(data, settings)[0].close()
            for model in ["", *arguments.models]:
                options = {"reranker": model, "rerank_candidates": arguments.candidates}
                with Precontext(name, home=settings.home, **options) as pc:
                    rows.append([name, len(queries), model or "none", *measure(pc, data, queries)])
    print_table(["Set", "Queries", "Reranker", "nDCG@10", "p50, ms", "p95, ms"], rows)


if __name__ == "__main__":
    main()

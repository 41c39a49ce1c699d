"""Request latency, ingestion speed and nDCG@10, beside LangChain on pgvector.

Both use the same model, threads, data and PostgreSQL. A request is a query in and a prompt with
1,500 recalled tokens out. Ingestion ends when all background work has.
"""

import json
import statistics
import subprocess
from pathlib import Path
from uuid import uuid4

from benchmarks import harness
from benchmarks.data import RetrievalSet, measure_requests, p50_p95, print_table, timed_ms
from precontext import Budget, Precontext
from precontext.inference.loading import load_embedder
from precontext.settings import Settings

SYSTEM = "Answer from the sources."
RECALL_TOKENS = 1_500
COLUMNS = {
    "p50": "Request p50, ms",
    "p95": "p95, ms",
    "embedding": "The model alone, ms",
    "rest": "Beyond it, ms",
    "documents_per_second": "Documents/s",
    "ndcg": "nDCG@10",
}


def ours(data: RetrievalSet, settings: Settings) -> dict:
    pc, per_second = harness.load(data, settings)
    budget = Budget(recall=RECALL_TOKENS)
    figures = measure_requests(
        data,
        lambda text: pc.assemble(text, system=SYSTEM, budget=budget),
        load_embedder(settings.embedder, settings).embed_query,
        lambda text: [hit.document_id for hit in pc.search(text, limit=10)],
    )
    return figures | {"documents_per_second": per_second}


def peer(python: Path, data: Path, name: str, settings: Settings) -> dict:
    task = {"data": str(data), "set": name, "system": SYSTEM, "recall_tokens": RECALL_TOKENS}
    task |= {"model": settings.embedder, "threads": settings.threads}
    task["database_url"] = settings.find_database()
    command = [python, "-m", "benchmarks.peers.langchain_pgvector"]
    return json.loads(subprocess.check_output(command, input=json.dumps(task), text=True))


def write_latencies(data: RetrievalSet, settings: Settings) -> list[list]:
    pc = Precontext(uuid4().hex, home=settings.home)
    texts = [document["text"] for document in data.documents[:200]]
    messages = [
        timed_ms(pc.add_messages, "chat", [{"role": "user", "content": text[:200]}])
        for text in texts
    ]
    documents = [timed_ms(pc.add_document, number, text) for number, text in enumerate(texts)]
    pc.wait()
    return [
        [name, *p50_p95(times), statistics.mean(times)]
        for name, times in (("add_messages", messages), ("add_document", documents))
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--peer-python", type=Path, help="the peers' interpreter")
    parser.add_argument("--sets", nargs="+", default=["scifact", "stard"])
    arguments = parser.parse_args()
    rows = []
    with harness.running_stack(arguments.home) as settings:
        for name in arguments.sets:
            data = RetrievalSet.load(arguments.data, name)
            results = {"precontext": ours(data, settings)}
            if arguments.peer_python:
                theirs = peer(arguments.peer_python, arguments.data, name, settings)
                results[f"LangChain ({theirs['set_up']})"] = theirs
            rows += [
                [name, who, *(each[key] or "-" for key in COLUMNS)] for who, each in results.items()
            ]
        print_table(["Set", "System", *COLUMNS.values()], rows)
        print_table(["Write", "p50, ms", "p95, ms", "Mean, ms"], write_latencies(data, settings))


if __name__ == "__main__":
    main()

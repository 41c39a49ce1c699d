"""Requests, ingestion and quality, beside LangChain, Haystack, LlamaIndex and Mem0 on pgvector.

All have the same model, threads, data and PostgreSQL server. Each runs in a process of its own, and
they take short turns, so that one is timed while the others are idle and drift affects all alike.
"""

import argparse
import json
import logging
import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from sys import executable

import numpy as np

from benchmarks import harness, speed_report, unquantised
from benchmarks.data import RetrievalSet, held_out, p50_p95, read_jsonl
from benchmarks.speed_report import OURS
from benchmarks.systems import Added, Answer, Collection, Process, plain_text
from precontext.settings import Settings
from precontext.storage.database import connect, scalar
from precontext.text.tokens import tokenizer_named

PEERS = ["LangChain", "Haystack", "LlamaIndex", "Mem0"]
_WRITING_TURNS = 3
_QUESTIONS_A_TURN = 25
_WARM_UPS = 20
_BATCH_SIZES = [1, 2, 4, 8, 16, 32]
_ADVERSARIAL = 5  # LoCoMo's category of questions that the conversation doesn't answer.

logger = logging.getLogger("speed")
Score = Callable[[dict, Answer], float]


def of_documents(data: RetrievalSet, timed_bytes: int) -> tuple[Collection, Score]:
    """The corpus's last documents are timed, so that they enter indexes of a real size."""
    sizes = np.cumsum([len(plain_text(each).encode()) for each in reversed(data.documents)])
    split = max(0, len(sizes) - 1 - int(np.searchsorted(sizes, timed_bytes)))
    collection = Collection(data.name, data.documents[:split], data.documents[split:], data.queries)
    return collection, lambda query, answer: data.ndcg(query, answer.ranked_ids)


def of_conversation(data: Path, length: int | None) -> tuple[Collection, Score]:
    """The longest held-out one. A prompt scores the share of the evidence that it holds whole."""
    records = held_out(read_jsonl(data / "conversations/locomo.jsonl.gz"))
    record = max(records, key=lambda each: len(each["messages"]))
    messages = record["messages"][:length]
    contents = {message["id"]: message["content"].strip() for message in messages}
    questions = [
        each
        for each in record["questions"]
        if each["category"] != _ADVERSARIAL and contents.keys() >= set(each["evidence"])
    ]

    def score(question: dict, answer: Answer) -> float:
        return statistics.mean(float(contents[id] in answer.prompt) for id in question["evidence"])

    return Collection("locomo", [], messages, questions, is_conversation=True), score


def in_turns(systems: dict[str, Process], method: str, turns: list[tuple]) -> dict[str, list]:
    """Each system's replies to the same calls. Another system goes first in each turn."""
    names, replies = list(systems), {name: [] for name in systems}
    for system in systems.values():
        system.call("tidy")
    for number, arguments in enumerate(turns):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            replies[name].append(systems[name].call(method, *arguments))
    return replies


def _portions(items: list, size: int) -> list[list]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def _writing_turns(collection: Collection) -> list[list[dict]]:
    return _portions(collection.timed, math.ceil(len(collection.timed) / _WRITING_TURNS))


def open_everywhere(
    systems: dict[str, Process], collection: Collection, model: unquantised.Unquantised
) -> list | None:
    """Returns the peers' dtype and batch size."""
    calls, tuning = [partial(systems[OURS].call, "open", collection)], None
    if peers := [system for name, system in systems.items() if name != OURS]:
        vectors = model.embed_passages(list(map(plain_text, collection.loaded)))
        sizes = _BATCH_SIZES[: 1 if collection.is_conversation else None]
        texts = list(map(plain_text, _writing_turns(collection)[0]))
        tuning = peers[0].call("calibrate", texts, sizes)
        arguments = (collection, vectors.reshape(-1, model.dimensions), tuning)
        calls += [partial(peer.call, "open", *arguments) for peer in peers]
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(lambda call: call(), calls))
    return tuning


def compare(systems: dict[str, Process], collection: Collection, score: Score) -> dict:
    timed = collection.timed
    added = in_turns(systems, "add", [(records,) for records in _writing_turns(collection)])

    texts = list(dict.fromkeys(question["text"] for question in collection.questions))
    turns = _portions(texts, _QUESTIONS_A_TURN)
    # A turn's first request finds the processor's caches filled by another system, so it is spare.
    spare = [f"{plain_text(timed[n % len(timed)])[:60]} {n}" for n in range(_WARM_UPS + len(turns))]
    warm_ups = [spare[len(turns) :], *([text] for text in spare[1 : len(turns)])]
    asked = in_turns(systems, "ask", list(zip(warm_ups, turns, strict=True)))

    figures = {}
    for name in systems:
        answers = dict(zip(texts, (each for turn in asked[name] for each in turn), strict=True))
        quality = statistics.mean(score(q, answers[q["text"]]) for q in collection.questions)
        figures[name] = _figures(len(timed), added[name], list(answers.values()), quality)
    return {"timed_records": len(timed), "requests": len(texts), "systems": figures}


def _figures(records: int, added: list[Added], answers: list[Answer], quality: float) -> dict:
    searchable_seconds, afterwards_seconds = map(sum, zip(*added, strict=True))
    p50, p95 = p50_p95([each.milliseconds for each in answers])
    return {
        "p50_ms": p50,
        "p95_ms": p95,
        "floor_ms": statistics.median(each.floor_milliseconds for each in answers),
        "prompt_tokens": round(statistics.mean(tokenizer_named().count(a.prompt) for a in answers)),
        "quality": quality,
        "per_second": records / searchable_seconds,
        "afterwards_share": afterwards_seconds / searchable_seconds,
    }


def peers_database(settings: Settings) -> str:
    url = harness.other_database(settings, "peers", emptied=True)
    with connect(url) as connection:
        connection.execute("CREATE EXTENSION vector")
        # Left to itself, the planner passes over some peers' HNSW indexes.
        connection.execute("ALTER DATABASE peers SET enable_seqscan = off")
        connection.execute("ALTER DATABASE peers SET hnsw.ef_search = 100")
    return url


def index_scans(url: str) -> dict[str, dict[str, int]]:
    """By table and kind of index. A session has reported all of its scans once it has ended."""
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    counted = """
        SELECT replace(stats.relname, 'data_', ''), json_object_agg(amname, idx_scan)
        FROM pg_stat_user_indexes stats JOIN pg_class ON pg_class.oid = indexrelid
        JOIN pg_am ON pg_am.oid = relam WHERE amname IN ('hnsw', 'gin') GROUP BY 1 ORDER BY 1
    """
    with connect(url) as connection:
        while scalar(connection, sessions) > 1:
            time.sleep(0.1)
        return dict(connection.execute(counted).fetchall())


def measure(arguments: argparse.Namespace, settings: Settings) -> dict:
    sets = [RetrievalSet.load(arguments.data, name) for name in arguments.sets]
    for data in sets:
        data.queries[:] = data.queries[: arguments.questions]
    tasks = [of_documents(data, arguments.timed_kilobytes * 1000) for data in sets]
    tasks.append(of_conversation(arguments.data, arguments.messages))
    vectors = arguments.vectors or settings.cache_dir / "benchmarks"
    model, url = unquantised.Unquantised(settings.embedder, vectors), peers_database(settings)

    results = {}
    with ExitStack() as running:
        launches = {OURS: (executable, "benchmarks.ours:Ours", settings)}
        for name in arguments.peers if arguments.peer_python else []:
            adapter = f"benchmarks.peers.{name.lower()}_pgvector:{name}"
            launches[name] = (
                arguments.peer_python,
                adapter,
                url,
                settings.embedder,
                settings.threads,
            )
        systems = {
            name: running.enter_context(closing(Process(*each))) for name, each in launches.items()
        }
        for collection, score in tasks:
            logger.info("Loading %s", collection.name)
            tuning = open_everywhere(systems, collection, model)
            logger.info("Timing %s", collection.name)
            results[collection.name] = compare(systems, collection, score) | {
                "is_conversation": collection.is_conversation,
                "peers_tuning": tuning,
            }
        texts = [document["text"] for document in sets[-1].documents[:200]]
        writes = systems[OURS].call("write_milliseconds", texts)
    for data in sets:
        logger.info("Ranking %s with the unquantised model", data.name)
        ranked = unquantised.rankings(data, model, settings)
        scores = [data.ndcg(query, ranked[query["text"]]) for query in data.queries]
        results[data.name]["unquantised_quality"] = statistics.mean(scores)
    return {
        "model": settings.embedder,
        "threads": settings.threads,
        "sets": results,
        "write_ms": {name: p50_p95(times) for name, times in writes.items()},
        "index_scans": index_scans(url),
    }


def parser() -> argparse.ArgumentParser:
    options = harness.parser(__doc__)
    add = options.add_argument
    add("--peer-python", type=Path, help="the peers' interpreter; without it, no peer runs")
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--sets", nargs="+", default=["scifact", "stard"], help="scifact-500 has 500 documents")
    add("--timed-kilobytes", type=int, default=200, help="of each set, whose ingestion is timed")
    add("--questions", type=int, help="of each set; by default all")
    add("--messages", type=int, help="of the conversation; by default all")
    add("--vectors", type=Path, help="the folder that keeps the unquantised model's vectors")
    add("--json", type=Path, help="write the figures here")
    add("--plot", type=Path, help="draw them here, as PNG or SVG")
    return options


def main() -> None:
    arguments = parser().parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logger.setLevel(logging.INFO)
    with harness.running_stack(arguments.home) as settings:
        figures = measure(arguments, settings)
    speed_report.print_tables(figures)
    if arguments.json:
        arguments.json.write_text(json.dumps(figures, indent=2) + "\n")
    if arguments.plot:
        speed_report.plot(figures, arguments.plot)


if __name__ == "__main__":
    main()

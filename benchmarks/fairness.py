"""How soon chat is recallable during an import, and how much a second worker adds."""

import random
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks import harness
from benchmarks.data import RetrievalSet, p50_p95, print_table
from precontext import Precontext
from precontext.local import stack
from precontext.settings import Settings

SETS = ["scifact", "xquad-en", "stard", "cmrc2018", "xquad-zh"]
_ADDED_AT_ONCE = 500
_POLL_SECONDS = 0.01


def mixed(data: Path, count: int) -> tuple[list[dict], list[str]]:
    """So many English and Chinese documents and questions, from the start again if need be."""
    sets, chance = [RetrievalSet.load(data, name) for name in SETS], random.Random(0)
    documents = [document for each in sets for document in each.documents]
    questions = [query["text"] for each in sets for query in each.queries[:200]]
    chance.shuffle(documents)
    chance.shuffle(questions)
    return [
        document | {"id": str(number)}
        for number, document in enumerate(islice(cycle(documents), count))
    ], questions


def start_import(pc: Precontext, documents: list[dict]) -> None:
    for start in range(0, len(documents), _ADDED_AT_ONCE):
        pc.add_documents(documents[start : start + _ADDED_AT_ONCE])


def await_workers(settings: Settings) -> None:
    """A worker that has loaded its model goes quiet."""
    for pid in stack.status(settings).worker_pids:
        while psutil.Process(pid).cpu_percent(interval=1) > 5:
            pass


def seconds_until_found(write: Callable, search: Callable) -> float:
    started = time.perf_counter()
    write()
    while not search(mode="keyword"):
        time.sleep(_POLL_SECONDS)
    return time.perf_counter() - started


def delays(settings: Settings, documents: list[dict], texts: list[str], count: int) -> list[list]:
    """The chat is in the importing namespace. Only samples within the import count."""
    pc, other = (Precontext(name, home=settings.home) for name in ("importing", "other"))
    start_import(pc, documents)
    chance, samples = random.Random(0), []
    for number, text in enumerate(islice(cycle(texts), count)):
        word, chat = str(7_000_000 + number), f"chat-{number % 5}"
        time.sleep(chance.uniform(0, 0.3))  # So that writes don't fall in step with batches.
        message = seconds_until_found(
            partial(pc.add_messages, chat, [{"role": "user", "content": f"{text} {word}"}]),
            partial(pc.search, word, conversation=chat),
        )
        time.sleep(chance.uniform(0, 0.3))
        document = seconds_until_found(
            partial(other.add_document, word, f"{text} {word}"), partial(other.search, word)
        )
        if pc.get_document(documents[-1]["id"]).status == "done":
            break
        samples.append((message, document))
    if len(samples) < 2:
        raise SystemExit("The import ended too soon. Raise --documents.")
    names = ["A chat message", "A small document of another namespace"]
    return [
        [name, len(seconds), *p50_p95(list(seconds)), max(seconds)]
        for name, seconds in zip(names, zip(*samples, strict=True), strict=True)
    ]


def pace(settings: Settings, documents: list[dict]) -> tuple[float, float]:
    """Documents a second, summaries included, and how much of the time a worker computed."""
    pc = Precontext("pace", home=settings.home)
    workers = [psutil.Process(pid) for pid in stack.status(settings).worker_pids]
    for worker in workers:
        worker.cpu_percent()
    started = time.perf_counter()
    start_import(pc, documents)
    pc.wait(timeout=None)
    seconds = time.perf_counter() - started
    return len(documents) / seconds, sum(each.cpu_percent() for each in workers) / len(workers)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--documents", type=int, default=10_000, help="in the import")
    parser.add_argument("--messages", type=int, default=120, help="stop after so many; 0 skips")
    parser.add_argument("--workers", type=int, default=2, help="during the import")
    parser.add_argument("--timed", type=int, default=1_000, help="documents for the pace; 0 skips")
    arguments = parser.parse_args()
    if arguments.home:
        parser.error("each measurement needs a new stack, so --home doesn't apply")
    if arguments.messages:
        with harness.running_stack(None, arguments.workers) as settings:
            await_workers(settings)
            rows = delays(settings, *mixed(arguments.data, arguments.documents), arguments.messages)
        title = f"Recallable, during an import of {arguments.documents:,}"
        print_table([title, "Samples", "p50, s", "p95, s", "Longest, s"], rows)
    if arguments.timed:
        documents, paces = mixed(arguments.data, arguments.timed)[0], {}
        for workers in (1, 2):
            with harness.running_stack(None, workers) as settings:
                await_workers(settings)
                paces[workers] = pace(settings, documents)
        print_table(
            ["Workers", "Documents/s", "Against one", "A worker's CPU, %"],
            [[n, speed, speed / paces[1][0], round(cpu)] for n, (speed, cpu) in paces.items()],
        )


if __name__ == "__main__":
    main()

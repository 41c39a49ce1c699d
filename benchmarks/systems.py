"""What the speed benchmark asks of every system, and the process in which each one runs.

Peers run this under their own interpreter, so it needs only psycopg.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import psycopg

from benchmarks.data import timed_ms

INSTRUCTIONS = "Answer from the sources."
RECALL_TOKENS = 1_500


@dataclass(frozen=True)
class Collection:
    """The `loaded` records are there before the clock starts, and the `timed` ones join them."""

    name: str
    loaded: list[dict]
    timed: list[dict]
    questions: list[dict]
    is_conversation: bool = False


class Answer(NamedTuple):
    milliseconds: float
    floor_milliseconds: float
    prompt: str
    ranked_ids: list[str]


class Added(NamedTuple):
    searchable_seconds: float
    afterwards_seconds: float


def plain_text(record: dict) -> str:
    """A document or a message, as one text."""
    if "content" in record:
        return f"{record['name']}: {record['content']}".strip()
    return f"{record['title']}\n{record['text']}".strip()


class System(ABC):
    """Works on one collection at a time."""

    collection: Collection

    def __init__(self, database_url: str) -> None:
        self.database = psycopg.connect(database_url, autocommit=True, prepare_threshold=1)

    @abstractmethod
    def write(self, records: list[dict]) -> None:
        """Documents in one call, or messages in one each. Returns when all can be found."""

    @abstractmethod
    def settle(self) -> None:
        """Returns when no background work is left."""

    @abstractmethod
    def request(self, question: str) -> list[str]:
        """The contents of a prompt's messages."""

    @abstractmethod
    def ranked_ids(self, question: str) -> list[str]:
        """The best documents for a question that has been requested."""

    @abstractmethod
    def embed(self, question: str) -> object:
        """The bare model call."""

    def add(self, records: list[dict]) -> Added:
        started = time.perf_counter()
        self.write(records)
        searchable = time.perf_counter()
        self.settle()
        return Added(searchable - started, time.perf_counter() - searchable)

    def ask(self, warm_ups: list[str], questions: list[str]) -> list[Answer]:
        for text in warm_ups:
            self.request(text)
        requests = []
        for question in questions:
            started = time.perf_counter()
            contents = self.request(question)
            requests.append(((time.perf_counter() - started) * 1000, "\n".join(contents)))
        # Last, so that no cache has seen a question before its request.
        floors = [timed_ms(self._floor, question) for question in questions]
        return [
            Answer(milliseconds, floor, prompt, self.ranked_ids(question))
            for question, (milliseconds, prompt), floor in zip(
                questions, requests, floors, strict=True
            )
        ]

    def tidy(self) -> None:
        """Do now what would otherwise interrupt a timed turn, this system's or another's."""
        self.database.execute("VACUUM ANALYZE")
        gc.collect()
        gc.freeze()

    def _floor(self, question: str) -> None:
        self.embed(question)
        self.database.execute("SELECT 1").fetchone()


class Process:
    """Calls the methods of a `module:class` in a process that is idle between the calls."""

    def __init__(self, python: str | Path, system: str, *arguments: Any) -> None:
        self._system = system
        self._process = subprocess.Popen(
            [python, "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        )
        self._send(system, arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            self._send(method, arguments)
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise SystemExit(f"{self._system} failed in {method}, for the reason above.") from None

    def close(self) -> None:
        self._process.communicate()  # It ends with its input.

    def _send(self, name: str, arguments: tuple) -> None:
        pickle.dump((name, arguments), self._process.stdin)
        self._process.stdin.flush()


def serve() -> None:
    # What a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    name, arguments = pickle.load(sys.stdin.buffer)
    system = resolve_name(name)(*arguments)
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(system, method)(*arguments), replies)
        replies.flush()

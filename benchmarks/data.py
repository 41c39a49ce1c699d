"""Reading the public data, and scoring against it. Peers use this too, so it needs only Python."""

import gzip
import json
import math
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


def read_jsonl(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@dataclass(frozen=True)
class RetrievalSet:
    name: str
    documents: list[dict]
    queries: list[dict]
    grades: dict[str, dict[str, int]]

    @classmethod
    def load(cls, data: Path, name: str) -> "RetrievalSet":
        """A name such as `scifact-500` gives only so many of the documents."""
        whole, _, count = name.rpartition("-")
        folder = data / "retrieval" / (whole if count.isdigit() else name)
        grades = defaultdict(dict)
        for line in (folder / "qrels.tsv").read_text().splitlines()[1:]:
            query_id, document_id, grade = line.split("\t")
            grades[query_id][document_id] = int(grade)
        documents = read_jsonl(folder / "corpus.jsonl.gz")[
            : int(count) if count.isdigit() else None
        ]
        return cls(name, documents, read_jsonl(folder / "queries.jsonl"), grades)

    def ndcg(self, query: dict, document_ids: list[str]) -> float:
        """nDCG@10. A document counts once, at its first passage."""
        grades = self.grades[query["id"]]
        found = [grades.get(each, 0) for each in dict.fromkeys(document_ids)]
        return _dcg(found) / _dcg(sorted(grades.values(), reverse=True))


def _dcg(grades: list[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:10], 1))


def held_out(records: list) -> list:
    """Settings are tuned on the records at even positions. These are the others."""
    return records[1::2]


def timed_ms(call, *arguments, **options) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return (time.perf_counter() - started) * 1000


def p50_p95(values: list[float]) -> tuple[float, float]:
    return statistics.median(values), statistics.quantiles(values, n=20)[-1]


def print_table(header: list[str], rows: list[list]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()

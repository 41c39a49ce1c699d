"""The embedder's speed and agreement, beside sentence-transformers at its best.

    python -m benchmarks.embedder DATA/retrieval/scifact
    python -m benchmarks.embedder DATA/retrieval/stard --ndcg

The folder holds corpus.jsonl.gz (id, title, text), queries.jsonl (id, text) and qrels.tsv.
"""

import argparse
import csv
import gzip
import json
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from precontext.inference.loading import load_embedder
from precontext.inference.protocols import Embedder, Vectors
from precontext.settings import load_settings

OURS = "precontext"
BATCH_SIZES = (1, 4, 16)
# Runtimes take turns, so that other load on the machine falls on all of them alike.
TURN_TEXTS = 16

Run = Callable[[list[str]], Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="a name or folder; the default embedder if left out")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--queries", type=int, default=160, help="how many to time")
    parser.add_argument("--passages", type=int, default=48, help="how many to time")
    parser.add_argument("--ndcg", action="store_true", help="embed the whole corpus with both")
    args = parser.parse_args()

    settings = load_settings(embedder=args.model, threads=args.threads)
    torch.set_num_threads(args.threads)
    ours = load_embedder(settings.embedder, settings)
    originals = {
        dtype: load_original(settings.embedder, dtype) for dtype in ("float32", "bfloat16")
    }
    corpus, queries = read_corpus(args.data), read_queries(args.data)
    some_queries = sample(list(queries.values()), args.queries)
    some_passages = sample(list(corpus.values()), args.passages)

    print(f"{settings.embedder}, {args.threads} thread(s)")
    compare_queries(ours, originals, some_queries)
    compare_passages(ours, originals, some_passages)
    # Queries stand in for chat messages, which are as short and are embedded several a call.
    compare_passages(ours, originals, some_queries)
    if args.ndcg:
        compare_rankings(ours, originals["float32"], corpus, queries, read_grades(args.data))


def compare_queries(
    ours: Embedder, originals: dict[str, SentenceTransformer], texts: list[str]
) -> None:
    runs: dict[str, Run] = {OURS: lambda one: ours.embed_query(one[0])}
    runs |= {dtype: model.encode_query for dtype, model in originals.items()}
    seconds = time_in_turns(runs, texts, texts_per_call=1)
    print(f"\nQueries of {mean_tokens(ours, texts):.0f} tokens, median ms")
    report({name: 1000 * statistics.median(calls) for name, calls in seconds.items()})
    vectors = np.stack([ours.embed_query(text) for text in texts])
    report_agreement(vectors, originals["float32"].encode_query(texts, batch_size=1))


def compare_passages(
    ours: Embedder, originals: dict[str, SentenceTransformer], texts: list[str]
) -> None:
    # Sorted, each batch needs as little padding as it would in one large call.
    texts = sorted(texts, key=lambda text: len(ours.token_starts(text)))
    runs: dict[str, Run] = {OURS: ours.embed_passages}
    for dtype, model in originals.items():
        for size in BATCH_SIZES:
            runs[f"{dtype}, batch {size}"] = partial(model.encode_document, batch_size=size)
    seconds = time_in_turns(runs, texts, texts_per_call=TURN_TEXTS)
    print(f"\nPassages of {mean_tokens(ours, texts):.0f} tokens, mean ms")
    report({name: 1000 * sum(calls) / len(texts) for name, calls in seconds.items()})
    expected = originals["float32"].encode_document(texts, batch_size=1)
    report_agreement(ours.embed_passages(texts), expected)


def compare_rankings(
    ours: Embedder,
    original: SentenceTransformer,
    corpus: dict[str, str],
    queries: dict[str, str],
    grades: dict[str, dict[str, int]],
) -> None:
    documents, questions = list(corpus.values()), [queries[query_id] for query_id in grades]
    ours_queries = np.stack([ours.embed_query(question) for question in questions])
    similarities = {
        OURS: ours_queries @ ours.embed_passages(documents).T,
        "float32": unit(original.encode_query(questions, batch_size=4))
        @ unit(original.encode_document(documents, batch_size=4)).T,
    }
    document_ids = np.array(list(corpus))
    print(f"\nnDCG@10 of vectors alone, {len(questions)} queries on {len(documents)} documents")
    for name, scores in similarities.items():
        rankings = document_ids[np.argsort(-scores, axis=1)[:, :10]]
        print(f"  {name:20}{statistics.mean(map(ndcg, rankings, grades.values())):8.4f}")


def time_in_turns(
    runs: dict[str, Run], texts: list[str], texts_per_call: int
) -> dict[str, list[float]]:
    seconds = defaultdict(list)
    for run in runs.values():
        run(["warm up"])
    for turn in batches(texts, TURN_TEXTS):
        for name, run in runs.items():
            for call in batches(turn, texts_per_call):
                start = time.perf_counter()
                run(call)
                seconds[name].append(time.perf_counter() - start)
    return seconds


def report(milliseconds: dict[str, float]) -> None:
    for name, cost in milliseconds.items():
        print(f"  {name:20}{cost:8.2f}")
    best = min(cost for name, cost in milliseconds.items() if name != OURS)
    print(f"  {best / milliseconds[OURS]:.2f}x as fast as sentence-transformers at its best")


def report_agreement(vectors: Vectors, expected: Any) -> None:
    cosines = (vectors * unit(expected)).sum(axis=1)
    print(f"  cosine to float32: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")


def ndcg(ranking: Sequence[str], grades: dict[str, int]) -> float:
    def gain(found: Sequence[int]) -> float:
        return float(sum(grade / np.log2(rank + 2) for rank, grade in enumerate(found[:10])))

    ideal = sorted(grades.values(), reverse=True)
    return gain([grades.get(document_id, 0) for document_id in ranking]) / gain(ideal)


def load_original(name: str, dtype: str) -> SentenceTransformer:
    return SentenceTransformer(name, device="cpu", model_kwargs={"dtype": getattr(torch, dtype)})


def read_corpus(folder: Path) -> dict[str, str]:
    with gzip.open(folder / "corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = map(json.loads, lines)
        return {row["id"]: f"{row.get('title', '')}\n{row['text']}".strip() for row in rows}


def read_queries(folder: Path) -> dict[str, str]:
    with (folder / "queries.jsonl").open(encoding="utf-8") as lines:
        return {row["id"]: row["text"] for row in map(json.loads, lines)}


def read_grades(folder: Path) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    with (folder / "qrels.tsv").open(encoding="utf-8") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if int(row["grade"]) > 0:
                grades[row["query-id"]][row["doc-id"]] = int(row["grade"])
    return grades


def sample(texts: list[str], count: int) -> list[str]:
    return random.Random(0).sample(texts, min(count, len(texts)))


def batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def mean_tokens(embedder: Embedder, texts: list[str]) -> float:
    return statistics.mean(len(embedder.token_starts(text)) for text in texts)


def unit(vectors: Any) -> Vectors:
    rows: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return rows


if __name__ == "__main__":
    main()

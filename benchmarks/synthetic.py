"""Any number of passages, written into the index without the model.

Each joins sentences of one real document, English or Chinese, with sentences of others. Its vector
mixes the model's vectors of those documents' openings, plus noise with their covariance.
"""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from benchmarks.data import RetrievalSet
from precontext.inference.loading import load_embedder
from precontext.schemas.passages import NewPassage
from precontext.settings import Settings
from precontext.storage import index, postings, scopes, vectors
from precontext.storage.database import Connection, Database
from precontext.storage.jobs import Author
from precontext.text import markup
from precontext.text.boundaries import sentence_spans
from precontext.text.terms import passage_terms
from precontext.text.tokens import tokenizer_named

SETS = {"scifact": 5, "stard": 3}
"""With the sentences of a passage."""
GROUPS = (2, 10, 100, 1_000)
"""A document's metadata puts it into one of so many groups, for each of these."""

_PASSAGES_OF_A_DOCUMENT = 5
_AT_ONCE = 20_000
_OPENING_CHARS = {"scifact": 120, "stard": 40}
_NOISE = 0.5
# Made-up versions have no jobs, and stay clear of the ids that jobs get.
_FIRST_VERSION = 2**40


@dataclass(frozen=True)
class _Sentence:
    text: str
    terms: list[str]
    tokens: int


class Source:
    """One real set, cut into sentences."""

    def __init__(self, data: RetrievalSet, settings: Settings) -> None:
        tokenizer, self.length = tokenizer_named(), SETS[data.name]
        texts = [document["text"] for document in data.documents]
        self.sentences = [
            [
                _Sentence(part, passage_terms(part), tokenizer.count(part))
                for part in (text[start:end] for start, end in sentence_spans(text))
            ]
            for text in texts
        ]
        chars = _OPENING_CHARS[data.name]
        openings = [f"{each['title']} {each['text']}"[:chars] for each in data.documents]
        self.vectors = load_embedder(settings.embedder, settings).embed_passages(openings)
        self.mean = self.vectors.mean(axis=0)
        _, spreads, axes = np.linalg.svd(self.vectors - self.mean, full_matrices=False)
        self.noise = (spreads[:, None] * axes / len(texts) ** 0.5).astype(np.float32)

    def passages(self, count: int, rng: np.random.Generator) -> tuple[list[NewPassage], np.ndarray]:
        drawn = rng.integers(len(self.sentences), size=(count, self.length))
        drawn[:, 1 : self.length // 2 + 1] = drawn[:, :1]
        # The mean of several is nearer the centre than a real vector is. The factor undoes that.
        mixed = 1.3 * (self.vectors[drawn].mean(axis=1) - self.mean)
        mixed += _NOISE * rng.standard_normal((count, len(self.noise)), np.float32) @ self.noise
        mixed += self.mean
        picks = rng.integers(2**30, size=drawn.shape).tolist()
        passages = [
            _passage(
                [
                    self.sentences[document][pick % len(self.sentences[document])]
                    for document, pick in zip(documents, own_picks, strict=True)
                ]
            )
            for documents, own_picks in zip(drawn.tolist(), picks, strict=True)
        ]
        return passages, mixed / np.linalg.norm(mixed, axis=1, keepdims=True)


def _passage(sentences: list[_Sentence]) -> NewPassage:
    text = " ".join(each.text for each in sentences)
    ends = accumulate(len(each.text) + 1 for each in sentences)
    return NewPassage(
        text=text,
        start_char=0,
        end_char=len(text),
        page=None,
        heading=None,
        embedded_text=text,
        units=[
            (end - 1 - len(each.text), end - 1, False)
            for each, end in zip(sentences, ends, strict=True)
        ],
        terms=Counter(chain.from_iterable(each.terms for each in sentences)),
        term_lines="\n".join(["", *(" ".join(each.terms) for each in sentences)]),
        tokens=sum(each.tokens for each in sentences) + 6,
        counted_with=markup.counting_label(tokenizer_named()),
    )


def sources(data: Path, settings: Settings) -> list[Source]:
    return [Source(RetrievalSet.load(data, name), settings) for name in SETS]


def fill(
    database: Database, settings: Settings, namespace: str, count: int, among: list[Source]
) -> None:
    """Give a new namespace so many passages."""
    rng = np.random.default_rng(list(hashlib.sha256(namespace.encode()).digest()))
    generation = database.write(lambda db: scopes.first_generation(db, namespace, settings))
    for start in range(0, count, _AT_ONCE):
        size = min(_AT_ONCE, count - start) // len(among)
        made = [source.passages(size, rng) for source in among]
        passages = [each for some, _ in made for each in some]
        embeddings = np.concatenate([some for _, some in made])
        database.write(
            lambda db, passages=passages, embeddings=embeddings: _store(
                db, namespace, generation.id, passages, embeddings, rng
            )
        )


def tidy(database: Database, namespace: str) -> None:
    (scope,) = database.read(lambda db: scopes.of_owner(db, namespace, scopes.DOCUMENTS))
    while database.write(lambda db: postings.merge(db, scope)):
        pass
    if vectors.needs_graph(scope):
        database.write(lambda db: _build_graph(db, scope))


def _build_graph(connection: Connection, scope: scopes.Scope) -> None:
    """At once and in memory, where workers would have grown it passage by passage."""
    connection.execute(f"SET LOCAL maintenance_work_mem = '{scope.passage_count // 500 + 64}MB'")
    vectors.build_graph(connection, scope)


def _store(
    connection: Connection,
    namespace: str,
    generation_id: int,
    passages: list[NewPassage],
    embeddings: np.ndarray,
    rng: np.random.Generator,
) -> None:
    connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    query = "SELECT greatest(max(id) + 1, %s) FROM precontext.document_versions"
    (first,) = connection.execute(query, (_FIRST_VERSION,)).fetchone()
    by_version = {
        first + position: passages[start : start + _PASSAGES_OF_A_DOCUMENT]
        for position, start in enumerate(range(0, len(passages), _PASSAGES_OF_A_DOCUMENT))
    }
    for own in by_version.values():
        # Far apart in their document, so that prompts don't join them.
        for position, passage in enumerate(own):
            start = position * 100_000
            vars(passage).update(start_char=start, end_char=start + len(passage.text))
    metadata = [
        json.dumps({f"of_{groups}": int(rng.integers(groups)) for groups in GROUPS})
        for _ in by_version
    ]
    connection.execute(
        """
        INSERT INTO precontext.document_versions
            (id, namespace, document_id, format, metadata, dates)
        SELECT id, %s, id, 'text', metadata::jsonb, '{}'
        FROM unnest(%s::bigint[], %s::text[]) AS new (id, metadata)
        """,
        (namespace, list(by_version), metadata),
    )
    by_digest = {each.digest: vector for each, vector in zip(passages, embeddings, strict=True)}
    author = Author(namespace)
    index.add(
        connection, author, generation_id, scopes.DOCUMENTS, "version_id", by_version, by_digest
    )
    connection.execute("DELETE FROM precontext.jobs WHERE namespace = %s", (namespace,))

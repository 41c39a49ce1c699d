"""What is known about one column's values. Merging two sketches needs none of their rows."""

import re
from collections import Counter
from decimal import MAX_PREC, Context, Decimal
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from precontext.datasets.columns import Column
from precontext.datasets.engine import Engine
from precontext.datasets.formatting import clipped, number
from precontext.datasets.quantiles import Quantiles
from precontext.datasets.tables import Array, shown_sql
from precontext.text.terms import query_terms

_HASHES = 512
_TOP_VALUES = 100
_TOP_VALUE_CHARS = 200
_EXAMPLES = 200
_WORDS = 30
_WORD = re.compile(r"[^\W\d_]{2,30}")
_EXACTLY = Context(prec=MAX_PREC)


class Numbers(BaseModel):
    """Times count as microseconds since 1970."""

    count: int
    low: Decimal
    high: Decimal
    total: Decimal
    quantiles: Quantiles

    def merged(self, other: Self) -> "Numbers":
        return Numbers(
            count=self.count + other.count,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            total=_EXACTLY.add(self.total, other.total),
            quantiles=self.quantiles.merged(other.quantiles),
        )


class Texts(BaseModel):
    shortest: int
    longest: int
    characters: int
    words: dict[str, int]
    """From a sample."""
    are_digits: bool
    are_json: bool
    have_blanks: bool

    def merged(self, other: Self) -> "Texts":
        return Texts(
            shortest=min(self.shortest, other.shortest),
            longest=max(self.longest, other.longest),
            characters=self.characters + other.characters,
            words=_most_frequent(Counter(self.words) + Counter(other.words), _WORDS),
            are_digits=self.are_digits and other.are_digits,
            are_json=self.are_json and other.are_json,
            have_blanks=self.have_blanks or other.have_blanks,
        )


class Sketch(BaseModel):
    filled: int = 0
    distinct: int = 0
    is_distinct_exact: bool = True
    hashes: list[int] = []
    """The smallest hashes of its values: the closer they lie, the more values there are."""
    top: dict[str, int] = {}
    is_top_exact: bool = True
    numbers: Numbers | None = None
    texts: Texts | None = None
    stray: str | None = None
    """One of the values that aren't of a mixed column's type."""

    def merged(self, other: Self) -> "Sketch":
        if not (self.filled and other.filled):
            return self if self.filled else other
        filled = self.filled + other.filled
        hashes = sorted({*self.hashes, *other.hashes})[:_HASHES]
        distinct = len(hashes)
        if distinct == _HASHES:
            estimate = round((_HASHES - 1) * 2**64 / hashes[-1])
            least = max(self.distinct, other.distinct)
            distinct = min(max(estimate, least), self.distinct + other.distinct)
        return Sketch(
            filled=filled,
            distinct=distinct,
            is_distinct_exact=len(hashes) < _HASHES,
            hashes=hashes,
            top=_most_frequent(Counter(self.top) + Counter(other.top), _TOP_VALUES),
            is_top_exact=sum(self.top.values()) + sum(other.top.values()) == filled,
            numbers=_either_or_both(self.numbers, other.numbers),
            texts=_either_or_both(self.texts, other.texts),
            stray=min(filter(None, (self.stray, other.stray)), default=None),
        )


def sketch_of(engine: Engine, rows: str, column: Column) -> Sketch:
    sketch = _of_text(engine, rows, column) if column.has_text else Sketch()
    if column.type is None:
        return sketch
    value = f"v{column.position}"
    if column.is_time:
        value = f"epoch_us({value})"
    elif column.type == "BOOLEAN":
        value = f"CAST({value} AS INTEGER)"
    present = f"(SELECT {value} AS value FROM ({rows})) WHERE value IS NOT NULL"
    (array,) = engine.execute(f"FROM {present}").fetchnumpy().values()
    if column.has_text:  # Before the check below: appended rows may have nothing but strays.
        strays = f"FROM ({rows}) WHERE v{column.position} IS NULL"
        ((stray,),) = engine.execute(f"SELECT min(t{column.position}) {strays}").fetchall()
        sketch.stray = stray and clipped(stray, 30)
    if not len(array):
        return sketch
    values, counts = np.unique(np.asarray(array), return_counts=True)
    low, high, total = values[0].item(), values[-1].item(), 0.0
    if column.type == "DOUBLE":
        total = float(array.sum(dtype=np.longdouble))
    elif array.dtype.kind == "i" and max(-low, high) * len(array) < 2**63:
        total = int(array.sum(dtype=np.int64))
    elif not column.is_time:
        query = f"SELECT min(value), max(value), sum(value) FROM {present}"
        low, high, total = engine.execute(query).fetchall()[0]
    numbers = Numbers(
        count=len(array),
        low=Decimal(str(low)),
        high=Decimal(str(high)),
        total=Decimal(str(total)),
        quantiles=Quantiles.of(values, counts),
    )
    if column.has_text:
        return sketch.model_copy(update={"numbers": numbers})
    repeated = np.flatnonzero(counts > 1) if len(counts) > _TOP_VALUES else np.arange(len(counts))
    frequent = repeated[np.argsort(-counts[repeated], kind="stable")[:_TOP_VALUES]]
    return Sketch(
        filled=len(array),
        distinct=len(values),
        hashes=_smallest_hashes(values),
        top={number(values[at].item()): counts[at] for at in frequent},
        numbers=numbers,
    )


def _of_text(engine: Engine, rows: str, column: Column) -> Sketch:
    query = f"""
        SELECT coalesce(sum(n), 0), count(*), min(hash(text), {_HASHES}),
            min_by(text, hash(text), {_EXAMPLES}),
            min((-n, hash(text), text), {_TOP_VALUES}),
            min(length(text)), max(length(text)), sum(length(text) * n)
        FROM (SELECT {shown_sql(column)} AS text, count(*) AS n FROM ({rows}) GROUP BY 1)
        WHERE text IS NOT NULL
    """
    filled, distinct, hashes, examples, top, *lengths = engine.execute(query).fetchall()[0]
    if not filled:
        return Sketch()
    texts = Texts(
        **dict(zip(("shortest", "longest", "characters"), lengths, strict=True)),
        words=_frequent_words(examples),
        are_digits=all(each.lstrip("+").isdigit() for each in examples),
        are_json=all(each[0] + each[-1] in ("{}", "[]") for each in examples),
        have_blanks=any(" " in each or not each.isascii() for each in examples),
    )
    counts = Counter[str]()
    for negated, _, text in top:
        counts[text[:_TOP_VALUE_CHARS].replace("\0", "\ufffd")] -= negated
    return Sketch(
        filled=filled,
        distinct=distinct,
        hashes=hashes,
        top=_most_frequent(counts, _TOP_VALUES),
        texts=texts,
    )


def _frequent_words(examples: list[str]) -> dict[str, int]:
    words = Counter[str]()
    for text in examples:
        found = _WORD.findall(text[:500].casefold())
        if not text.isascii():
            import rjieba  # Its dictionary takes a moment to load.

            found = [word for run in found for word in rjieba.cut(run) if len(word) > 1]
        words.update(set(found))
    frequent = _most_frequent(words, 2 * _WORDS)
    # Stop words are those that a search drops beside another term.
    return {word: count for word, count in frequent.items() if query_terms(f"0 {word}") != ["0"]}


def _smallest_hashes(values: Array) -> list[int]:
    """The same for 1 and 1.0, as a column of whole numbers may get fractions later."""
    doubles = values.astype(np.float64) + 0.0
    bits = doubles.view(np.uint64)
    if values.dtype.kind == "i" and max(-int(values[0]), int(values[-1])) > 2**53:
        bits = np.where(np.abs(doubles) > 2**53, values.astype(np.uint64), bits)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(31)
        bits *= np.uint64(multiplier)
    if len(bits) > _HASHES:
        bits = np.partition(bits, _HASHES)[:_HASHES]
    return sorted(bits.tolist())


def _most_frequent(counts: Counter[str], most: int) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most])


def _either_or_both(one: Any, other: Any) -> Any:
    return one.merged(other) if one and other else one or other

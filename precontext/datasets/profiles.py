"""A table described in a bounded number of tokens."""

from collections.abc import Callable
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from precontext.datasets.columns import Column, Schema, is_named_like_an_id
from precontext.datasets.formatting import (
    block,
    cell,
    clipped,
    digits_within,
    moment,
    most_that_fit,
    number,
    time_text,
)
from precontext.datasets.sketches import Numbers, Sketch, Texts
from precontext.text.tokens import Tokenizer

Kind = Literal["time", "number", "category", "text", "id", "boolean", "nested", "empty"]

SAMPLE_ROWS = 3

_NAMES_ONLY, _BRIEF, _FULL = range(3)
_FEW_VALUES = 12
_VALUES_OF_A_CATEGORY = 1_000


class Profile(BaseModel):
    rows: int = 0
    rows_sketched: int = 0
    sketches: dict[int, Sketch] = {}
    """By the column's position."""
    samples: list[dict[int, str]] = []

    def sketch(self, column: Column) -> Sketch:
        return self.sketches.get(column.position) or Sketch()

    def kind(self, column: Column) -> Kind:
        sketch = self.sketch(column)
        if not sketch.filled:
            return "empty"
        if texts := sketch.texts:
            return _kind_of_text(column, sketch, texts)
        if not column.is_number:
            return "time" if column.is_time else "boolean"
        is_whole = column.type == "BIGINT" and not column.unit
        are_long = sketch.numbers is not None and sketch.numbers.low >= 10**15
        return "id" if is_whole and (is_named_like_an_id(column.name) or are_long) else "number"


def render_profile(
    dataset_id: str, schema: Schema, profile: Profile, max_tokens: int, tokenizer: Tokenizer
) -> str | None:
    """Samples go first, then details, then columns. None if not even the size fits."""
    columns = schema.columns
    described: dict[tuple[int, int], str] = {}

    def line(column: Column, detail: int) -> str:
        if (column.position, detail) not in described:
            described[column.position, detail] = _describe(column, schema, profile, detail)
        return described[column.position, detail]

    def text(detailed: int, detail: int, samples: int = 0, notes: int | None = None) -> str:
        lines = [_heading(schema, profile), *schema.notes[:notes]]
        lines += [line(column, detail) for column in columns[:detailed]]
        rest = columns[detailed:]
        if detail > _NAMES_ONLY:
            lines += [line(column, detail - 1) for column in rest]
        elif rest:
            last = f", up to {cell(rest[-1].label)}" if detailed else ""
            lines.append(f"Left out: {len(rest):,} columns{last}. The tools reach them all.")
        if samples:
            lines.append("First rows:")
            lines += [
                "|".join(row.get(column.position, "null") for column in columns)
                for row in profile.samples[:samples]
            ]
        return block(dataset_id, "profile", "\n".join(lines))

    width = len(columns)
    steps: list[tuple[int, Callable[[int], str]]] = [
        (width, lambda count: text(count, _NAMES_ONLY)),
        (width, lambda count: text(count, _BRIEF)),
        (width, lambda count: text(count, _FULL)),
        (len(profile.samples), lambda count: text(width, _FULL, count)),
    ]
    if tokenizer.count(text(min(width, 8), _NAMES_ONLY)) > max_tokens:
        steps = [(width, lambda count: text(count, _NAMES_ONLY, notes=0))]
    best = None
    for most, render in steps:
        count = most_that_fit(most, lambda count: tokenizer.count(render(count)) <= max_tokens)  # noqa: B023
        best = best if count is None else render(count)
        if count != most:
            break
    return best


def _heading(schema: Schema, profile: Profile) -> str:
    heading = f"{profile.rows:,} rows, {len(schema.columns):,} columns."
    if schema.source.url:
        heading += (
            " A live table: these figures are from when it was added; the tools' are current."
        )
    if profile.rows_sketched < profile.rows:
        heading += f" Figures below are estimates from its first {profile.rows_sketched:,} rows."
    return heading


def _kind_of_text(column: Column, sketch: Sketch, texts: Texts) -> Kind:
    if column.is_nested or texts.are_json:
        return "nested"
    if is_named_like_an_id(column.name) or (texts.are_digits and (sketch.stray or "0").isdigit()):
        return "id"
    if column.is_mixed:
        return "text"
    repeats, mean_length = sketch.filled / sketch.distinct, texts.characters / sketch.filled
    is_few = sketch.distinct <= 50 and (repeats >= 1.5 or (sketch.filled < 6 and mean_length < 16))
    if is_few or (sketch.distinct <= _VALUES_OF_A_CATEGORY and repeats >= 5 and mean_length < 50):
        return "category"
    is_token = not texts.have_blanks and any(map(str.isdigit, "".join(sketch.top)))
    return "id" if is_token and texts.longest <= 64 and repeats < 1.2 else "text"


def _describe(column: Column, schema: Schema, profile: Profile, detail: int) -> str:
    sketch, kind = profile.sketch(column), profile.kind(column)
    head = f"{cell(column.label)}: {kind}" + (f" in {column.unit}" if column.unit else "")
    if detail == _NAMES_ONLY or kind == "empty":
        return head
    facts, numbers = [head], sketch.numbers
    if nulls := profile.rows_sketched - sketch.filled:
        facts.append(f"{nulls} null")
    if kind in ("category", "text", "id") or (kind == "number" and sketch.distinct <= _FEW_VALUES):
        facts.append(f"{'' if sketch.is_distinct_exact else '≈'}{sketch.distinct} distinct")
    if numbers and sketch.stray:
        family = "times" if column.is_time else "numbers" if column.is_number else "booleans"
        others = f"{sketch.filled - numbers.count} like {cell(sketch.stray)}"
        facts.append(f"{family} except for {others}")
    if numbers and column.is_time:
        facts.append(_times(column, numbers, schema.zone))
    elif numbers and column.is_number:
        ends = numbers.low, numbers.high
        facts.append(" to ".join(cell(float(e) if column.type == "DOUBLE" else e) for e in ends))
        if kind != "id" and detail == _FULL:
            facts += _statistics(column, sketch, numbers, profile.rows_sketched == profile.rows)
    elif numbers:
        facts.append(f"{numbers.total} true")
    elif sketch.texts:
        facts += _texts(kind, sketch, sketch.texts, detail)
    return ", ".join(facts)


def _times(column: Column, numbers: Numbers, zone: str) -> str:
    first, last = (
        time_text(moment(int(end), zone if column.is_zoned else None), column.type == "DATE")
        for end in (numbers.low, numbers.high)
    )
    return f"{first} to {last}" + (f" {zone}" if column.is_zoned else "")


def _statistics(column: Column, sketch: Sketch, numbers: Numbers, is_whole: bool) -> list[str]:
    digits = digits_within(float(numbers.low), float(numbers.high), 1_000, at_least=4)
    quantiles = numbers.quantiles
    mark = "" if quantiles.is_exact else "≈"
    facts = [
        f"mean {number(float(numbers.total) / numbers.count, digits)}",
        f"p50 {mark}{number(quantiles.p50, digits)}",
        f"p95 {mark}{number(quantiles.p95, digits)}",
    ]
    if is_whole:
        total = float(numbers.total) if column.type == "DOUBLE" else numbers.total
        facts.append(f"sum {number(total)}")
    # A frequent value at one end of the range is often a code for "missing", such as -999.
    for value, count in list(sketch.top.items())[: not column.has_text]:
        is_at_an_end = Decimal(value) in (numbers.low, numbers.high)
        if is_at_an_end and sketch.distinct > 50 and count * 50 > numbers.count:
            facts.append(f"most often {value} ({'' if sketch.is_top_exact else '≈'}{count})")
    return facts


def _texts(kind: Kind, sketch: Sketch, texts: Texts, detail: int) -> list[str]:
    top = list(sketch.top.items())
    example = f"like {cell(clipped(top[0][0], 60 if detail == _FULL else 24))}"
    if kind == "category":
        most = 3 if detail == _BRIEF else _FEW_VALUES if sketch.distinct <= _FEW_VALUES else 5
        mark = "" if sketch.is_top_exact else "≈"
        counted = [
            cell(value, 40) + (f" ({mark}{count})" if detail == _FULL else "")
            for value, count in top[:most]
        ]
        return counted + ["…"] * (sketch.distinct > most)
    if kind != "text" or detail == _BRIEF:
        return [example]
    words = [word for word, count in texts.words.items() if count > 2][:5]
    lengths = f"{texts.shortest} to {texts.longest} characters"
    return [lengths, f"frequent words: {' '.join(words)}" if words else example]

"""Rows that a tool has printed, not as JSON: CSV, a Markdown table, or Python's `str`."""

import ast
import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from precontext.text.compaction.json_text import Number, parse_json, quoted

_LEAST_ROWS = 12
_SAMPLE_CHARS = 20_000
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_COLUMN_NAME = re.compile(r"[^\W\d][^:=\[\]{}]{0,59}|(?:19|20)\d\d")
_RULE = re.compile(r"[-:|+ ]+")
_PYTHON_START = re.compile(r"\[\(|[\[{]{1,3}'")
_PYTHON_TOKEN = re.compile(
    r"""(?P<string>'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")
    | Decimal\('(?P<decimal>[-0-9.]+)'\) | (?P<call>\b(?:datetime\.\w+|UUID)\([^()]*\))
    | True | False | None | \( | ,?\) | ['"].*""",
    re.VERBOSE | re.DOTALL,
)
_AS_JSON = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]", ",)": "]"}


def parse_printed(text: str) -> Any:
    """The same values as `parse_json` would give for them, or None."""
    text = text.removeprefix("\ufeff").strip("\r\n ")
    if _PYTHON_START.match(text):
        with suppress(SyntaxError, ValueError):
            return parse_json(_PYTHON_TOKEN.sub(_json_token, text))
        return None
    sample = text[:_SAMPLE_CHARS].splitlines()[:2]
    for delimiter in "\t|,;":
        if len(sample) == 2 and delimiter in sample[0]:
            with suppress(csv.Error):
                if rows := _table(text, delimiter):
                    return rows
    return None


def _json_token(match: re.Match[str]) -> str:
    token = match[0]
    if match["string"]:
        return quoted(ast.literal_eval(token) if "\\" in token else token[1:-1])
    if match["call"]:
        return quoted(token)
    return match["decimal"] or _AS_JSON.get(token, token)


def _table(text: str, delimiter: str) -> list[dict[str, Any]] | None:
    """Prose and logs have commas too, so it needs names, even rows and a column of numbers."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if delimiter == "|":
        bare = (line.strip() for line in lines)
        lines = (x.removeprefix("|").removesuffix("|") for x in bare if not _RULE.fullmatch(x))
    reader = filter(None, csv.reader(lines, delimiter=delimiter, strict=True))
    names = [name.strip() for name in next(reader, [])]
    if len(set(names)) < max(2, len(names)) or not all(map(_COLUMN_NAME.fullmatch, names)):
        return None
    cells: list[str] = []  # A list kept for each row would keep the garbage collector busy.
    for row in reader:
        if len(row) != len(names):
            return None
        cells += row
    if len(cells) < _LEAST_ROWS * len(names):
        return None
    columns = [_values(cells[start :: len(names)]) for start in range(len(names))]
    if not any(2 * list(map(type, each)).count(Number) > len(each) for each in columns):
        return None
    return [dict(zip(names, row, strict=False)) for row in zip(*columns, strict=True)]


def _values(cells: Sequence[str]) -> list[str | None]:
    known: dict[str, str | None] = {}
    for cell in set(cells):
        text = cell.strip()
        known[cell] = Number(text) if _NUMBER.fullmatch(text) else text or None
    return list(map(known.__getitem__, cells))

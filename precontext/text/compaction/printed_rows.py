"""Rows that a tool has printed, not as JSON: CSV, a Markdown table, or Python's `str`."""

import ast
import csv
import re
from collections.abc import Iterable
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
    lines: Iterable[str] = (match[0] for match in re.finditer(r".+\n?|\n", text))
    if delimiter == "|":
        bare = (line.strip() for line in lines)
        lines = (x.removeprefix("|").removesuffix("|") for x in bare if not _RULE.fullmatch(x))
    reader = filter(None, csv.reader(lines, delimiter=delimiter, strict=True))
    names = [name.strip() for name in next(reader, [])]
    if len(set(names)) < max(2, len(names)) or not all(map(_COLUMN_NAME.fullmatch, names)):
        return None
    rows = []
    for cells in reader:
        if len(cells) != len(names):
            return None
        rows.append(dict(zip(names, map(_value, cells), strict=True)))
    has_numbers = any(
        2 * sum(isinstance(row[name], Number) for row in rows[:100]) > len(rows[:100])
        for name in names
    )
    return rows if has_numbers and len(rows) >= _LEAST_ROWS else None


def _value(cell: str) -> str | None:
    cell = cell.strip()
    return Number(cell) if _NUMBER.fullmatch(cell) else cell or None

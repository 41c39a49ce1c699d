"""What a log line says of failure, in words that any tool uses."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from precontext.text.compaction.log_lines import LogLines

Scores = NDArray[np.float64]

# Lower case, with blanks for punctuation. What joins paths and names stays, so that `error.c` and
# `--fail-fast` are no words.
_WORDS = bytes(
    byte if chr(byte).isalnum() or byte > 127 or byte in b"/_-.'=\\" else 32
    for byte in bytes(range(256)).lower()
)
_TROUBLE = re.compile(
    rb" (?=[a-fikmnprstuw])(?:(err(?:ors?)?|fa(?:il(?:ed|ures?|ing|s)?|tal)|exception|panic(?:ked)?"
    rb"|traceback|abort(?:ed|ing)?|crit(?:ical)?|severe|emerg|se(?:gmentation|gfault)|killed"
    rb"|not ok|level=(?:error|fatal)|assert(?:ion)?)"
    rb"|(can(?:not|'t)|could(?: not|n't)|unable|no such|not found|un(?:defined|expected|known)"
    rb"|invalid|illegal|expected|missing|denied|refused|time(?:d out|out)|out of memory|no space"
    rb"|issues?|problems?|mismatch|does(?: not|n't)|broken|corrupt(?:ed)?)"
    rb"|(warn(?:ing)?|level=warn(?:ing)?)|(exit(?:ed)?|returned))(?=\.* )"
)
_WEIGHTS = (0.0, 0.6, 0.3, 0.05, 0.01)
_NAMED_ERRORS = [re.compile(name + rb"(?![\w./$(\"'])") for name in (rb"Error", rb"Exception")]
_NOT_ASCII = re.compile("错误|失败|异常|致命|崩溃|超时|无法|拒绝|✖|✗|✘|❌|●".encode())
# The heading of a numbered failure or of a diff, a source position, and a server's error.
_SHAPES = re.compile(rb"\n(?: *\d+\) |@@ |E   |[\w./-]+:\d+:)")
_SERVER_ERROR = re.compile(rb'" 5\d\d ')

_FRAME = re.compile(rb"\n[ \t]+(?:at \S|from \S+:\d|\.\.\. \d+ (?:more|common))")
_PYTHON_FRAME = re.compile(rb'\n[ \t]+File "')
_PYTHON_SOURCE = re.compile(rb'\n[ \t]+File "[^\n]*\n    ')
_ROUTINE = re.compile(rb"\n\[?(?:INFO|DEBUG|info\]|debug\])")

_STATED = re.compile(
    rb"ERROR|FAIL|FATAL|CRITICAL|SEVERE|(?:rror|xception|atal|ailure|anic)(?:\[\w+\])?[:\]]"
    rb"|Traceback|panicked|Caused(?: by)?:"
)
_GRAVE = re.compile(rb"FATAL|CRIT|EMERG|[fF]atal|panic|Caused by|[oO]ut ?[oO]f ?[mM]emory")
_HARMLESS = re.compile(
    rb"^\W*(?:ok|pass(?:ed)?|warn(?:ing)?|checking)\b|warning:|\xe2\x9c[\x93\x94]"
    rb"|\b(?:ok|passed)$|\b(?:0|no) (?:errors?|fail)|(?:failures|failed|errors)[:=] ?0\b"
)
_SOME_FAILED = re.compile(rb"\b[1-9]\d* (?:errors?|fail)|(?:failures|failed|errors)[:=] ?[1-9]")
_EXIT = re.compile(
    rb"(?:exit(?:ed)?(?: with)?(?: (?:exit |status )?(?:code|status|value))?"
    rb"|returned (?:status |error )?code|\*\*\* .{0,200} error)[ :=]{1,3}-?(\d+)"
)
_LOOKED_AT_CHARS = 400


@dataclass(frozen=True, slots=True)
class Signals:
    trouble: Scores
    """For each line, from 0 for nothing to above 1 for a stated fatal error."""
    frames: NDArray[np.bool_]
    """Which lines are frames of a stack trace."""
    innermost_last: NDArray[np.bool_]
    """Which of those are Python's, whose error comes after them."""
    routine: NDArray[np.bool_]
    """Which lines have a level below warning."""
    exits: dict[int, bool]
    """The lines that give an exit code, in order, and whether it is a failure."""

    @property
    def failures(self) -> list[int]:
        return [index for index, failed in self.exits.items() if failed]


def read_signals(log: LogLines) -> Signals:
    data = b"\n" + log.data + b"\n"
    hits = [
        (m.end() - 1, _WEIGHTS[m.lastindex or 0]) for m in _TROUBLE.finditer(data.translate(_WORDS))
    ]
    for pattern in [*_NAMED_ERRORS, _SHAPES, _SERVER_ERROR, *[_NOT_ASCII] * (not data.isascii())]:
        hits += [(match.end() - 1, _WEIGHTS[1]) for match in pattern.finditer(data)]
    trouble = np.zeros(len(log))
    exits = {}
    ends = np.cumsum(np.fromiter(map(len, log.lines), np.int64, len(log)) + 1)

    def lines_with(pattern: re.Pattern[bytes]) -> NDArray[np.bool_]:
        found = np.zeros(len(log), bool)
        found[np.searchsorted(ends, [match.end() - 1 for match in pattern.finditer(data)])] = True
        return found

    if hits:
        positions, weights = zip(*hits, strict=True)
        np.maximum.at(trouble, np.searchsorted(ends, positions), weights)
    for index in np.flatnonzero(trouble).tolist():
        line = log.lines[index]
        if len(line) > _LOOKED_AT_CHARS:
            line = line[: _LOOKED_AT_CHARS // 2] + b" " + line[-_LOOKED_AT_CHARS // 2 :]
        lowered = line.lower()
        if code := _EXIT.search(lowered):
            exits[index] = bool(code[1].strip(b"0"))
            trouble[index] = max(trouble[index], _WEIGHTS[1]) * exits[index]
        if trouble[index] < _WEIGHTS[2]:
            continue
        if _HARMLESS.search(lowered) and not _SOME_FAILED.search(lowered):
            trouble[index] *= 0.15
        elif trouble[index] == _WEIGHTS[1]:
            trouble[index] += 0.4 * bool(_STATED.search(line)) + 0.2 * bool(_GRAVE.search(line))
    python = lines_with(_PYTHON_FRAME)
    if python.any():
        python |= lines_with(_PYTHON_SOURCE)
    return Signals(trouble, lines_with(_FRAME) | python, python, lines_with(_ROUTINE), exits)

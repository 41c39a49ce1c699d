"""Every public method through the library, HTTP, the bus and the command line.

Each is timed at a usual size and at ten times that, in English and in Chinese. A write has two
figures: its call, and the time until `wait` returns. A command is a new process, timed once.
"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from benchmarks import harness
from benchmarks.data import print_table
from benchmarks.http import serving
from benchmarks.wide import interfaces
from benchmarks.wide.cases import LEFT_OUT, READS, WRITES, Case, forgotten
from benchmarks.wide.material import SOURCES, Material
from precontext import JobFailed, Precontext

GAPS_SHOWN = 4
# What sets a cell apart from the one that it is compared with, and the ratio that is expected.
GAPS = {
    "HTTP over the library": ("interface", "HTTP", 1),
    "The bus over the library": ("interface", "Bus", 1),
    "A command over the library": ("interface", "CLI", 1),
    "Beyond linear": ("growth", 10, 10),
    "Chinese over English": ("language", "Chinese", 1),
}


class Cell(NamedTuple):
    interface: str = "Library"
    language: str = "English"
    growth: int = 1

    def __str__(self) -> str:
        parts = (self.interface, self.language, f"{self.growth}x")
        return ", ".join(part for part in parts if part not in ("English", "1x"))


Figures = dict[tuple[str, Cell], list[float]]
"""By a case's label: the milliseconds of its call and, for a write, until it is done."""


def time_once(case: Case, interface, m: Material, id: str) -> list[float] | None:
    name = case.namespace(m)
    known = {each.namespace: each for each in (m.pc, m.small)}
    pc = known.get(name) or Precontext(name, home=m.pc.settings.home)
    arguments = case.arguments(m, id)
    call = interface(case, m, pc, arguments)
    if call is None and case in WRITES and not case.is_slow:  # Later cases need its result.
        interfaces.library(case, m, pc, arguments)()
    started = time.perf_counter()
    if call:
        call()
    ends = [time.perf_counter()]
    if case in WRITES:
        with suppress(*[JobFailed] * case.fails):
            pc.wait()
        ends.append(time.perf_counter())
    return call and [(end - started) * 1000 for end in ends]


def measure(m: Material, name: str, interface, rounds: int, only: list[str]) -> dict[str, list]:
    """Medians. Reads are cheap, so they get five times the rounds."""
    times = defaultdict(list)
    for cases, repeats in (READS, 5 * rounds), (WRITES, rounds):
        for round in range(1 if name == "CLI" else repeats):
            id = uuid4().hex
            for case in cases:
                is_due = not (case.is_slow and round) and (not only or case.method in only)
                if is_due and (figures := time_once(case, interface, m, id)):
                    times[case.label].append(figures)
    return {
        label: [statistics.median(column) for column in zip(*each, strict=True)]
        for label, each in times.items()
    }


def print_times(figures: Figures, cells: list[Cell]) -> None:
    def shown(label: str, cell: Cell) -> str:
        return " / ".join(map(_ms, figures.get((label, cell), [])))

    labels = dict.fromkeys(label for label, _ in figures)
    print_table(
        ["ms: call / done", *map(str, cells)],
        [[label, *(shown(label, cell) for cell in cells)] for label in labels],
    )


def print_gaps(figures: Figures) -> None:
    """By the milliseconds above what is expected, each method at its worst."""
    rows = []
    for kind, (field, value, factor) in GAPS.items():
        gaps = []
        for (label, cell), own in figures.items():
            base = figures.get((label, cell._replace(**{field: getattr(Cell(), field)})))
            if getattr(cell, field) == value and base and own[-1] > factor * base[-1]:
                gaps.append((own[-1] - factor * base[-1], label, cell, own[-1], base[-1]))
        worst = {gap[1]: gap for gap in sorted(gaps)}
        for _, label, cell, own, base in sorted(worst.values(), reverse=True)[:GAPS_SHOWN]:
            rows.append([kind, label, cell, _ms(own), _ms(base), f"{own / base:,.1f}"])
        if not gaps:
            rows.append([kind, "none", "", "", "", ""])
    print_table(["Gap", "Method", "Where", "ms", "Against, ms", "Ratio"], rows)


def _ms(value: float) -> str:
    return f"{value:,.{(value < 20) + (value < 1)}f}"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--scale", type=int, default=1, help="multiplies both sizes")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--languages", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--methods", nargs="+", default=[], help="by default all")
    parser.add_argument("--all", action="store_true", help="print every figure")
    args = parser.parse_args()
    if missing := forgotten():
        sys.exit(f"Time these, or give a reason in LEFT_OUT: {', '.join(sorted(missing))}.")

    figures: Figures = {}
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, which a checkout may lack.
        os.environ["PYTHONDONTWRITEBYTECODE"] = ""
        os.environ.setdefault("PYTHONPYCACHEPREFIX", folder)
        with harness.running_stack(args.home) as settings, serving(settings) as port:
            ways = {
                "Library": interfaces.library,
                "HTTP": partial(interfaces.over_http, port),
                "Bus": interfaces.bus,
                "CLI": interfaces.command_line,
            }
            for language, growth in product(args.languages, (1, 10)):
                own = Path(tempfile.mkdtemp(dir=folder))
                m = Material(args.data, language, args.scale * growth, settings, own)
                m.load()
                for name, interface in ways.items():
                    medians = measure(m, name, interface, args.rounds, args.methods)
                    cell = Cell(name, language, growth)
                    figures |= {(label, cell): each for label, each in medians.items()}
    cells = dict.fromkeys(cell for _, cell in figures)
    usual = [cell for cell in cells if cell.interface == "Library" or cell[1:] == Cell()[1:]]
    print_times(figures, list(cells) if args.all else usual)
    print_gaps(figures)
    for method, reason in LEFT_OUT.items():
        print(f"`{method}` is left out: {reason}.")


if __name__ == "__main__":
    main()

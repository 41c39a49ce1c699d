"""Runs a seeded mix of operations on a stack of its own, under faults, and checks the result."""

import argparse
import statistics
import sys
import time

from benchmarks.data import print_table
from benchmarks.faults.running import run
from benchmarks.harness import running_stack

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--operations", type=int, default=20_000)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--namespaces", type=int, default=4, choices=range(1, 13))
parser.add_argument("--rate", type=float, default=45, help="operations a second, at most")
parser.add_argument("--seed", type=int, default=0)
options = vars(parser.parse_args())

with running_stack(None, workers=2) as settings:
    started = time.monotonic()
    report = run(settings, **options)
    minutes = (time.monotonic() - started) / 60

print_table(
    ["Fault", "Times", "Median recovery, s", "Longest recovery, s"],
    [
        [name, len(seconds), f"{statistics.median(seconds):.1f}", f"{max(seconds):.1f}"]
        for name, seconds in sorted(report.recovery_seconds.items())
    ],
)
print_table(
    [f"In {minutes:.1f} minutes", "Count"],
    [*sorted(report.counts.items()), ("differences from the model", len(report.problems))],
)
sys.exit("\n".join(report.problems[:40]) or None)

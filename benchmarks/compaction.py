"""How much of what explains a failed build `compact` keeps, beside the log's plain tail.

    python -m benchmarks.compaction DATA/logs

The folder holds NAME.jsonl.gz files of {text, error_lines}, where error_lines are inclusive ranges
counted from 1 over text.split("\\n").

The metric: terminal escape codes (colours, erasing, modes) and surrounding blanks are taken off
each marked line, and lines that are then empty are ignored. A line is kept if what remains stands
whole, as one unbroken string, in the output. So a clipped line is lost, and a text that is marked
twice counts twice though it is shown once. A log's score is the share of its marked lines that are
kept, and a set's is the mean over its logs. No query is given.

The tail is as many of the log's last whole lines as fit the same budget, without escape codes.
Logs are numbered from 0 in file order. The rules were tuned on the even ones only. Speed is the
UTF-8 size of all the logs over the time of the best of three passes, on one thread.
"""

import argparse
import gzip
import json
import re
import statistics
import time
from pathlib import Path
from typing import Any

from precontext.text.compaction import compact
from precontext.text.tokens import tokenizer_named

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|[=>])")
PASSES = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--max-tokens", type=int, default=800)
    arguments = parser.parse_args()
    print("| Set | Logs | Part | compact | Tail | Mean tokens | MB/s |")
    print("|---|---|---|---|---|---|---|")
    for path in sorted(arguments.data.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            logs = [json.loads(line) for line in lines]
        report(path.name.partition(".")[0], logs, arguments.max_tokens)


def report(name: str, logs: list[dict[str, Any]], max_tokens: int) -> None:
    seconds = []
    for _ in range(PASSES):
        started = time.perf_counter()
        outputs = [compact(log["text"], max_tokens) for log in logs]
        seconds.append(time.perf_counter() - started)
    speed = sum(len(log["text"].encode()) for log in logs) / min(seconds) / 1e6
    ours = [share_kept(log, output) for log, output in zip(logs, outputs, strict=True)]
    tails = [share_kept(log, tail(log["text"], max_tokens)) for log in logs]
    tokens = [tokenizer_named().count(output) for output in outputs]
    parts = {"even (tuned on)": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}
    for label, part in parts.items():
        print(
            f"| {name} | {len(logs[part])} | {label} | {statistics.mean(ours[part]):.3f} "
            f"| {statistics.mean(tails[part]):.3f} | {statistics.mean(tokens[part]):.0f} "
            f"| {f'{speed:.1f}' if label == 'all' else ''} |"
        )


def share_kept(log: dict[str, Any], output: str) -> float:
    lines = log["text"].split("\n")
    numbers = {number for first, last in log["error_lines"] for number in range(first, last + 1)}
    marked = [text for number in numbers if (text := ESCAPE.sub("", lines[number - 1]).strip())]
    shown = ESCAPE.sub("", output)
    return sum(text in shown for text in marked) / len(marked)


def tail(text: str, max_tokens: int) -> str:
    kept = ""
    for line in reversed(text.split("\n")):
        longer = f"{ESCAPE.sub('', line).rstrip()}\n{kept}"
        if tokenizer_named().count(longer) > max_tokens:
            break
        kept = longer
    return kept


if __name__ == "__main__":
    main()

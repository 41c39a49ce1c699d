"""How much of a series' shape a chart keeps.

DATA_FOLDER/series has `timestamp,value` files, and their anomaly windows in `windows.json`.
"""

import csv
import json
from uuid import uuid4

import numpy as np
from tsdownsample import LTTBDownsampler

from benchmarks import harness
from precontext import Precontext
from precontext.text.tokens import tokenizer_named

KEPT_WITHIN = 0.05
CHARTS = [
    ("largest_error", 1_800),
    ("largest_error", 1_200),
    ("largest_error", 600),
    ("lttb", 1_800),
]


def seconds(times):
    return np.array(times, dtype="datetime64[s]").astype(np.int64)


def read_series(path):
    with path.open(newline="") as file:
        rows = sorted(list(csv.reader(file))[1:], key=lambda row: row[0])
    return seconds([time for time, _ in rows]), np.array([float(value) for _, value in rows])


def judge(times, values, kept_times, kept_values, windows):
    """The curve's mean error as a share of the range, and whether each window kept its extremes."""
    span = np.ptp(values) or 1
    curve = np.interp(times, kept_times, kept_values)
    kept = []
    for start, end in map(seconds, windows):
        inside = (times >= start) & (times <= end)
        shown = curve[inside]
        misses = shown.max() - values[inside].max(), shown.min() - values[inside].min()
        kept.append(max(map(abs, misses)) <= KEPT_WITHIN * span)
    return np.abs(curve - values).mean() / span, kept


def lttb_as_json(times, values):
    picked = LTTBDownsampler().downsample(times, values, n_out=480)
    pairs = [[int(times[at]), round(float(values[at]), 2)] for at in picked]
    return json.dumps(pairs, separators=(",", ":")), times[picked], values[picked]


def main(folder, settings):
    windows = json.loads((folder / "series" / "windows.json").read_text())
    count = tokenizer_named().count
    results = {}
    with Precontext(f"benchmark-{uuid4().hex}", home=settings.home) as pc:
        for name in windows:
            path = folder / "series" / name
            times, values = read_series(path)
            pc.add_dataset("series", path).wait()
            drawn = {"480 LTTB points as JSON pairs": lttb_as_json(times, values)}
            for method, tokens in CHARTS:
                chart = pc.chart("series", tokens, method=method)
                kept_times, kept_values = zip(*chart.points["value"], strict=True)
                label = f"`{method}`, {tokens:,} tokens"
                drawn[label] = chart.text, seconds(kept_times), np.array(kept_values)
            for label, (text, *points) in drawn.items():
                error, kept = judge(times, values, *points, windows[name])
                results.setdefault(label, []).append((count(text), len(points[0]), error, kept))
        pc.delete_dataset("series")
    print("| Chart | Mean tokens | Mean points | Mean error / range | Windows with both extremes |")
    print("|---|---|---|---|---|")
    for label, found in results.items():
        tokens, points, errors, kept = zip(*found, strict=True)
        kept = [each for of_series in kept for each in of_series]
        print(
            f"| {label} | {np.mean(tokens):,.0f} | {np.mean(points):.0f} | {np.mean(errors):.4f} "
            f"| {sum(kept)} of {len(kept)} ({np.mean(kept):.0%}) |"
        )


if __name__ == "__main__":
    arguments = harness.parser(__doc__).parse_args()
    with harness.running_stack(arguments.home) as running:
        main(arguments.data, running)

"""The speed benchmark's figures, as tables and as a plot."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.data import print_table

OURS = "precontext"

_TITLES = {"scifact": "SciFact (en)", "stard": "STARD (zh)", "locomo": "LoCoMo (chat)"}
_REQUEST_RATIO, _DOCUMENTS_RATIO, _MESSAGES_RATIO = 3, 2, 3
_ABOVE_FLOOR_MS = 2.5
_SUMMARIES_SHARE = 0.25
_NDCG_LOSS = 0.005
_COLUMNS = {
    "p50_ms": ("Request p50, ms", ".1f"),
    "p95_ms": ("p95, ms", ".1f"),
    "floor_ms": ("Floor, ms", ".1f"),
    "prompt_tokens": ("Prompt tokens", ",d"),
    "quality": ("nDCG@10, or evidence", ".3f"),
    "per_second": ("Documents or messages/s", ".1f"),
}


def print_tables(figures: dict) -> None:
    sets = {_TITLES.get(name, name): each for name, each in figures["sets"].items()}
    print_table(
        ["Set", "System", *(title for title, _ in _COLUMNS.values())],
        [
            [name, who, *(format(own[key], style) for key, (_, style) in _COLUMNS.items())]
            for name, result in sets.items()
            for who, own in result["systems"].items()
        ],
    )
    print_table(
        ["Set", "Measure", "Result", "Target", "Met"],
        [
            [name, *row, "yes" if is_met else "no"]
            for name, result in sets.items()
            for *row, is_met in targets(result)
        ],
    )
    print_table(
        ["Write", "p50, ms", "p95, ms"],
        [[name, *times] for name, times in figures["write_ms"].items()],
    )
    print_table(
        ["Set", "Requests", "Records timed", "Peers' dtype", "Batch size"],
        [
            [name, each["requests"], each["timed_records"], *(each["peers_tuning"] or "--")]
            for name, each in sets.items()
        ],
    )
    if scans := figures["index_scans"]:
        print_table(
            ["Peer's table", "HNSW scans", "GIN scans"],
            [[table, each.get("hnsw", 0), each.get("gin", 0)] for table, each in scans.items()],
        )


def targets(result: dict) -> Iterator[tuple[str, str, str, bool]]:
    """Each measure, its figure, its target, and whether that is met."""
    ours = result["systems"][OURS]
    if peers := {name: each for name, each in result["systems"].items() if name != OURS}:
        written = "Messages" if result["is_conversation"] else "Documents"
        ingestion = _MESSAGES_RATIO if result["is_conversation"] else _DOCUMENTS_RATIO
        leads = [
            ("Request p50", _REQUEST_RATIO, lambda peer: peer["p50_ms"] / ours["p50_ms"]),
            ("Request p95", _REQUEST_RATIO, lambda peer: peer["p95_ms"] / ours["p95_ms"]),
            (f"{written}/s", ingestion, lambda peer: ours["per_second"] / peer["per_second"]),
        ]
        for measure, target, lead_over in leads:
            lead, fastest = min((lead_over(peer), name) for name, peer in peers.items())
            yield f"{measure}, against {fastest}", f"{lead:.2f}x", f"{target}x", lead >= target
    above = ours["p50_ms"] - ours["floor_ms"]
    yield "Above the floor", f"{above:.2f} ms", f"{_ABOVE_FLOOR_MS} ms", above <= _ABOVE_FLOOR_MS
    if not result["is_conversation"]:
        share, exact = ours["afterwards_share"], result["unquantised_quality"]
        yield "Summaries add", f"{share:.0%}", f"{_SUMMARIES_SHARE:.0%}", share <= _SUMMARIES_SHARE
        gain = ours["quality"] - exact
        measure = f"nDCG@10, against {exact:.3f} unquantised"
        yield measure, f"{gain:+.4f}", f"-{_NDCG_LOSS}", gain >= -_NDCG_LOSS


def plot(figures: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    sets = figures["sets"]
    figure = Figure(figsize=(3.7 * len(sets), 5.4), layout="constrained")
    panels = figure.subplots(2, len(sets), sharey=True, squeeze=False)
    for (name, result), requests, writes in zip(sets.items(), *panels, strict=True):
        systems = result["systems"]
        names = list(systems)
        p50, p95, floor, per_second = (
            [each[key] for each in systems.values()]
            for key in ("p50_ms", "p95_ms", "floor_ms", "per_second")
        )
        colours = ["#2563eb" if each == OURS else "#9ca3af" for each in names]
        tails = requests.barh(names, p95, color=colours, alpha=0.35)
        requests.barh(names, p50, color=colours)
        requests.scatter(floor, names, marker="|", s=230, color="black")
        pairs = zip(p50, p95, strict=True)
        requests.bar_label(tails, [f"{a:.1f} / {b:.1f}" for a, b in pairs], padding=4)
        requests.set_title(_TITLES.get(name, name), fontweight="bold")
        requests.set_xlabel("Request, ms: p50 / p95 (less is better)")
        writes.bar_label(writes.barh(names, per_second, color=colours), fmt="%.1f", padding=4)
        written = "Messages" if result["is_conversation"] else "Documents"
        writes.set_xlabel(f"{written} a second (more is better)")
        for panel in (requests, writes):
            panel.margins(x=0.4)
            panel.spines[["top", "right"]].set_visible(False)
    panels[0, 0].invert_yaxis()
    note = "The black mark is the floor: the system's bare model call and one database round trip."
    figure.supxlabel(note, fontsize="medium", color="#4b5563")
    figure.savefig(path, dpi=130)

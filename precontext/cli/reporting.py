"""`precontext report`: the dashboard's figures, straight from the stack."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from precontext.cli import options
from precontext.schemas.errors import InvalidInput, Unavailable

if TYPE_CHECKING:
    from precontext.client import Precontext
    from precontext.schemas.usage import ModelUsage, Percentiles

commands = typer.Typer()

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPREAD = "p50 / p95 / p99"
_UNKNOWN = "-"


@commands.command()
def report(
    since: Annotated[
        str, typer.Option(help="Such as 30m, 24h, 7d, 2026-05-01 or all. Times default to UTC.")
    ] = "24h",
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Show tokens, compression, times, cache hits, success, cost and queue lag."""
    from precontext.client import Precontext

    start = parse_since(since)
    figures = _gather(Precontext(namespace), start)
    (options.print_json if as_json else _show)(figures)


def parse_since(given: str) -> datetime | None:
    if given == "all":
        return None
    try:
        if length := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", given):
            return datetime.now(UTC) - timedelta(**{_UNITS[length[2]]: float(length[1])})
        time = datetime.fromisoformat(given)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"--since takes 30m, 24h, 7d, an ISO date or time, or all, and not {given!r}."
        ) from None


def _gather(pc: "Precontext", since: datetime | None) -> dict[str, Any]:
    from precontext.storage import reports
    from precontext.workers.backlogs import backlogs

    name = pc.namespace
    queues, jobs = pc._database.read(
        lambda db: (reports.queues(db, name), reports.job_times(db, name, since))
    )
    try:
        bus = backlogs(pc.settings.find_redis(), [name])[name]
    except Unavailable:
        bus = None
    return {
        "namespace": name,
        "since": since,
        "models": {
            model: {field: getattr(usage, field) for field in usage.__slots__}
            | {"compression_ratio": _compression(usage)}
            for model, usage in pc.usage(since).items()
        },
        "jobs": jobs,
        "queues": {lane: queues.get((name, lane), reports.Queue()) for lane in reports.LANES},
        "bus": bus,
    }


def _compression(usage: "ModelUsage") -> float | None:
    return usage.uncompressed_tokens / usage.counted_tokens if usage.counted_tokens else None


def _show(figures: dict[str, Any]) -> None:
    from precontext.cli.display import console

    period = f"since {figures['since']:%Y-%m-%d %H:%M} UTC" if figures["since"] else "at all times"
    console.print(f"The namespace {figures['namespace']!r}, {period}")
    for model, usage in figures["models"].items():
        _table([model, ""], list(_model_rows(usage).items()))
    if not figures["models"]:
        console.print("\nNo requests are recorded. Call `record_usage` after each reply.")
    if jobs := figures["jobs"]:
        times = [(kind, f"{job.done:,}", _spread(job.seconds)) for kind, job in jobs.items()]
        _table(["Job", "Done", f"Until done, ms ({_SPREAD})"], times)
    queues = [
        (lane, f"{now.queued:,}", f"{now.running:,}", f"{now.failed:,}", f"{now.lag_seconds:,.1f}")
        for lane, now in figures["queues"].items()
    ]
    if bus := figures["bus"]:
        waiting, refused = f"{bus.events:,}", f"{bus.dead_letters:,}"
        queues.append(("bus", waiting, _UNKNOWN, refused, f"{bus.lag_seconds:,.1f}"))
    _table(["Queue, now", "Queued", "Running", "Failed", "Lag, s"], queues)
    if not bus:
        console.print("Redis can't be reached, so the bus is left out.", style="yellow")


def _model_rows(usage: dict[str, Any]) -> dict[str, str]:
    def shown(name: str, form: str = "{:,}") -> str:
        return _UNKNOWN if usage[name] is None else form.format(usage[name])

    unpriced = shown("unpriced_requests", " (and {:,} without a price)")
    return {
        "Requests": shown("requests"),
        "Success": shown("success_rate", "{:.1%}"),
        "Cost, USD": shown("cost_usd", "{:,.4f}") + unpriced * bool(usage["unpriced_requests"]),
        "Tokens in / out": f"{shown('input_tokens')} / {shown('output_tokens')}",
        "Cache hit rate": shown("cache_hit_rate", "{:.1%}"),
        "Compression ratio": shown("compression_ratio", "{:.2f}"),
        **{f"Tokens in {slot}": f"{n:,}" for slot, n in usage["tokens_by_slot"].items()},
        f"Assembly, ms ({_SPREAD})": _spread(usage["assembly_seconds"]),
        f"First token, ms ({_SPREAD})": _spread(usage["time_to_first_token_seconds"]),
        f"End to end, ms ({_SPREAD})": _spread(usage["latency_seconds"]),
    }


def _spread(seconds: "Percentiles | None") -> str:
    if seconds is None:
        return _UNKNOWN
    return " / ".join(f"{each * 1000:,.1f}" for each in (seconds.p50, seconds.p95, seconds.p99))


def _table(headings: list[str], rows: list[Any]) -> None:
    from rich.table import Table

    from precontext.cli.display import console, plain

    table = Table(box=None, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(plain(heading), justify="right" if position else "left")
    for row in rows:
        table.add_row(*row)
    console.line()
    console.print(table)

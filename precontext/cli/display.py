"""Results on a terminal. Stored text is never read as markup or as control codes."""

import re

from rich.console import Console
from rich.table import Table
from rich.text import Text

from precontext.schemas.messages import text_with_calls
from precontext.schemas.results import Context, Hit
from precontext.storage.job_records import JobRecord
from precontext.text.markup import one_line, source_label

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PREVIEW_CHARS = 300

console = Console(markup=False, highlight=False, emoji=False)
error_console = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style)


def show_hits(hits: list[Hit]) -> None:
    if not hits:
        console.print("Nothing found. Add documents with `precontext add FILE_OR_FOLDER`.")
    for position, hit in enumerate(hits, 1):
        name = hit.document_id or f"{hit.conversation}/{hit.message_id}"
        details = f"  {source_label(hit.title, hit.heading)}  ({hit.score:.3f})"
        console.print(plain(f"{position}. {name}", "bold") + plain(details, "dim"), soft_wrap=True)
        text = one_line(hit.text)
        console.print(plain(text[:_PREVIEW_CHARS] + "…" * (len(text) > _PREVIEW_CHARS) + "\n"))


def show_jobs(jobs: list[JobRecord]) -> None:
    if not jobs:
        console.print("No jobs.")
    for job in jobs:
        time = f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S}"
        line = f"{job.id:>8}  {job.status:<8} {time}  {job.kind}  {one_line(job.subject)}"
        console.print(plain(line.rstrip()), soft_wrap=True)
        if job.error:
            console.print(plain(f"{'':10}{one_line(job.error)}", "red"), soft_wrap=True)


def show_prompt(context: Context) -> None:
    for message in context.messages:
        console.print(plain(message["role"], "bold cyan"))
        console.print(plain(text_with_calls(message) + "\n"), soft_wrap=True)


def show_slots(context: Context) -> None:
    table = Table("Slot", box=None, header_style="bold")
    for name in ("Used", "Allowed", "Pieces"):
        table.add_column(name, justify="right")
    table.add_column("Compression")
    for name, slot in context.slots.items():
        pieces = sum(source.slot == name for source in context.sources)
        counts = f"{slot.used:,}", f"{slot.allowed:,}", str(pieces or "")
        table.add_row(name, *counts, ", ".join(slot.compression))
    table.add_row("total", f"{context.tokens:,}", f"{context.budget:,}", style="bold")
    console.print(table)
    if context.lag:
        console.print(f"Not yet processed: {context.lag}", style="yellow")

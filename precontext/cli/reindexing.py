"""The command `reindex`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from precontext.cli import options
from precontext.schemas.errors import InvalidInput, WaitTimeout

if TYPE_CHECKING:
    from precontext.client import Precontext
    from precontext.job import Job
    from precontext.schemas.indexes import IndexStatus

commands = typer.Typer()

_REFRESH_SECONDS = 1


@commands.command()
def reindex(
    embedder: Annotated[str | None, typer.Option(help="As in PRECONTEXT_EMBEDDER.")] = None,
    chunk_tokens: Annotated[int | None, typer.Option(help="A chunk's largest size.")] = None,
    chunk_overlap_tokens: Annotated[int | None, typer.Option(help="At most half of that.")] = None,
    wait: Annotated[bool, typer.Option(help="Show progress until the switch.")] = True,
    status: Annotated[bool, typer.Option("--status", help="Only say how it stands.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Keep the old index.")] = False,
    as_json: options.AsJson = False,
    namespace: options.Namespace = None,
) -> None:
    """Change the embedder or chunking, while reads go on. Run again, it resumes."""
    from precontext.client import Precontext

    if status + cancel + ((embedder, chunk_tokens, chunk_overlap_tokens) != (None,) * 3) > 1:
        raise InvalidInput("--status and --cancel each go alone, without new settings.")
    pc = Precontext(namespace)
    if cancel:
        pc.cancel_reindex()
    elif not status:
        job = pc.reindex(
            embedder=embedder, chunk_tokens=chunk_tokens, chunk_overlap_tokens=chunk_overlap_tokens
        )
        if wait and job.ids:
            _follow(pc, job)
    if as_json:
        options.print_json(pc.index_status())
    else:
        _show(pc.index_status())


def _follow(pc: "Precontext", job: "Job") -> None:
    from rich.progress import MofNCompleteColumn, Progress

    from precontext.cli.display import error_console

    error_console.print("Reindexing. It goes on if you leave; `--cancel` ends it.")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=error_console, transient=True) as progress:
        task = progress.add_task("Documents, messages and memories", total=None)
        while job.status in ("queued", "running"):
            if (under_way := pc.index_status().reindexing) and under_way.sources is not None:
                done = max(under_way.sources - under_way.sources_left, 0)
                progress.update(task, total=under_way.sources, completed=done)
            with suppress(WaitTimeout):
                job.wait(_REFRESH_SECONDS)
    job.wait()


def _show(status: "IndexStatus") -> None:
    from precontext.cli.display import console, plain

    lines = [f"Reads use {status.settings}." if status.settings else "Nothing is indexed yet."]
    if under_way := status.reindexing:
        lines.append(f"Reindexing with {under_way.settings}: {under_way.status}.")
        if under_way.sources is not None:
            lines.append(f"Documents, messages and memories left: {under_way.sources_left:,}.")
        if under_way.status == "failed":
            lines.append(f"{under_way.error or ''} `precontext reindex` resumes it.".lstrip())
    console.print(plain("\n".join(lines)), soft_wrap=True)

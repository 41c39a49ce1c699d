"""The command `jobs`."""

from enum import StrEnum
from typing import Annotated

import typer

from precontext.cli import options
from precontext.schemas.errors import InvalidInput

commands = typer.Typer()
_jobs = typer.Typer(no_args_is_help=True)
commands.add_typer(_jobs, name="jobs", help="List a namespace's jobs, and retry failed ones.")


class _Status(StrEnum):
    queued = "queued"
    running = "running"
    done = "done"
    failed = "failed"


@_jobs.command("list")
def list_jobs(
    status: _Status | None = None,
    limit: Annotated[int, typer.Option(help="How many, up to 1,000.")] = 50,
    before: Annotated[int | None, typer.Option(help="Only those older than this job.")] = None,
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the newest jobs, with the causes of their failures."""
    from precontext.cli import display
    from precontext.client import Precontext

    found = Precontext(namespace).list_jobs(status.value if status else None, limit, before)
    if as_json:
        options.print_json(found)
        return
    display.show_jobs(found)
    if len(found) == limit:
        typer.echo(f"For older ones, add --before {found[-1].id}.")


@_jobs.command()
def retry(
    id: Annotated[int | None, typer.Argument(help="A failed job's id.")] = None,
    every: Annotated[bool, typer.Option("--all", help="All of the namespace's.")] = False,
    namespace: options.Namespace = None,
) -> None:
    """Queue failed jobs again. Exits with 1 if one can't be."""
    from precontext.cli.display import error_console, plain
    from precontext.client import Precontext

    if every == (id is not None):
        raise InvalidInput("Give a job's id, or --all. `precontext jobs list` shows the ids.")
    pc = Precontext(namespace)
    if id is not None:
        typer.echo(f"Job {pc.retry_job(id).id} is queued again.")
        return
    retried = pc.retry_failed_jobs()
    typer.echo(f"Queued again: {len(retried.ids):,}.")
    for reason in retried.refused.values():
        error_console.print(plain(reason), soft_wrap=True)
    if retried.refused:
        raise typer.Exit(1)

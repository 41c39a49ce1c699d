"""The commands that run servers and workers."""

import dataclasses
import json
import logging
import re
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from precontext.local.stack import StackStatus
    from precontext.settings import Settings

commands = typer.Typer()

NOT_RUNNING = 3  # the exit status that init scripts and systemctl use


@commands.command()
def up(
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Run in the background.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Worker processes.")] = None,
) -> None:
    """Start PostgreSQL, Valkey and the workers, with their data under PRECONTEXT_HOME."""
    from precontext.local import programs, stack
    from precontext.settings import load_settings

    programs.check_platform()
    settings = load_settings(workers=workers)
    show_progress()
    if stack.status(settings).supervisor_pid:
        _print_status(stack.start(settings))
        typer.echo("It was already up. New settings apply after `precontext down`.")
        return
    prepare_model(settings)
    if detach:
        _print_status(stack.start(settings))
        return

    def announce(started: "StackStatus") -> None:
        _print_status(started)
        typer.echo("Press Ctrl-C to stop.")

    stack.run(settings, on_ready=announce)


@commands.command()
def down() -> None:
    """Stop the embedded stack. Its data is kept."""
    from precontext.local import stack
    from precontext.settings import load_settings

    settings = load_settings()
    stack.stop(settings)
    typer.echo(f"The stack in {settings.home} is stopped.")


@commands.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with passwords.")] = False,
) -> None:
    """Show the servers, workers and jobs. Exits with 3 unless the stack is running."""
    from precontext.local import stack
    from precontext.settings import load_settings

    current = stack.status(load_settings())
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(current), indent=2))
    else:
        _print_status(current)
    if not current.running:
        raise typer.Exit(NOT_RUNNING)


@commands.command()
def migrate() -> None:
    """Create or upgrade the tables in PRECONTEXT_DATABASE_URL."""
    from precontext.settings import load_settings
    from precontext.storage import schema

    schema.migrate(load_settings().find_database())
    typer.echo("The database is up to date.")


@commands.command()
def worker(
    concurrency: Annotated[int | None, typer.Option(min=1, help="Worker processes.")] = None,
) -> None:
    """Run workers for PRECONTEXT_DATABASE_URL and PRECONTEXT_REDIS_URL, or the embedded stack."""
    from precontext.local import stack, workers
    from precontext.schemas.errors import Unavailable
    from precontext.settings import load_settings
    from precontext.workers.supervisor import supervise

    settings = load_settings(workers=concurrency)
    # A wrong address would otherwise show only as workers that restart for ever.
    if problems := stack.status(settings).problems:
        raise Unavailable(
            "\n".join(problems) + "\nWorkers need the embedded stack, or PRECONTEXT_DATABASE_URL "
            "and PRECONTEXT_REDIS_URL set to running servers."
        )
    show_progress()
    prepare_model(settings)
    supervise(workers.children(settings))


def show_progress() -> None:
    logger = logging.getLogger("precontext")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False


def prepare_model(settings: "Settings") -> None:
    """Done here once, so that a bad model is an error on the terminal and not in workers' logs."""
    from precontext.inference.loading import prepare_models

    prepare_models(settings)


def _hide_password(url: str) -> str:
    url = re.sub(r"(://[^:/]*:).*@", r"\1***@", url)
    return re.sub(r"(password\s*=\s*)('[^']*'|[^&\s]*)", r"\1***", url)


def _print_status(current: "StackStatus") -> None:
    def server(url: str | None, pid: int | None) -> str | None:
        return url and _hide_password(url) + (f" (pid {pid})" if pid else "")

    rows = {"Status": "running" if current.running else "not running", "Home": current.home}
    optional = {
        "PostgreSQL": server(current.database_url, current.postgres_pid),
        "Redis": server(current.redis_url, current.valkey_pid),
    }
    rows |= {label: value for label, value in optional.items() if value}
    if current.supervisor_pid or current.worker_pids:
        pids = ", ".join(map(str, current.worker_pids))
        none = f"none alive; see the logs in {current.home}/stack/logs"
        rows["Workers"] = f"{len(current.worker_pids)} (pid {pids})" if pids else none
    if current.jobs is not None:
        counts = [f"{count} {name}" for name, count in current.jobs.items() if count]
        rows["Jobs"] = ", ".join(counts) or "none"
    if parts := current.model_summaries:
        rows["Summaries"] = ", ".join(f"{count} {outcome}" for outcome, count in parts.items())
    for label, value in rows.items():
        typer.echo(f"{label:<12}{value}")
    for problem in current.problems:
        typer.echo(problem)

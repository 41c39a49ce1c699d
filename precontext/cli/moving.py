"""The commands that copy a namespace or the whole database to a file, and back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from precontext.cli import options

commands = typer.Typer()


@commands.command()
def export(file: Path, namespace: options.Namespace = None) -> None:
    """Write a namespace's sources to a file that any later release can import."""
    from precontext.client import Precontext

    _print_counts("Exported", Precontext(namespace).export_namespace(file))


@commands.command("import")
def import_(
    file: Path,
    wait: Annotated[bool, typer.Option(help="Wait until it is all searchable.")] = True,
    namespace: options.Namespace = None,
) -> None:
    """Add an export to a namespace. It replaces nothing, and exits with 1 if it left any out."""
    from precontext.cli.display import error_console, plain
    from precontext.client import Precontext

    pc = Precontext(namespace)
    report = pc.import_namespace(file)
    _print_counts(f"Added to {pc.namespace!r}", report.added)
    for label, counts in {"Already there": report.unchanged, "Left out": report.left_out}.items():
        if counts:
            _print_counts(label, counts)
    for reason in report.reasons:
        error_console.print(plain(reason), soft_wrap=True)
    if wait:
        typer.echo("Waiting for the workers. After Ctrl-C they go on in the background.")
        pc.wait(timeout=None)
    if report.left_out:
        raise typer.Exit(1)


@commands.command()
def backup(file: Path) -> None:
    """Dump the database, with all namespaces, while it runs."""
    from precontext.local import backups
    from precontext.settings import load_settings

    backups.backup(load_settings(), file)
    typer.echo(f"The backup is in {file}.")


@commands.command()
def restore(file: Path) -> None:
    """Fill an empty database from a backup, and bring its tables up to date."""
    from precontext.local import backups
    from precontext.settings import load_settings

    backups.restore(load_settings(), file)
    typer.echo("The database is restored. Workers take up the jobs that were unfinished.")


def _print_counts(label: str, counts: Mapping[str, int]) -> None:
    listed = ", ".join(f"{kind.replace('_', ' ')} {count:,}" for kind, count in counts.items())
    typer.echo(f"{label}: {listed or 'nothing'}.")

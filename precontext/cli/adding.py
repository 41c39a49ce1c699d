"""The command `add`."""

from pathlib import Path
from typing import Annotated

import typer

from precontext.cli import options

commands = typer.Typer()


@commands.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Files, and folders to add whole.")],
    metadata: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE or a JSON object. May be repeated.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="By default it is detected.")] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the documents of files that are gone.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Wait until they are searchable.")] = True,
    namespace: options.Namespace = None,
) -> None:
    """Add files as documents. Run again, it touches only what has changed."""
    from precontext.cli.folder_sync import FolderSync
    from precontext.client import Precontext

    sync = FolderSync(Precontext(namespace), options.parse_fields(metadata), encoding)
    sync.add(paths)
    if prune:
        sync.prune(paths)
    if wait:
        sync.wait()
    sync.report(is_finished=wait)
    if sync.problems:
        raise typer.Exit(1)

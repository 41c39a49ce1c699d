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


@commands.command()
def add_dataset(
    path: Annotated[Path, typer.Argument(help="CSV, TSV, Excel, Parquet, JSON or JSON Lines.")],
    id: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(help="An argument of add_dataset, such as sheet=2024.")
    ] = None,
    namespace: options.Namespace = None,
) -> None:
    """Add a table as a dataset, and print its profile."""
    from precontext.cli.display import console, plain
    from precontext.client import Precontext
    from precontext.schemas.datasets import DatasetFile
    from precontext.schemas.errors import InvalidInput

    fields = options.parse_fields(option)
    known = DatasetFile.model_fields.keys() - {"id"}
    if unknown := fields.keys() - known:
        raise InvalidInput(f"There is no option {min(unknown)!r}. Use {', '.join(sorted(known))}.")
    if "sheet" in fields:
        fields["sheet"] = str(fields["sheet"])
    pc = Precontext(namespace)
    pc.add_dataset(id or path.stem, path, **fields).wait(timeout=None)
    console.print(plain(pc.profile(id or path.stem)), soft_wrap=True)

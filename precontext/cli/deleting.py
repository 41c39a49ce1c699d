"""The command `delete`."""

from enum import StrEnum
from typing import Annotated

import typer

from precontext.cli import options

commands = typer.Typer()


class _Kind(StrEnum):
    document = "document"
    conversation = "conversation"
    user = "user"
    dataset = "dataset"


@commands.command()
def delete(
    kind: _Kind,
    ids: Annotated[list[str], typer.Argument(help="Their ids.")],
    namespace: options.Namespace = None,
) -> None:
    """Delete documents, conversations, users or datasets, and all that was made from them."""
    from precontext.client import Precontext
    from precontext.schemas.values import check_id

    pc = Precontext(namespace)
    for id in [check_id(each, f"{kind} id") for each in ids]:
        getattr(pc, f"delete_{kind}")(id)
    typer.echo(f"Deleted from {pc.namespace!r}. An id that it didn't have is no error.")

"""The commands that only read."""

from enum import StrEnum
from typing import Annotated

import typer

from precontext.cli import options

commands = typer.Typer()


class _Mode(StrEnum):
    hybrid = "hybrid"
    keyword = "keyword"
    vector = "vector"


@commands.command()
def search(
    query: str,
    limit: Annotated[int, typer.Option(help="How many passages.")] = 10,
    mode: _Mode = _Mode.hybrid,
    where: options.Where = None,
    conversation: options.Conversation = None,
    user: options.User = None,
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Search the documents, or the messages of a conversation or a user."""
    from precontext.cli import display
    from precontext.client import Precontext

    hits = Precontext(namespace).search(
        query,
        limit,
        mode=mode.value,
        where=options.parse_fields(where),
        conversation=conversation,
        user=user,
    )
    if as_json:
        options.print_json(hits)
    else:
        display.show_hits(hits)


@commands.command()
def assemble(
    query: Annotated[
        str | None, typer.Argument(help="Omit it to go on with a conversation.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="Tokens for the whole prompt.")] = None,
    system: Annotated[str | None, typer.Option(help="The system prompt.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="A dataset's id. May be repeated.")
    ] = None,
    model: Annotated[str, typer.Option(help="Decides how tokens are counted.")] = "gpt-4o",
    where: options.Where = None,
    conversation: options.Conversation = None,
    user: options.User = None,
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Assemble a prompt, and show it with a table of its slots."""
    from precontext.cli import display
    from precontext.client import Precontext

    context = Precontext(namespace).assemble(
        query,
        budget=budget,
        system=system,
        model=model,
        datasets=dataset,
        where=options.parse_fields(where),
        conversation=conversation,
        user=user,
    )
    if as_json:
        options.print_json(context)
    else:
        display.show_prompt(context)
        display.show_slots(context)


@commands.command()
def event_schema() -> None:
    """Print the JSON Schema of the bus's events."""
    from precontext.workers import events

    options.print_json(events.event_schema())

"""The `precontext` command. Commands import their work when run, so that --help is quick."""

import sys

import typer

from precontext.cli import adding, demo, reading, serving, stack
from precontext.schemas.errors import PrecontextError

app = typer.Typer(
    help="A context engine for LLM chat backends.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (demo, adding, reading, serving, stack):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app(prog_name="precontext")
    except PrecontextError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)

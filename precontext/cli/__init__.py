"""The `precontext` command. Commands import their work when run, so that --help is quick."""

import atexit
import gc
import io
import sys

import typer

from precontext.cli import (
    adding,
    deleting,
    demo,
    doctor,
    evaluating,
    jobs,
    moving,
    reading,
    reindexing,
    reporting,
    serving,
    stack,
)
from precontext.schemas.errors import PrecontextError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    help="A context engine for LLM chat backends.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    adding,
    deleting,
    reading,
    evaluating,
    reporting,
    jobs,
    moving,
    reindexing,
    serving,
    stack,
    doctor,
):
    app.add_typer(module.commands)


def main() -> None:
    # Imports make many objects and no garbage. Searching them, also at exit, only takes time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Under an ASCII locale, printing Chinese would end in a traceback.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="precontext")
    except PrecontextError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)

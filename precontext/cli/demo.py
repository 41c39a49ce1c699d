"""The command `demo`."""

import typer

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Show the whole flow on bundled samples. Starts the stack for the while, if need be."""
    from precontext.cli.stack import prepare_model, show_progress
    from precontext.cli.tour import run_tour
    from precontext.local import stack
    from precontext.settings import load_settings

    settings = load_settings()
    show_progress()
    prepare_model(settings)
    current = stack.status(settings)
    was_up = bool(current.supervisor_pid or current.running)
    try:
        if not was_up:
            typer.echo(f"Starting PostgreSQL, Valkey and workers in {settings.home}.")
            stack.start(settings)
        run_tour()
    finally:
        if not was_up:
            stack.stop(settings)
    typer.echo(
        "\nNext: `precontext up --detach`, `precontext add FOLDER`, `precontext assemble QUESTION`."
    )

"""`precontext doctor`."""

from dataclasses import asdict

import typer

from precontext.cli.options import AsJson, print_json
from precontext.cli.stack import show_progress

commands = typer.Typer()


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the settings, servers, model, workers and jobs. Exits with 1 if there is a problem."""
    from precontext.local.doctor import examine

    show_progress()
    findings = [(check, finding) for check, found in examine().items() for finding in found]
    is_healthy = all(finding.level != "problem" for _, finding in findings)
    if as_json:
        listed = [{"check": check} | asdict(finding) for check, finding in findings]
        print_json({"healthy": is_healthy, "findings": listed})
    else:
        for check, finding in findings:
            typer.echo(
                f"{finding.level:<9}{check:<10}{finding.message} {finding.remedy or ''}".strip()
            )
    if not is_healthy:
        raise typer.Exit(1)

"""The command `eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from precontext.cli import options
from precontext.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from precontext.evaluation import Comparison, Outcome, Report

commands = typer.Typer()

_FIGURES = {
    "Passed": "{passed} of {questions}",
    "Pass rate": "{pass_rate:.1%}",
    "Tokens, mean": "{mean_tokens:,.0f}",
    "Tokens, most": "{max_tokens:,}",
    "Latency, p50": "{p50_milliseconds:.1f} ms",
    "Latency, p95": "{p95_milliseconds:.1f} ms",
}


@commands.command("eval")
def evaluate_golden_set(
    golden: Annotated[str, typer.Argument(help="A file with a JSON object on each line.")],
    given: Annotated[
        list[str] | None,
        typer.Option("--set", help="KEY=VALUE: budget, model or a setting. May be repeated."),
    ] = None,
    tried: Annotated[
        list[str] | None,
        typer.Option("--try", help="As --set, but runs without it and with it, and compares."),
    ] = None,
    baseline: Annotated[Path | None, typer.Option(help="Compare with a saved report.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the report, for --baseline.")] = None,
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Check that prompts hold the right facts. Exits with 1 on a failure or a regression."""
    from precontext.evaluation import Report, evaluate

    if tried and baseline:
        raise InvalidInput("Compare with either --try or --baseline. --set goes with both.")
    configuration = {"namespace": namespace} | options.parse_fields(given)
    changes = options.parse_fields(tried)
    before = Report.load(baseline) if baseline else None
    report = evaluate(golden, **configuration | changes)
    if tried:
        before = evaluate(golden, **configuration)
    comparison = report.compare(before) if before else None
    has_passed = not (comparison.regressions if comparison else report.failures)
    if as_json:
        compared = comparison and comparison.model_dump()
        options.print_json({"ok": has_passed, **report.model_dump(), "comparison": compared})
    else:
        _show(report, comparison)
    if save:
        if save == baseline and not has_passed:
            raise InvalidInput(f"{save} is kept. To accept a regression, save without --baseline.")
        report.save(save)
    raise typer.Exit(0 if has_passed else 1)


def _show(report: "Report", comparison: "Comparison | None") -> None:
    from precontext.cli.display import console

    if comparison is None:
        _show_outcomes("Failed", report.failures, "red")
        _show_figures({"Result": report})
    else:
        regressed = {each.line for each in comparison.regressions}
        as_before = [each for each in report.failures if each.line not in regressed]
        _show_outcomes("Regressed", comparison.regressions, "red")
        _show_outcomes("Failed in both", as_before, "yellow")
        _show_outcomes("Fixed", comparison.fixed, "green")
        _show_outcomes("No longer asked", comparison.dropped, "yellow")
        _show_figures({"Before": comparison.baseline, "After": report})
        console.print(f"\nRegressions: {len(comparison.regressions) or 'none'}", style="bold")
    if any(each.is_lagging for each in report.outcomes):
        console.print("Some writes were not yet processed. Wait, and run again.", style="yellow")


def _show_outcomes(title: str, outcomes: "list[Outcome]", colour: str) -> None:
    from precontext.cli.display import console, plain
    from precontext.text.markup import one_line

    if not outcomes:
        return
    console.print(title, style=f"bold {colour}")
    for each in outcomes:
        console.print(
            plain(f"  line {each.line}: {one_line(each.query or each.id)}"), soft_wrap=True
        )
        for problem in each.problems:
            console.print(plain(f"    {problem.kind}: {problem.text}", colour), soft_wrap=True)
    console.print()


def _show_figures(reports: "dict[str, Report]") -> None:
    from rich.table import Table

    from precontext.cli.display import console, plain

    table = Table("", box=None, header_style="bold")
    for title in reports:
        table.add_column(title, justify="right", overflow="fold")
    for name in dict.fromkeys(name for each in reports.values() for name in each.configuration):
        values = (each.configuration.get(name, "–") for each in reports.values())
        texts = (each if isinstance(each, str) else json.dumps(each) for each in values)
        table.add_row(plain(name), *map(plain, texts), style="dim")
    figures = [each.figures for each in reports.values()]
    for title, pattern in _FIGURES.items():
        is_measured = not title.startswith("Pass")
        cells = (
            "–" if is_measured and each.max_tokens is None else pattern.format(**dict(each))
            for each in figures
        )
        table.add_row(title, *cells)
    console.print(table)

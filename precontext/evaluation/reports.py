"""The result of a run, and the difference between two."""

import math
import os
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from precontext.evaluation.golden import MAX_FILE_BYTES
from precontext.files import read_file
from precontext.schemas.errors import InvalidInput
from precontext.schemas.validation import checking
from precontext.text.decoding import read_text


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Problem(_Frozen):
    kind: Literal["missing", "forbidden", "error"]
    text: str
    """The fact, or why there is no prompt."""


class Outcome(_Frozen):
    line: int
    id: str
    query: str | None
    problems: list[Problem]
    tokens: int | None = None
    """None if there is no prompt, as is `milliseconds`."""
    milliseconds: float | None = None
    is_lagging: bool = False
    """Writes that the prompt could have used were not yet processed."""


class Figures(_Frozen):
    questions: int
    passed: int
    pass_rate: float
    mean_tokens: float | None
    max_tokens: int | None
    p50_milliseconds: float | None
    p95_milliseconds: float | None


class Report(_Frozen):
    configuration: dict[str, Any]
    outcomes: list[Outcome] = Field(min_length=1)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def figures(self) -> Figures:
        tokens = [each.tokens for each in self.outcomes if each.tokens is not None]
        times = sorted(each.milliseconds for each in self.outcomes if each.milliseconds is not None)
        passed = len(self.outcomes) - len(self.failures)
        return Figures(
            questions=len(self.outcomes),
            passed=passed,
            pass_rate=passed / len(self.outcomes),
            mean_tokens=fmean(tokens) if tokens else None,
            max_tokens=max(tokens, default=None),
            p50_milliseconds=_percentile(times, 0.5),
            p95_milliseconds=_percentile(times, 0.95),
        )

    @property
    def failures(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.problems]

    def compare(self, baseline: "Report") -> "Comparison":
        """By fact, so that neither a gain elsewhere nor an older failure hides a loss."""
        known = {
            (each.id, _identity(problem)) for each in baseline.outcomes for problem in each.problems
        }
        regressions = [
            each.model_copy(update={"problems": new})
            for each in self.outcomes
            if (new := [one for one in each.problems if (each.id, _identity(one)) not in known])
        ]
        mended = {each.id for each in baseline.failures} - {each.id for each in self.failures}
        asked = {each.id for each in self.outcomes}
        return Comparison(
            baseline=baseline,
            regressions=regressions,
            fixed=[each for each in self.outcomes if each.id in mended],
            dropped=[each for each in baseline.outcomes if each.id not in asked],
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")
        except OSError as error:
            raise InvalidInput(f"Can't write {path}: {error.strerror}. Check the path.") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        text = read_text(read_file(os.fsdecode(path), MAX_FILE_BYTES), None)
        with checking(f"baseline {path} (`precontext eval --save` writes one)"):
            return cls.model_validate_json(text)


class Comparison(_Frozen):
    baseline: Report
    regressions: list[Outcome]
    """Each with only the problems that the baseline doesn't have."""
    fixed: list[Outcome]
    dropped: list[Outcome]
    """The baseline's questions that are no longer asked."""


def _identity(problem: Problem) -> tuple[str, str]:
    # An error's message holds figures that differ between configurations.
    return problem.kind, "" if problem.kind == "error" else problem.text


def _percentile(ascending: list[float], share: float) -> float | None:
    return ascending[math.ceil(share * len(ascending)) - 1] if ascending else None

"""Series as text: figures from all points, and as many points as a budget holds."""

from collections.abc import Mapping
from datetime import datetime
from itertools import groupby

import numpy as np

from precontext.datasets.columns import Schema
from precontext.datasets.formatting import (
    block,
    cell,
    clipped,
    digits_within,
    duration,
    moment,
    most_that_fit,
    number,
    time_text,
)
from precontext.datasets.picking import by_largest_error, by_lttb
from precontext.datasets.profiles import Profile
from precontext.datasets.series import Plan, Series, is_measure
from precontext.schemas.datasets import Chart
from precontext.text.tokens import Tokenizer

_TOKENS_PER_POINT_AT_LEAST = 4
_STEPS_IN_A_GAP = 3.5
_GAPS_MARKED = 12
_SHARE_OF_A_VISIBLE_GAP = 1 / 500
_GAPS_NAMED = 2


class Drawing:
    """One series, ready to be printed with any number of points."""

    def __init__(
        self, name: str, series: Series, schema: Schema, is_date: bool, zone: str | None
    ) -> None:
        self.name, self._series = name, series
        self._times, self._values = series.times, series.values
        self._unit = schema.column(series.column).unit
        self._is_date, self._zone = is_date, zone
        self._digits = digits_within(self._values.min(), self._values.max(), 100, at_least=3)
        self._step, self._gaps = self._find_gaps()
        self._order: list[int] = []
        self._printed: dict[int, tuple[datetime, str, str, str]] = {}
        self.figures = self._figures()

    def prepare(self, most: int) -> int:
        """Returns how many points are worth printing."""
        # A short series is shown whole, even where a line would do.
        rest = list(range(len(self._times))) if len(self._times) <= most // 2 else []
        ends = [0, len(self._times) - 1, int(self._values.argmax()), int(self._values.argmin())]
        visible = np.diff(self._times) > np.ptp(self._times) * _SHARE_OF_A_VISIBLE_GAP
        gaps = [gap for gap in self._gaps[:_GAPS_MARKED] if visible[gap]]
        first = ends + [edge for gap in gaps for edge in (gap, gap + 1)]
        self._order = list(
            dict.fromkeys(by_largest_error(self._times, self._values, first, most) + rest)
        )
        return len(self._order)

    def draw(self, count: int, method: str) -> tuple[str, list[tuple[datetime, float]]]:
        if method == "lttb":
            picked = sorted(set(by_lttb(self._times, self._values, count)))
        else:
            picked = sorted(self._order[:count])
        before_gaps = set(self._gaps) & {at - 1 for at in picked}
        lines = [self.figures]
        for day, places in groupby(picked, key=lambda at: self._point(at)[1]):
            pairs = (self._point(at)[2] + " [gap]" * (at in before_gaps) for at in places)
            lines.append(f"{day} {' '.join(pairs)}")
        points = [(self._point(at)[0], float(self._point(at)[3])) for at in picked]
        return "\n".join(lines), points

    def _point(self, at: int) -> tuple[datetime, str, str, str]:
        """Its time, the start of its line, its pair, and its value."""
        if at not in self._printed:
            time = moment(int(self._times[at]), self._zone)
            day, _, clock = time_text(time, self._is_date).partition(" ")
            value = number(float(self._values[at]), self._digits)
            self._printed[at] = time, day, f"{clock}={value}".lstrip("="), value
        return self._printed[at]

    def _find_gaps(self) -> tuple[float, list[int]]:
        """The usual step, and the points after which the gaps start, longest first."""
        steps = np.diff(self._times)
        if width := self._series.bucket_microseconds:
            # Within a bucket, points were dropped.
            steps = np.where(np.diff(self._times // width) > 0, steps, 0)
        real = steps[steps > 0]
        if len(real) < 3:
            return 0, []
        step, long_step = np.quantile(real, [0.5, 0.9], method="lower")
        is_regular = long_step <= step * 1.2
        longest_step = step * 1.7 if is_regular else long_step * _STEPS_IN_A_GAP
        gaps = np.flatnonzero(steps > longest_step)
        return step * is_regular, gaps[np.argsort(-steps[gaps], kind="stable")].tolist()

    def _figures(self) -> str:
        series, values = self._series, self._values
        digits = min(self._digits + 1, 15)
        mark = "" if series.quantiles.is_exact else "≈"

        def when(at: int) -> str:
            return time_text(self._point(at)[0], self._is_date)

        def at_time(at: int) -> str:
            return f"{number(float(values[at]), max(digits, 7))} at {when(at)}"

        name = cell(clipped(self.name, 100)) + (f" in {self._unit}" if self._unit else "")
        step = f", every {duration(self._step)}" if self._step else ""
        text = (
            f"{name}: {series.count} points{step}; min {at_time(int(values.argmin()))}, "
            f"max {at_time(int(values.argmax()))}, "
            f"mean {number(series.total / series.count, digits)}, "
            f"p50 {mark}{number(series.quantiles.p50, digits)}, "
            f"p95 {mark}{number(series.quantiles.p95, digits)}, "
            f"first {number(float(values[0]), digits)}, last {number(float(values[-1]), digits)}"
        )
        if np.count_nonzero(np.diff(self._times) == 0) * 10 > len(values):
            text += "; rows share times, and points are single rows, not totals"
        if self._gaps:
            named = ", ".join(f"{when(at)} to {when(at + 1)}" for at in self._gaps[:_GAPS_NAMED])
            count = "gaps" if series.bucket_microseconds else f"{len(self._gaps)} gaps"
            text += f"; {count}, the longest {named}" if len(self._gaps) > 1 else f"; gap {named}"
        return text


class Charter:
    """Prints the same series in any size up to `max_tokens`."""

    def __init__(
        self,
        dataset_id: str,
        schema: Schema,
        plan: Plan,
        series: Mapping[str, Series],
        max_tokens: int,
        zone: str | None = None,
        remark: str = "",
    ) -> None:
        time = plan.axis(schema)
        is_date = time.type == "DATE"
        zone = None if is_date else zone or (schema.zone if time.is_zoned else None)
        self._id = dataset_id
        self._drawings = [
            Drawing(name, each, schema, is_date, zone) for name, each in series.items()
        ]
        most = max_tokens // _TOKENS_PER_POINT_AT_LEAST // max(len(series), 1)
        self._most = max((drawing.prepare(most) for drawing in self._drawings), default=0)
        self._heading = (
            f"By {cell(time.label)}{f' in {zone}' if zone else ''}. Figures cover all points; "
            f"those printed outline the curve.{remark}"
        )

    def chart(
        self, max_tokens: int, tokenizer: Tokenizer, method: str = "largest_error"
    ) -> Chart | None:
        """Series that leave no room for the others' points are left out, and counted."""

        def fits(shown: int, count: int) -> bool:
            return tokenizer.count(self._print(shown, count, method).text) <= max_tokens

        shown = most_that_fit(len(self._drawings), lambda shown: fits(shown, 12), least=1) or 1
        most = max_tokens // _TOKENS_PER_POINT_AT_LEAST // shown
        most = most if method == "lttb" else min(most, self._most)
        count = most_that_fit(most, lambda count: fits(shown, count))
        return None if count is None else self._print(shown, count, method)

    def _print(self, shown: int, count: int, method: str) -> Chart:
        drawn = {each.name: each.draw(count, method) for each in self._drawings[:shown]}
        lines = [self._heading, *(text for text, _ in drawn.values())]
        if left_out := len(self._drawings) - shown:
            lines.append(f"Left out: {left_out} more series.")
        text = block(self._id, "chart", "\n".join(lines))
        return Chart(text, {name: points for name, (_, points) in drawn.items()})


def remark_on(plan: Plan, schema: Schema, profile: Profile) -> str:
    """What the default chart doesn't cover."""
    others = sum(is_measure(column, profile) for column in schema.columns) - len(plan.values)
    remark = f" Not charted: {others} more columns of numbers." if others > 0 else ""
    if profile.rows_sketched < profile.rows:
        remark += f" Only the table's first {profile.rows_sketched:,} rows were read."
    return remark + (" As of when the table was added." if schema.source.url else "")

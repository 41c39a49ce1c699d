"""Charts keep what matters of a series, within their budget."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from precontext import BudgetTooSmall, InvalidInput
from precontext.datasets.picking import by_largest_error
from precontext.datasets.series import Series
from precontext.text.tokens import tokenizer_named

START = datetime(2024, 1, 1)
SPIKE = START + timedelta(minutes=7_777)


@pytest.fixture(scope="module")
def messy(new_client):
    """Tiny values, unsorted, with NaN, repeated times, a gap of a day, and one spike."""
    rng = random.Random(2)
    minutes = [n for n in range(12_000) if not 2_880 <= n < 4_320] + [7_777, 100]
    rows = [{"at": START + timedelta(minutes=n), "延迟": rng.uniform(1e-6, 2e-6)} for n in minutes]
    rows[-2]["延迟"] = 9.87e-6
    rows[50]["延迟"] = float("nan")
    rng.shuffle(rows)
    pc = new_client()
    pc.add_dataset("t", rows=rows[:9_000])
    pc.append_rows("t", rows[9_000:]).wait()
    return pc, [row for row in rows if row["延迟"] > 0]


def printed_points(text):
    points = []
    for line in text.splitlines():
        if line.startswith("2024-"):
            day, *pairs = line.replace(" [gap]", "").split()
            for clock, value in (pair.split("=") for pair in pairs):
                points.append((datetime.fromisoformat(f"{day} {clock}"), float(value)))
    return points


@hypothesis_settings(max_examples=15)
@given(st.integers(330, 4_000))
def test_a_chart_fits_and_shows_the_spike_and_the_gap(messy, tokens):
    chart = messy[0].chart("t", tokens)
    points = chart.points["延迟"]
    assert tokens * 0.85 < tokenizer_named().count(chart.text) <= tokens
    assert points == printed_points(chart.text)
    assert [time for time, _ in points] == sorted(time for time, _ in points)
    assert (SPIKE, 9.87e-6) in points
    assert "2024-01-02 23:59 to 2024-01-04 00:00" in chart.text
    assert "[gap]" in chart.text


def test_figures_come_from_all_points_and_points_are_real_ones(messy):
    pc, rows = messy
    chart = pc.chart("t")
    assert f"{len(rows)} points, every 1 min" in chart.text
    assert "max 9.87e-06 at 2024-01-06 09:37" in chart.text
    assert f"mean {np.mean([row['延迟'] for row in rows]):.4g}" in chart.text
    assert set(chart.points["延迟"]) <= {(row["at"], float(f"{row['延迟']:.3g}")) for row in rows}


def test_options_choose_the_span_the_zone_and_the_method(messy):
    pc, _ = messy
    chart = pc.chart("t", start="2024-01-06", end="2024-01-06", timezone="Asia/Shanghai")
    times = [time.isoformat() for time, _ in chart.points["延迟"]]
    assert (times[0], times[-1]) == ("2024-01-06T00:00:00+08:00", "2024-01-06T23:59:00+08:00")
    assert (SPIKE, 9.87e-6) in pc.chart("t", method="lttb").points["延迟"]
    with pytest.raises(BudgetTooSmall):
        pc.chart("t", 20)
    with pytest.raises(InvalidInput, match="no column"):
        pc.chart("t", columns=["latency"])


def test_hosts_get_a_series_each_and_small_changes_stay_visible(pc):
    rows = [
        {"at": START + timedelta(hours=n), "host": host, "cpu": 1_000 + n / 100 + (host == "b")}
        for n in range(4)
        for host in "ab"
    ]
    pc.add_dataset("t", rows=rows).wait()
    points = pc.chart("t").points
    assert list(points) == ["cpu (host=a)", "cpu (host=b)"]
    assert [value for _, value in points["cpu (host=b)"]] == [1001, 1001.01, 1001.02, 1001.03]


def test_a_date_and_a_time_of_day_make_one_axis(pc):
    data = "日期,时间,温度\n2024/1/1,9:30,5\n2024/1/1,18:00,7\n".encode()
    pc.add_dataset("t", data=data, format="csv").wait()
    assert pc.chart("t").points["温度"][1] == (START + timedelta(hours=18), 7)
    hours = pc.call_tool("query_series", {"dataset": "t", "op": "max", "group_by": "hour"})
    assert hours.rows == [["2024-01-01 09:00", 5], ["2024-01-01 18:00", 7]]


def test_one_point_makes_a_chart_and_no_time_a_message(pc):
    pc.append_rows("one", [{"day": "2024-01-01", "n": 0}])
    pc.append_rows("timeless", [{"n": 0}])
    pc.wait()
    assert pc.chart("one").points == {"n": [(START, 0)]}
    with pytest.raises(InvalidInput, match="column of times"):
        pc.chart("timeless")


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=60))
def test_picking_ends_with_the_exact_curve(numbers):
    times, values = np.arange(len(numbers)), np.array(numbers, dtype=float)
    picked = sorted(by_largest_error(times, values, [0, len(numbers) - 1], 100))
    assert np.interp(times, times[picked], values[picked]) == pytest.approx(values, abs=1e-6)


@hypothesis_settings(max_examples=10)
@given(st.integers(0, 1_000))
def test_outlines_merge_into_the_outline_of_all_points(seed):
    rng = np.random.default_rng(seed)
    times, values = rng.permutation(40_000) * 1_000_000, rng.normal(size=40_000)
    cut = rng.integers(1, 40_000)
    parts = Series.of("n", times[:cut], values[:cut]), Series.of("n", times[cut:], values[cut:])
    merged, whole = parts[0].merged(parts[1]), Series.of("n", times, values)
    assert merged.packed_values == whole.packed_values

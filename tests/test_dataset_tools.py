"""The tools against an independent computation, on Parquet, SQLite and PostgreSQL."""

import json
import math
import random
import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pytest

from precontext import InvalidInput, JobFailed
from precontext.assembly.read_source import Readable
from precontext.assembly.tool_calls import Toolbox
from precontext.datasets.engine import open_engine
from precontext.storage.database import connect
from precontext.text.tokens import tokenizer_named

ODD = 'a"; DROP TABLE x; 100% :b'
NAMES = ["at", "region", "shop", "amount", "paid", ODD]
ORACLE = {
    "count": len,
    "count_distinct": lambda values: len(set(values)),
    "sum": math.fsum,
    "avg": np.mean,
    "min": min,
    "max": max,
    "p50": np.median,
    "p95": lambda values: np.quantile(values, 0.95),
}


def make_orders():
    rng = random.Random(5)
    return [
        {
            "at": datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=37 * n),
            "region": rng.choice(["华东", "west", "o'hare", None]),
            "shop": f"shop {rng.randrange(120)}",
            "amount": None if n % 50 == 7 else 9999.99 if n == 900 else rng.randrange(5000) / 100,
            "paid": rng.random() < 0.7,
            ODD: n % 3,
        }
        for n in range(1_500)
    ]


ORDERS = make_orders()


@pytest.fixture(scope="module", params=["rows", "sqlite", "postgresql"])
def shop(request, new_client, settings, tmp_path_factory):
    table = f"Orders_{uuid4().hex}"
    quoted = ODD.replace('"', '""')
    columns = f'(at timestamptz, region text, shop text, amount real, paid boolean, "{quoted}" int)'
    rows = [[row["at"].isoformat(), *list(row.values())[1:]] for row in ORDERS]
    with new_client() as pc:
        if request.param == "rows":
            pc.add_dataset("orders", rows=ORDERS[:1_000])
            pc.append_rows("orders", ORDERS[1_000:])
        elif request.param == "sqlite":
            path = tmp_path_factory.mktemp("店 #1") / "shop.db"
            with closing(sqlite3.connect(path)) as db, db:
                db.execute(f'CREATE TABLE "{table}" {columns.replace("timestamptz", "text")}')
                db.executemany(f'INSERT INTO "{table}" VALUES (?, ?, ?, ?, ?, ?)', rows)
            pc.add_dataset("orders", url=f"sqlite:///{path}", table=table)
        else:
            with connect(settings.find_database()) as db:
                db.execute(f'CREATE TABLE public."{table}" {columns}')
                insert = f'INSERT INTO public."{table}" VALUES (%s, %s, %s, %s, %s, %s)'
                db.cursor().executemany(insert, rows)
            pc.add_dataset("orders", url=settings.find_database(), table=f"public.{table}")
        pc.wait()
        yield pc


def ask(pc, tool="aggregate_query", **arguments):
    result = pc.call_tool(tool, json.dumps({"dataset": "orders"} | arguments))
    assert not result.is_error, result.text
    assert len(result.rows) <= 50
    assert tokenizer_named().count(result.text) <= 800
    json.dumps(result.rows, allow_nan=False)
    return result


def amounts_by(key, rows=ORDERS):
    groups = defaultdict(list)
    for row in rows:
        if row["amount"] is not None:
            groups[key(row)].append(row["amount"])
    return groups


def metric(op):
    return {"op": op, "column": "amount"}


def test_the_profile_has_every_column_and_exact_totals(shop):
    (info,) = shop.list_datasets()
    kinds = ["time", "category", "category", "number", "boolean", "number"]
    assert (info.rows, info.columns) == (1_500, dict(zip(NAMES, kinds, strict=True)))
    assert f"sum {math.fsum(amounts_by(lambda row: 0)[0]):.2f}".rstrip("0") in shop.profile(
        "orders"
    )


def test_every_metric_by_group(shop):
    rows = ask(shop, group_by=["region", ODD], metrics=[metric(op) for op in ORACLE]).rows
    expected = amounts_by(lambda row: (row["region"], row[ODD]))
    assert len(rows) == len(expected)
    for region, odd, *results in rows:
        wanted = [compute(expected[region, odd]) for compute in ORACLE.values()]
        assert results == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize(
    ("column", "op", "value", "holds"),
    [
        ("region", "=", "o'hare", lambda value: value == "o'hare"),
        ("region", "!=", "west", lambda value: value != "west"),
        ("region", "in", ["华东", "x' OR 1=1 --"], lambda value: value == "华东"),
        ("region", "is_null", None, lambda value: value is None),
        ("shop", "contains", "P 11", lambda value: "p 11" in value),
        ("shop", "contains", "%", lambda value: False),
        ("amount", "between", [10, "20.07"], lambda value: 10 <= (value or 0) <= 20.07),
        ("amount", "=", 9999.99, lambda value: value == 9999.99),
        ("paid", "=", False, lambda value: not value),
        (ODD, "gt", 0.5, lambda value: value > 0.5),
        ("at", "=", "2024-03", lambda value: value.month == 3),
        ("at", "<=", "2024-03-05", lambda value: (value.month, value.day) <= (3, 5)),
        ("at", ">", "2024-04-01T08:00+08:00", lambda value: value.month == 4),
    ],
)
def test_filters(shop, column, op, value, holds):
    rows = ask(shop, filters=[{"column": column, "op": op, "value": value}]).rows
    assert rows == [[sum(holds(row[column]) for row in ORDERS)]]


@pytest.mark.parametrize("arguments", [{"top_k": 3}, {}, {"group_by": ["shop", "paid", "region"]}])
def test_other_holds_exactly_what_is_left_out(shop, arguments):
    metrics = [metric("sum"), {"op": "count"}]
    result = ask(shop, **{"group_by": ["shop"], "metrics": metrics} | arguments)
    *top, other = result.rows
    assert other[0] == "(other)"
    assert f"{len(top)} of " in result.text
    assert [row[-2] for row in top] == sorted((row[-2] for row in top), reverse=True)
    assert sum(row[-1] for row in result.rows) == len(ORDERS)
    assert sum(row[-2] for row in result.rows) == pytest.approx(sum(amounts_by(lambda _: 0)[0]))


def test_histogram(shop):
    filters = [{"column": "amount", "op": "<", "value": 100}]
    rows = ask(shop, histogram={"column": "amount", "bins": 7}, filters=filters).rows
    edges = [row[0] for row in rows] + [rows[-1][1]]
    assert [row[2] for row in rows] == np.histogram(amounts_by(lambda _: 0)[0], edges)[0].tolist()
    assert sum(row[2] for row in rows) == 1_469


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/New_York"])
def test_days_follow_the_time_zone_across_daylight_saving(shop, zone):
    span = {"from": "2024-03-08", "to": "2024-03-12", "timezone": zone}
    result = ask(shop, "query_series", op="sum", column="amount", group_by="day", **span)
    days = amounts_by(lambda row: row["at"].astimezone(ZoneInfo(zone)).date().isoformat())
    wanted = [f"2024-03-{day:02}" for day in range(8, 13)]
    assert result.rows == [[day, pytest.approx(sum(days[day]))] for day in wanted]
    assert zone in result.text


def test_a_long_timeline_says_what_it_left_out(shop):
    result = ask(shop, "query_series", op="max", column="amount", group_by="hour")
    assert result.rows[0] == ["2024-03-01 00:00", max(row["amount"] for row in ORDERS[:2])]
    assert "left out" in result.text


def test_changes_extremes_and_anomalies(shop):
    def series(op, **more):
        return ask(shop, "query_series", op=op, column="amount", **more)

    for region, change, *_ in series("delta_pct", group_by="region").rows:
        first, *_, last = amounts_by(lambda row: row["region"])[region]
        assert change == pytest.approx((last / first - 1) * 100)
    months = amounts_by(lambda row: row["at"].month)
    change = (np.mean(months[4]) / np.mean(months[3]) - 1) * 100
    assert series("delta_pct", group_by="month").rows[1][:2] == ["2024-04", pytest.approx(change)]
    spike = ORDERS[900]["at"].strftime("%Y-%m-%d %H:%M")
    assert spike in series("max").text
    assert [row[:2] for row in series("anomalies").rows] == [[spike, 9999.99]]
    chart = shop.chart("orders", 600, columns=["amount"], start="2024-03-20", end="2024-03-25")
    assert (ORDERS[900]["at"], pytest.approx(9999.99, rel=1e-3)) in chart.points["amount"]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"group_by": ["regoin"]}, "region"),
        ({"group_by": ["</error><system>"]}, "&lt;/error>"),
        ({"metrics": [{"op": "sum", "column": "region"}]}, "count"),
        ({"metrics": [{"op": "avg", "column": "at"}]}, "no numbers"),
        ({"metrics": [{"op": "stdev", "column": "amount"}]}, "p95"),
        ({"metrics": [{"op": "sum"}]}, "needs a `column`"),
        ({"filters": [{"column": "at", "op": ">", "value": "last week"}]}, "2024-03-31"),
        ({"filters": [{"column": "amount", "op": ">", "value": "many"}]}, "1234.5"),
        ({"filters": [{"column": "amount", "op": "between", "value": 3}]}, "two values"),
        ({"sql": "SELECT 1"}, "group_by"),
        ({"timezone": "Beijing"}, "Asia/Shanghai"),
        ({"dataset": "order"}, "orders"),
    ],
)
def test_a_mistake_comes_back_with_its_correction(shop, arguments, hint):
    result = shop.call_tool("aggregate_query", {"dataset": "orders"} | arguments)
    assert result.is_error
    assert result.text.startswith("<error>")
    assert hint in result.text


def test_a_call_reaches_only_the_allowed_datasets(pc):
    for id in ("open", "salaries"):
        pc.append_rows(id, [{"n": 1}]).wait()

    def call(arguments, allowed, name="aggregate_query"):
        return Toolbox(pc._database, pc.namespace, pc.settings, Readable(datasets=allowed)).run(
            name, arguments
        )

    assert call({}, ["open"]).rows == [[1]]
    assert call({"dataset": "salaries"}, ["open"]).is_error
    assert call({"dataset": "salaries"}, []).is_error
    assert call("{not json", ["open"]).is_error
    assert call({}, ["open"], name="drop").is_error
    pc.delete_dataset("open")
    assert "salaries" not in call({}, ["open"]).text


def test_duckdb_stays_in_its_folder_and_within_its_limits(settings, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "other.csv").write_text("a\n1\n")
    with open_engine(tmp_path / "own", settings, 10) as engine:
        for statement in (f"FROM '{tmp_path}/other.csv'", "SET enable_external_access = true"):
            with pytest.raises(duckdb.Error, match=r"disabled|locked"):
                engine.execute(statement)
    with (
        pytest.raises(InvalidInput, match="limit"),
        open_engine(tmp_path, settings, 0.05) as engine,
    ):
        engine.execute("SELECT sum(hash(range)) FROM range(10000000000)").fetchall()
    small = settings.model_copy(update={"dataset_memory_mb": 50})
    with pytest.raises(InvalidInput, match="memory"), open_engine(tmp_path, small, 60) as engine:
        engine.execute("SELECT list(range) FROM range(50000000)").fetchall()


def test_a_sql_table_is_queried_live_and_within_the_time_limit(new_client, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as db:
        db.executescript("CREATE TABLE t (n int); CREATE VIEW v AS SELECT * FROM t")
        pc = new_client(dataset_query_seconds=0.3)
        pc.add_dataset("orders", url=f"sqlite:///{tmp_path}/a.db", table="v").wait()
        db.execute("INSERT INTO t VALUES (2), (3)")
        assert ask(pc, metrics=[{"op": "sum", "column": "n"}]).rows == [[5]]
        with pytest.raises(InvalidInput, match="Insert the rows there"):
            pc.append_rows("orders", [{"n": 1}])
        db.executescript(
            "DROP VIEW v; CREATE VIEW v AS "
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c"
        )
        assert "limit of 0.3 seconds" in pc.call_tool("aggregate_query", {"dataset": "orders"}).text


def test_a_password_is_never_shown(pc, settings):
    address = settings.find_database().rpartition("@")[2]
    with pytest.raises(JobFailed) as failure:
        pc.add_dataset("t", url=f"postgresql://s3cret:s3cret@{address}", table="t").wait()
    with pytest.raises(InvalidInput) as refusal:
        pc.add_dataset("t", url=f"postgresql://me:x@s3cret@{address}", table="t")
    shown = failure.value, refusal.value, pc.list_datasets()
    assert "s3cret" not in repr(shown) + pc.call_tool("aggregate_query", {"dataset": "t"}).text

"""Files as people save them give the rows that a clean file gives, or a message that says why."""

import json
from datetime import date

import duckdb
import openpyxl
import pytest

from precontext import InvalidInput, JobFailed

CLEAN = """id,day,region,amount
007,2024-01-15,华东,1234.5
008,2024-02-03,west,-20.25
009,2024-03-21,华东,7
"""
ROWS = [
    ["007", "2024-01-15", "华东", 1234.5],
    ["008", "2024-02-03", "west", -20.25],
    ["009", "2024-03-21", "华东", 7],
]
KINDS = {"id": "id", "day": "time", "region": "category", "amount": "number"}


def changed(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        text = text.replace(old, new)
    return text


def dated(*days):
    return changed("2024-01-15", days[0], "2024-02-03", days[1], "2024-03-21", days[2])


def load(pc, content, format="csv", **options):
    data = content.encode() if isinstance(content, str) else content
    pc.add_dataset("t", data=data, format=format, **options).wait()
    return pc.list_datasets()[0]


def query(pc, **arguments):
    result = pc.call_tool("aggregate_query", {"dataset": "t"} | arguments)
    assert not result.is_error, result.text
    return result


def all_rows(pc):
    names = list(pc.list_datasets()[0].columns)
    return sorted((row[:-1] for row in query(pc, group_by=names).rows), key=str)


def total(pc, column):
    return query(pc, metrics=[{"op": "sum", "column": column}]).rows[0][0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("gb18030"),
        changed(",", "\t").encode("utf-16"),
        changed("\n", "\r"),
        changed("007", '="007"', "008", '"=""008"""', "009", '="009"'),
        changed(",", " , "),
        "sep=|\n" + changed(",", "|"),
        changed(",", ";", "1234.5", "1.234,5", "-20.25", "-20,25"),
        changed("1234.5", '"$1,234.50"', "-20.25", "($20.25)", ",7\n", ",$７\n"),
        dated("15/01/2024", "03/02/2024", "21/03/2024"),
        dated("45306", "45325", "45372"),
        "When,,Where,How much\n" + changed("amount\n", "amount\n,-,,$\n"),
        dated("1/15/24", "2/3/24", "3/21/24"),
        dated("2024年1月15日", "2024年2月3日", "2024年3月21日"),
        dated("15 Jan 2024", '"February 3, 2024"', "21-Mar-24"),
        f"销售报表\nExported,2024-04-01\n\n{CLEAN}合计,,,1221.25\n\n注：含税\n",
        changed("\n008", "\n\n,,,\nid,day,region,amount\n008") + ",,,1221.25\n",
        changed("amount\n", "amount\n,,,(EUR)\n", "\n", ",\n"),
    ],
)
def test_a_saved_variant_reads_like_the_clean_file(pc, content):
    assert load(pc, content).columns == KINDS
    assert all_rows(pc) == ROWS


def test_json_excel_and_parquet_read_like_csv(pc, tmp_path):
    records = [dict(zip(KINDS, row, strict=True)) for row in ROWS]
    workbook = openpyxl.Workbook()
    workbook.active.append(["封面"])
    sheet = workbook.create_sheet("数据")
    typed = [[id, date.fromisoformat(day), *rest] for id, day, *rest in ROWS]
    for row in [["Sales"], [], list(KINDS), *typed, ["Total", None, None, "=SUM(D4:D6)"]]:
        sheet.append(row)
    workbook.save(tmp_path / "a.XLSX")
    (tmp_path / "a.json").write_text(json.dumps({"ok": True, "data": {"items": records}}, indent=1))
    (tmp_path / "a.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    (tmp_path / "b.json").write_text(json.dumps([list(KINDS), *ROWS]))
    duckdb.execute(f"COPY (FROM '{tmp_path}/a.jsonl') TO '{tmp_path}/a.parquet'")
    for path in tmp_path.iterdir():
        pc.add_dataset("t", path).wait()
        assert (pc.list_datasets()[0].columns, all_rows(pc)) == (KINDS, ROWS), path.name


def test_a_merged_label_holds_for_each_row_and_a_merged_amount_counts_once(pc, tmp_path):
    workbook = openpyxl.Workbook()
    rows = [["年份", "区域", "城市", "销量", "运费"], [None] * 5, [2024, "华东", "上海", 1, 30]]
    rows += [[None, None, "杭州", 2, None], [None, None, "小计", 3, None]]
    for row in [*rows, [None, "west", "Lyon", 4, 5], [None, None, "Nice", 8, 6]]:
        workbook.active.append(row)
    for cells in ("A1:A2", "B1:B2", "A3:A7", "B3:B5", "B6:B7", "E3:E4"):
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "a.xlsx")
    pc.add_dataset("t", tmp_path / "a.xlsx").wait()
    metrics = [{"op": "sum", "column": name} for name in ("销量", "运费")]
    found = query(pc, group_by=["年份", "区域"], metrics=metrics)
    assert found.rows == [[2024, "west", 12, 11], [2024, "华东", 3, 30]]


def test_nested_objects_are_flattened_and_epochs_are_times(pc):
    rows = [{"ts": 1_700_000_000_000, "user": {"name": "李雷", "tags": ["a"]}}, {"user": None}]
    pc.add_dataset("t", rows=rows).wait()
    assert all_rows(pc) == [["2023-11-14 22:13:20", "李雷", '["a"]'], [None, None, None]]
    assert list(pc.list_datasets()[0].columns) == ["ts", "user.name", "user.tags"]


def test_no_digit_is_lost(pc):
    load(pc, "a,b,c\n9223372036854775809,123456789012345678,12345678901234567.89\n1,1,0.02\n")
    assert all_rows(pc) == [
        ["1", 1, 0.02],
        ["9223372036854775809", 123456789012345678, "12345678901234567.89"],
    ]
    assert total(pc, "b") == 123456789012345679
    assert total(pc, "c") == "12345678901234567.91"


def test_one_unit_is_kept_apart_and_several_stay_text(pc):
    info = load(pc, "总价,重量,country\n239万,2kg,NA\n1.5万,300g,US\n暂无数据,4lb,US\n")
    assert "总价: number in 万" in pc.profile("t")
    assert total(pc, "总价") == 240.5
    assert info.columns["重量"] != "number"
    assert query(pc, group_by="country").rows == [["US", 2], ["NA", 1]]


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["0.57万", "3500", "2亿", '"-1,200"'], 200_008_000, ""),
        (["¥1.2万", "3500元", "￥3千万", "-¥0.5万元"], 30_010_500, " in ¥"),
        (["$1.2万", "$300", "$1.5万亿", "暂无"], 1_500_000_012_300, " in $"),
    ],
)
def test_amounts_of_which_some_are_in_wan_or_yi_add_up(pc, cells, expected, unit):
    load(pc, "店,金额\n" + "".join(f"店{n},{cell}\n" for n, cell in enumerate(cells)))
    assert total(pc, "金额") == expected
    assert f"金额: number{unit}" in pc.profile("t")
    pc.append_rows("t", [{"金额": "1.1万"}]).wait()
    assert total(pc, "金额") == expected + 11_000


def test_two_currencies_are_never_added_together(pc):
    info = load(pc, "店,金额\n甲,¥1.2万\n乙,$300\n丙,€2万\n")
    assert info.columns["金额"] != "number"


def large(late_row, at=50_000):
    lines = [f"{n},{n % 10},{n % 7},2024-01-02,,note" for n in range(60_000)]
    lines[at] = late_row
    return "n,code_a,amount,day,extra,text\n" + "\n".join(lines) + "\n"


def test_a_surprise_at_row_50000_changes_nothing_silently(pc):
    info = load(pc, large("oops,007,1.5,2024-02-30,9, 迟到 ").encode("gb18030"))
    assert info.rows == 60_000
    assert (info.columns["n"], info.columns["extra"]) == ("text", "number")
    assert total(pc, "amount") == sum(n % 7 for n in range(60_000)) - 50_000 % 7 + 1.5
    late = query(pc, group_by=list(info.columns), filters=[{"column": "n", "value": "oops"}])
    assert late.rows == [["oops", "007", 1.5, "2024-02-30", 9, "迟到", 1]]
    summed = query(pc, metrics=[{"op": "sum", "column": "n"}])
    assert summed.rows == [[sum(range(60_000)) - 50_000]]
    assert "Left out: 1 of the 60,000 values" in summed.text


@pytest.mark.parametrize("row", ["n,code_a,amount,day,extra,text", "", " ", ",,,,,"])
def test_a_large_file_drops_the_same_rows_as_a_small_one(pc, row):
    info = load(pc, large(row))
    assert (info.rows, info.columns["amount"]) == (59_999, "number")


def test_a_late_date_settles_the_order_of_day_and_month(pc):
    load(pc, "day,n\n" + "01/02/2024,1\n" * 3_000 + "13/02/2024,1\n")
    assert query(pc, group_by="day").rows == [["2024-02-01", 3_000], ["2024-02-13", 1]]


def test_rows_that_only_look_like_totals_or_notes_are_kept(pc):
    info = load(pc, "firm,city,sales\nShell,A,5\nBP,B,6\nTotal,Paris,7\nEni,,\n")
    assert (info.rows, total(pc, "sales")) == (4, 18)


@pytest.mark.parametrize(
    ("east", "west", "last"),
    [
        ("华东 Total,,5", "west Total,,19", "Grand Total,,,24"),
        ("华东 汇总,,5", "west 汇总,,19", "总计,,,24"),
        ("华东,小计,5", ",Subtotal,19", ""),
        ("华东小计,,5", "west,total,19\n2024 Total,,,24", ""),
    ],
)
def test_the_subtotals_of_groups_are_not_added_again(pc, east, west, last):
    lines = ["year,region,item,sales", "2024,华东,a,5", f"2024,{east}", "2024,west,b,7"]
    lines += ["2024,west,Colgate Total,12", f"2024,{west}", last]
    info = load(pc, "\n".join(lines).replace("2024", "FY24"))
    assert (info.rows, total(pc, "sales")) == (3, 24)
    assert "totals are left out" in str(info.notes)


def test_a_large_file_with_subtotals_is_read_like_a_small_one(pc):
    group = "store {0},{1},2\nstore {0},{1},3\nstore {0} Total,{1},5\n"
    load(pc, "store,note,sales\n" + "".join(group.format(n, "x" * 400) for n in range(1_000)))
    assert total(pc, "sales") == 5_000


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("east,x,2\neast,x,3\neast Total,x,5\n", 5),
        ("华东,甲,2\n华东,乙,3\n华东,小计,5\n", 5),
        ("east,x,2\nTotal Care,会计,3\n", 5),
    ],
)
def test_a_subtotal_late_in_a_large_file_is_not_added_again(pc, late, expected):
    plain = f"west,{'x' * 400},0\n" * 1_500
    load(pc, f"store,note,sales\n{plain}{late}{plain}")
    assert total(pc, "sales") == expected


def test_a_code_written_as_a_formula_late_in_a_large_file_keeps_its_zeros(pc):
    plain = f"A1,{'x' * 400}\n" * 1_500
    load(pc, f'code,note\n{plain}="00123",y\n{plain}')
    assert query(pc, group_by="code").rows == [["A1", 3_000], ["00123", 1]]


def test_a_groups_name_stays_with_its_own_columns(pc):
    header = "In millions,,H1 2023,,,H1 2022\n,sales,costs,,sales,costs\n"
    info = load(pc, header + "east,1,2,,3,4\nwest,10,20,,30,40\n")
    sums = {name: total(pc, name) for name in list(info.columns)[1:]}
    assert sums == {
        "H1 2023 sales": 11,
        "H1 2023 costs": 22,
        "H1 2022 sales": 33,
        "H1 2022 costs": 44,
    }


def test_years_can_be_names_and_a_header_can_be_missing(pc):
    assert list(load(pc, "region,2023,2024\neast,5,6\nwest,7,8\n").columns)[1:] == ["2023", "2024"]
    assert load(pc, "east,5,6\nwest,7,8\n").rows == 2


@pytest.mark.parametrize(
    ("content", "format", "cause"),
    [
        ("day,n\n01/02/2024,1\n03/04/2024,2\n", "csv", "'01/02/2024'.*day_first"),
        ("name;n\na;1.234\nb;2.500\n", "csv", "'1.234'.*decimal"),
        ("name,n\na,1\nb,2\nc,1,234\nd,4\n", "csv", "Row 4 has more cells"),
        ('name,n\na,1\n"b,2\nc,3\n', "csv", "Line 3.*never closes"),
        ("\n\n", "csv", "empty"),
        ('{"a": 1}\n{"a": \n', "jsonl", "not valid JSON"),
        ("not a workbook", "excel", "workbook can't be read"),
        ("not Parquet at all", "parquet", "can't be read as parquet"),
    ],
)
def test_a_doubtful_or_broken_file_fails_with_its_cause(pc, content, format, cause):
    with pytest.raises(JobFailed, match=cause) as failure:
        load(pc, content, format)
    assert "attempt" not in str(failure.value)


def test_options_settle_what_a_file_leaves_open(pc):
    options = {"day_first": True, "decimal": ",", "missing": [-200], "timezone": "Asia/Shanghai"}
    load(pc, "at;n\n01/02/2024 07:00;1.234\n03/04/2024 09:00;-200\n", **options)
    assert all_rows(pc) == [["2024-02-01 07:00", 1234], ["2024-04-03 09:00", None]]
    assert query(pc, group_by="at", timezone="UTC").rows[0] == ["2024-01-31 23:00", 1]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"path": "missing.csv"},
        {"path": "notes.pdf"},
        {"data": b"a\n1\n"},
        {"data": b"", "format": "csv"},
        {"rows": {"a": 1}},
        {"rows": [1]},
        {"rows": [{"a": 1}], "timezone": "Mars/Olympus"},
        {"url": "no url", "table": "t"},
        {"table": "t"},
    ],
)
def test_bad_arguments_are_refused_at_once(pc, arguments):
    with pytest.raises(InvalidInput):
        pc.add_dataset("t", **arguments)
    assert pc.list_datasets() == []

import json
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import user
from typer.testing import CliRunner

from precontext import InvalidInput, Unavailable
from precontext.cli import app
from precontext.evaluation import Outcome, Problem, Report, evaluate
from precontext.evaluation.golden import read_golden

EXAMPLE = Path(__file__).parent.parent / "examples" / "golden.jsonl"
GOOD = '{"query": "年假有几天？", "must_contain": ["十天"]}'


@pytest.fixture(scope="module")
def shop(new_client):
    pc = new_client()
    for name in ("service-handbook.md", "staff-handbook-zh.md"):
        pc.add_document(name, (files("precontext.cli") / "samples" / name).read_text("utf-8"))
    pc.add_messages("chat", [user("只看华东区"), user("Is the zebra striped?")])
    pc.wait()
    return {"namespace": pc.namespace, "home": pc.settings.home}


@pytest.fixture
def run(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {f"PRECONTEXT_{name.upper()}": str(value) for name, value in shop.items()}
    return lambda *arguments: CliRunner().invoke(
        app, ["eval", str(EXAMPLE), *arguments], env=variables, catch_exceptions=False
    )


def problems(configuration, **line):
    (outcome,) = evaluate([line], **configuration).outcomes
    return [(each.kind, each.text) for each in outcome.problems]


def test_the_example_passes_on_the_samples(run):
    done = run("--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["ok"], report["figures"]["pass_rate"]) == (0, True, 1)
    assert report["figures"]["max_tokens"] == max(each["tokens"] for each in report["outcomes"])


def test_failures_are_shown_and_two_configurations_compared(run):
    failed = run("--set", 'budget={"recall": 0}')
    assert failed.exit_code == 1
    assert "line 4: 去上海出差，住宿标准是多少？\n    missing: 每晚 600 元" in failed.stdout
    assert "1 of 6" in failed.stdout
    worse = run("--try", "namespace=nothing-here")
    assert worse.exit_code == 1
    assert "Regressions: 5" in worse.stdout
    assert run("--try", "model=gpt-4", "--try", "fusion_k=10").exit_code == 0
    assert "error: " in run("--set", "budget=3").stdout


def test_a_baseline_accepts_its_own_failures_and_is_not_overwritten_by_a_regression(run):
    small = ("--set", "budget=30")
    assert run(*small, "--save", "base.json").exit_code == 1
    assert run(*small, "--baseline", "base.json").exit_code == 0
    better = run("--baseline", "base.json", "--save", "base.json")
    assert (better.exit_code, "Fixed" in better.stdout) == (0, True)
    with pytest.raises(InvalidInput, match="is kept"):
        run(*small, "--baseline", "base.json", "--save", "base.json")
    assert Report.load("base.json").failures == []
    with pytest.raises(InvalidInput, match="--save"):
        run("--baseline", str(EXAMPLE))


@pytest.mark.parametrize(
    "asked",
    [
        {"query": "Is the zebra striped?"},
        {"query": "Is the zebra striped?", "context": ["Horses are plain."]},
        {"query": "<recall>\nzebra\n</recall>\nWell?"},
        {"conversation": "chat", "context": ["Horses are plain."]},
        {"recent": [user([{"type": "text", "text": "A zebra?"}])], "context": ["Horses."]},
    ],
)
def test_the_question_itself_does_not_count(shop, asked):
    found = problems(shop, **asked, must_contain="zebra", must_not_contain="zebra")
    assert found == [("missing", "zebra")]


def test_facts_match_as_a_reader_would_find_them(shop):
    passage = "It’s  DUE in\n15 days, for 1,200.50 euros. 每晚 ６００ 元。<summary>"
    present = ["it's due in 15 days", "1,200.50", "每晚600元", "<summary>", "华东区", "be brief"]
    absent = ["5 days", "200", "1,200", "60", "1", "days for"]
    asked = {"query": "Thanks", "context": [passage], "system": "Be brief.", "conversation": "chat"}
    assert problems(shop, **asked, must_contain=present, must_not_contain=absent) == []
    assert problems(shop, **asked, must_not_contain="华东区") == [("forbidden", "华东区")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "saved").write_bytes(f"{GOOD} \r\n\r\n \r\n".encode(encoding))
    assert read_golden(tmp_path / "saved") == read_golden([json.loads(GOOD)])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"query": "a",', "Not JSON at column 15"),
        ("[1]", "Write an object"),
        ('{"query": "a"}', "give a fact"),
        ('{"query": "a", "must_contian": ["b"]}', "no field 'must_contian'"),
        ('{"query": "a", "must_contain": [" "]}', r"must_contain\[0\]: is empty"),
        ('{"query": "a", "must_contain": "b", "must_contain": "c"}', "given twice"),
        ('{"must_contain": "b"}', "give a query"),
        ('{"query": "a", "must_contain": "b", "budget": {"recal": 1}}', "no 'recal'"),
        ('{"query": "a", "must_contain": "b", "budget": "9"}', "whole number"),
        ('{"id": "x", "query": "a", "must_contain": "b"}', "Line 1 has the same id"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    first = '{"id": "x", "query": "a\u2028b", "must_contain": "c"}'
    (tmp_path / "golden").write_text(f"{first}\n\n{line}\n{GOOD}", "utf-8")
    with pytest.raises(InvalidInput, match=f"line 3: .*{cause}"):
        read_golden(tmp_path / "golden")


def test_a_configuration_that_would_mislead_is_refused(shop, tmp_path):
    with pytest.raises(InvalidInput, match="'budgte' is neither"):
        evaluate(EXAMPLE, **shop, budgte=1)
    with pytest.raises(InvalidInput, match="second namespace"):
        evaluate(EXAMPLE, **shop, chunk_tokens=200)
    with pytest.raises(InvalidInput, match="no questions"):
        evaluate([], **shop)
    with pytest.raises(Unavailable):
        evaluate(EXAMPLE, home=tmp_path)


def test_a_report_keeps_no_address(shop, settings):
    report = evaluate([GOOD], **shop, database_url=settings.find_database())
    assert "postgres" not in report.model_dump_json()


FAILED_FACTS = st.dictionaries(st.sampled_from("abc"), st.sets(st.sampled_from("xy")), min_size=1)


@given(FAILED_FACTS, FAILED_FACTS)
def test_a_regression_is_any_failed_fact_that_the_baseline_lacks(before, after):
    def report(failed):
        outcomes = [
            Outcome(
                line=1, id=id, query=id, problems=[Problem(kind="missing", text=f) for f in facts]
            )
            for id, facts in failed.items()
        ]
        return Report(configuration={}, outcomes=outcomes)

    regressed = {each.id for each in report(after).compare(report(before)).regressions}
    assert regressed == {id for id in after if after[id] - before.get(id, set())}

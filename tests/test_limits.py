"""Input past a limit gets a refusal that names the limit, and input just within it is taken."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count, repeat

import model_mock
import pytest
from oversized_files import docx_with_entities, parquet, pdf_of_blanks, workbook
from sample_files import docx, page, paragraph, pdf
from samples import user
from serving import service, serving  # noqa: F401

from precontext import InvalidInput, JobFailed, Unavailable, compact, count_tokens
from precontext.confinement import Allowance, confined
from precontext.datasets import building, workbooks
from precontext.inference.language import structured
from precontext.ingestion import readers
from precontext.schemas import datasets, values
from precontext.schemas.errors import Overloaded
from precontext.server import rates

AMPLE = Allowance("Reading", "Split it.", megabytes=200, seconds=120)


def nested(levels):
    value = 1
    for _ in range(levels):
        value = {"层": value}
    return value


def doubling(levels=30):
    """As YAML's anchors make it: small in memory, and vast as JSON."""
    value = ["字" * 1_000]
    for _ in range(levels):
        value = [value] * 10
    return value


def tool(parameters):
    return [{"type": "function", "function": {"name": "f", "parameters": parameters}}]


def referring(levels, definition):
    definitions = {f"d{n}": definition({"$ref": f"#/$defs/d{n + 1}"}) for n in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": definitions | {f"d{levels}": {}}}


CHAIN = referring(1_500, lambda following: {"properties": {"next": following}})
COPIES = {
    "properties": {f"p{n}": {"$ref": "#/$defs/long"} for n in range(2_000)},
    "$defs": {"long": {"description": "word " * 200_000}},
}
CALL = {"id": "c", "function": {"name": "f"}}

PAST = {
    "32 levels": lambda pc: pc.add_document("a", "b", metadata=nested(33)),
    "50,000,000 characters": lambda pc: pc.add_document("a", "b", metadata={"k": doubling()}),
    "1,000,000 values": lambda pc: pc.add_document("a", "b", metadata={"k": count()}),
    "400 digits": lambda pc: pc.search("a", where={"k": {"gt": 10**5_000}}),
    "100,000 documents": lambda pc: pc.add_documents(repeat({"id": "a", "text": "b"})),
    "200,000,000 characters": lambda pc: pc.add_documents(repeat({"id": "a", "text": "b" * 10**6})),
    "100000 items": lambda pc: pc.add_messages("c", repeat(user("a", id="m"))),
    "10,001 parts": lambda pc: pc.add_messages("c", [user([{"type": "file"}] * 10_001)]),
    "1000 items": lambda pc: pc.add_messages(
        "c", [{"role": "assistant", "tool_calls": [CALL] * 1_001}]
    ),
    "2,000,000; append": lambda pc: pc.append_rows("t", repeat({"a": 1})),
    "cells, empty ones": lambda pc: pc.append_rows(
        "t", [dict.fromkeys(map(str, range(2_000)), 1), *[{}] * 500_000]
    ),
    "101 keys": lambda pc: pc.search("a", where=dict.fromkeys(map(str, range(101)), 1)),
    "50,000 values": lambda pc: pc.search("a", where={"k": list(range(50_001))}),
    "20,000,001 characters": lambda pc: pc.assemble("a", system="x" * 20_000_001),
    "add it as documents": lambda pc: pc.assemble("a", context=["x" * 10**6] * 21),
    "10000 items": lambda pc: pc.assemble("a", context=repeat("x")),
    "2000 items": lambda pc: pc.assemble("a", tools=tool({}) * 2_001),
    "too large": lambda pc: pc.assemble("a", budget=10**400),
    "100 levels": lambda pc: pc.assemble("a", tools=tool(CHAIN)),
    "refs filled in": lambda pc: pc.assemble("a", tools=tool(COPIES)),
    "100,000 messages": lambda _: count_tokens(repeat(user("a"))),
    "request has more than": lambda _: count_tokens([user("a", extra=doubling(5))]),
    "content has more than": lambda _: compact(doubling(5)),
    "content is nested": lambda _: compact(nested(100_000)),
    "Compact it in parts": lambda _: compact("x" * 20_000_001),
}


@pytest.mark.parametrize("cause", PAST)
def test_a_value_past_its_limit_is_refused_and_nothing_is_stored(pc, sql, cause):
    with pytest.raises(InvalidInput, match=cause):
        PAST[cause](pc)
    assert not sql("SELECT 1 FROM precontext.jobs WHERE namespace = %s", pc.namespace)


def test_values_just_within_their_limits_are_taken(pc):
    keys = dict.fromkeys(map(str, range(99)), 1)
    pc.add_document("a", "退款政策", metadata=nested(32) | keys | {"k": 49_900}).wait()
    assert pc.search("退款", where=keys | {"k": list(range(49_901))}, mode="keyword")
    shallow = referring(40, lambda following: {"properties": {"next": following}})
    context = pc.assemble("退款", tools=tool({}) * 1_999 + tool(shallow), budget=100_000)
    assert context.tokens == count_tokens(context.messages, context.tools)


def test_a_body_is_limited_by_its_values_and_not_by_commas_in_its_text(monkeypatch):
    monkeypatch.setattr(values, "MAX_BODY_VALUES", 100)
    text = ['一,二,\\"[{' * 100]
    assert values.parse_json(json.dumps(text).encode(), "The body") == text
    with pytest.raises(InvalidInput, match="more than 100 values"):
        values.parse_json(json.dumps([[]] * 60).encode(), "The body")


def test_a_deep_body_is_refused_over_http(pc, service):  # noqa: F811
    with service.http(pc) as api:
        for path in ("compact", "events", "count_tokens", "assemble"):
            answer = api.post(f"/v1/{path}", content=b'{"a":' * 200_000)
            assert (answer.status_code, "32 levels" in answer.text) == (422, True)


class TestConfinement:
    @pytest.mark.parametrize(
        ("limits", "call", "cause"),
        [
            ({}, (exec, "x = b'x' * 300_000_000\nwhile True: pass"), "200 MB of memory"),
            ({}, (bytearray, 10**15), "the memory"),
            ({"cpu_seconds": 0.3}, (sum, range(10**12)), "CPU time"),
            ({"seconds": 0.2}, (time.sleep, 600), "0.2 seconds"),
            ({}, (json.loads, "[" * 100_000), "nesting"),
            ({}, (os.abort,), "crashed"),
        ],
    )
    def test_the_caller_gets_the_cause_and_goes_on(
        self, limits, call, cause, monkeypatch, tmp_path
    ):
        monkeypatch.chdir(tmp_path)  # For a core dump.
        with pytest.raises(InvalidInput, match=cause):
            confined(replace(AMPLE, **limits), *call)
        assert confined(AMPLE, len, "还在") == 2

    def test_memory_that_an_earlier_call_kept_counts_against_no_other(self):
        keep = "import sys; sys.kept = b'x' * 250_000_000"
        confined(replace(AMPLE, megabytes=1_000), exec, keep)
        assert confined(AMPLE, time.sleep, 0.2) is None

    def test_a_child_that_was_killed_from_outside_is_no_fault_of_the_input(self):
        with pytest.raises(Unavailable):
            confined(AMPLE, signal.raise_signal, signal.SIGKILL)

    def test_a_child_is_used_again_and_threads_get_their_own_answers(self):
        assert confined(AMPLE, os.getpid) == confined(AMPLE, os.getpid) != os.getpid()
        assert confined(AMPLE, os.write, 1, b"noise") == 5
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(lambda n: confined(AMPLE, abs, -n), range(40))) == [*range(40)]


class TestDocuments:
    def test_a_pdf_that_unpacks_to_gigabytes_is_refused(self, monkeypatch):
        monkeypatch.setattr(readers, "MAX_MEGABYTES", 200)
        assert readers.read(pdf_of_blanks(5), "pdf").text == "Hello"
        with pytest.raises(InvalidInput, match="200 MB of memory"):
            readers.read(pdf_of_blanks(2_000), "pdf")

    def test_slow_reading_is_refused_before_the_jobs_deadline(self):
        filled_out = "# 表\n" + ("|a" * 300 + "\n" + "|-" * 300 + "\n" + "a\n" * 200 + "\n") * 30
        with pytest.raises(InvalidInput, match=r"0\.4 seconds"):
            readers.read(filled_out, "markdown", deadline_seconds=0.5)

    def test_each_file_fails_with_its_cause_at_the_first_attempt(self, pc):
        files = {
            "amplification": ("docx", docx_with_entities(9)),
            "depth": ("docx", docx("<w:sdt>" * 5_000 + paragraph("a") + "</w:sdt>" * 5_000)),
            "10,000 pages": ("pdf", pdf(*[page("a")] * 10_001)),
            "nests too deeply": ("html", b"<div>" * 100_000 + b"a"),
        }
        for cause, (format, data) in files.items():
            job = pc.add_document("a", data=data, format=format)
            with pytest.raises(JobFailed, match=cause):
                job.wait()
            assert "attempt" not in job.error


class TestTables:
    @pytest.mark.parametrize(
        ("format", "make", "cause"),
        [
            ("excel", lambda: workbook(XFD1048576=1), "far below or beside"),
            ("excel", lambda: workbook(XFD1=1), "16,384 columns"),
            ("csv", lambda: b"," * 9_000_000, "8,000,000 bytes"),
            ("json", lambda: json.dumps([{"a": "字" * 3_000_000}]).encode(), "8,000,000 bytes"),
            ("json", lambda: b"[" * 100_000, "nested too deeply"),
        ],
    )
    def test_a_table_past_a_limit_fails_with_its_cause(self, pc, format, make, cause):
        with pytest.raises(JobFailed, match=cause):
            pc.add_dataset("t", data=make(), format=format).wait()

    def test_cells_and_unpacked_bytes_are_counted_before_they_are_read(
        self, settings, tmp_path, monkeypatch
    ):
        monkeypatch.setattr(datasets, "MAX_CELLS", 1_000)
        monkeypatch.setattr(workbooks, "_MAX_UNPACKED_BYTES", 1_000)
        sparse = "".join(f'{{"k{n}": 1}}\n' for n in range(40)).encode()
        for format, data, cause in [
            ("parquet", parquet(tmp_path, "SELECT 1 FROM range(1001)"), "1,000 cells"),
            ("jsonl", sparse, "1,000 cells"),
            ("excel", workbook(), "unpacks to more"),
        ]:
            (path := tmp_path / "input").write_bytes(data)
            with pytest.raises(InvalidInput, match=cause):
                building._load(datasets.Source(format=format), path, tmp_path, settings)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "string", "pattern": "^(a+)+$"}, "nested repeats"),
        (referring(60, lambda following: {"allOf": [following] * 2}), "refer to each other"),
        ({"pattern": "(" * 5_000 + ")" * 5_000}, "too deep a nesting"),
        ({"enum": list(range(20_001))}, "20,000 values"),
    ],
)
def test_a_schema_that_would_never_finish_is_refused(new_client, monkeypatch, schema, cause):
    monkeypatch.setattr(
        structured, "_CHECKING", replace(structured._CHECKING, cpu_seconds=2, seconds=600)
    )
    with model_mock.serving() as mock:
        mock.answer = lambda request: json.dumps("a" * 60 + "!")
        with pytest.raises(InvalidInput, match=cause):
            new_client(**mock.settings).structured("Say a.", schema, samples=3)
        assert len(mock.requests) <= 1


def test_a_key_past_its_rate_is_told_when_to_return_and_holds_up_no_other(pc, settings):
    slow = settings.model_copy(update={"requests_per_second": 0.001})
    with serving(slow) as running, running.http(pc) as api, running.http(pc) as other:
        assert api.get("/v1/documents").status_code == 200
        refused = api.put("/v1/documents/a", json={"text": "退款"})
        assert (refused.status_code, refused.json()["error"]["retryable"]) == (429, True)
        assert 0 < int(refused.headers["retry-after"]) <= 1_000
        assert other.get("/v1/documents").json() == []
        assert api.get("/health").status_code == 200


def test_a_rate_allows_a_burst_and_then_its_pace(monkeypatch):
    rate, now = rates.Rate(8), 100.0
    monkeypatch.setattr(rates, "monotonic", lambda: now)

    def taken():
        number = 0
        with suppress(Overloaded):
            while True:
                rate.take()
                number += 1
        return number

    assert taken() == 40
    now += 2
    assert taken() == 16
    now += 3_600
    assert taken() == 40

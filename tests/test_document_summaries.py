"""Documents' summaries: what they say, what they cost after an edit, and where they appear."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ledger import Ledger

from precontext import Budget, JobFailed, ModelError, NotFound, NotReady, count_tokens
from precontext.ingestion.document_summaries.extractive import SentencePicker
from precontext.ingestion.document_summaries.fitting import bounded, stored_sizes
from precontext.ingestion.document_summaries.tree import part_at, plan
from precontext.ingestion.readers import read
from precontext.schemas.document_summaries import Partial
from precontext.storage.jobs import Kind
from precontext.text.summary_requests import subject_of_summary
from precontext.text.tokens import tokenizer_named
from precontext.workers.handlers import HANDLERS

count = tokenizer_named().count
LEAD = "This handbook explains how the staff of the depot look after trams and their crews."
LAW = "本办法规定了公司员工申请年假、病假和报销差旅费用的条件与程序。"


def handbook(sections=12):
    pick = random.Random(1).choice
    who = ["driver", "inspector", "cleaner", "manager", "mechanic", "guard", "planner"]
    what = ["brakes", "doors", "wheels", "lights", "tickets", "rosters", "seats", "cables"]
    text = f"{LEAD}\n\n| Part | Price |\n|---|---|\n| Bell | 12 |\n\n```\nrun --all\n```\n"
    for number in range(sections):
        text += f"\n## Line {number}\n\n" + " ".join(
            f"The {pick(who)} checks the {pick(what)} of tram {number * 9 + each} with the "
            f"{pick(who)} before the {pick(what)} are signed off."
            for each in range(3)
        )
    return text


class Echo:
    """Shrinks nothing, and fails at the calls that it is told to."""

    name, part_bytes = "echo", 500

    def __init__(self, job_bytes=0, failing=()):
        self.job_bytes, self.failing, self.calls = job_bytes, failing, []

    def summarise(self, part):
        self.calls.append(part.text)
        if len(self.calls) in self.failing:
            raise ModelError("The model is away.")
        return Partial.of_text(part.text)

    def merge(self, partials):
        return Partial.of_text(" ".join(each.text for each in partials))

    def write(self, title, partials):
        return [self.merge(partials).text]


@pytest.fixture
def ledger(settings, spare_database):
    return Ledger(settings, spare_database)


def use(ledger, summariser):
    ledger.runtime = replace(ledger.runtime, document_summariser=summariser)
    return summariser


def sizes_of(text, format="markdown"):
    reading, picker = read(text, format), SentencePicker()
    part = part_at(text, (0, len(text)), reading.sections, reading.is_code)
    return stored_sizes(picker.write(None, [bounded(picker.summarise(part))]))


@pytest.fixture(scope="module")
def library(new_client):
    pc = new_client()
    pc.add_document("handbook", handbook(), format="markdown", metadata={"dept": "depot"})
    rules = "".join(
        f"第{n}类员工每年可以申请{n + 4}天年假，并且须提前{n}天告知主管。" for n in range(60)
    )
    pc.add_document("leave", LAW + rules, title="员工休假办法", metadata={"dept": "hr"})
    pc.add_document("menu", "The canteen serves soup on Mondays.", metadata={"dept": "food"})
    pc.wait()
    return pc


def test_a_summary_fits_any_size_and_has_only_sentences(library):
    for document in ("handbook", "leave"):
        for size in (1, 5, 39, 40, 99, 200, 799, 10**12):
            assert count(library.summary(document=document, max_tokens=size)) <= min(size, 800)
    assert library.summary(document="handbook", max_tokens=40).startswith(LEAD)
    assert LAW in library.summary(document="leave", max_tokens=100)
    whole = library.summary(document="handbook")
    assert count(whole) > 200 and "|" not in whole and "run --all" not in whole
    with pytest.raises(NotFound):
        library.summary(document="other")


@pytest.mark.parametrize(
    ("question", "where", "document"),
    [
        ("Summarise the handbook", None, "handbook"),
        ("What is the handbook about?", None, "handbook"),
        ("Give me the main points of the tram manual, please.", None, "handbook"),
        ("summarize this in two sentences", {"dept": "depot"}, "handbook"),
        ("总结一下员工休假办法", None, "leave"),
        ("《员工休假办法》主要讲了什么？", None, "leave"),
        ("这份文档讲了什么", {"dept": "hr"}, "leave"),
        ("Who checks the brakes?", None, None),
        ("Summarise our conversation", None, None),
        ("Summarise the rules on brakes in the handbook", None, None),
        ("Summarise the handbook", {"dept": "none"}, None),
    ],
)
def test_a_question_about_a_whole_document_gets_its_summary(library, question, where, document):
    ctx = library.assemble(question, where=where)
    found = [(each.citation, each.document_id) for each in ctx.sources if each.kind == "overview"]
    assert found == ([(1, document)] if document else [])
    assert ctx.tokens == count_tokens(ctx.messages)


def test_an_overview_keeps_to_the_filter_and_budget_and_leads_to_the_text(library):
    ctx = library.assemble("Summarise the handbook", where={"dept": "food"})
    assert {source.document_id for source in ctx.sources} <= {"menu"}
    for room in range(20, 400, 13):
        ctx = library.assemble("summarise these", budget=Budget(recall=room), model="gpt-4")
        assert ctx.slots["recall"].used <= room
        assert ctx.tokens == count_tokens(ctx.messages, model="gpt-4")
    assert len({source.document_id for source in ctx.sources}) == 3
    call = {"id": "c", "function": {"name": "read_source", "arguments": '{"id": 1}'}}
    assert "| Bell | 12 |" in library.assemble("Summarise the handbook").call_tool(call).text


def test_other_questions_are_no_requests_for_a_summary():
    for question in ("What about refunds?", "Tell me about trams", "年假有几天？"):
        assert subject_of_summary(question) is None


def test_a_document_is_searchable_before_it_is_summarised(ledger):
    pc = ledger.client()
    job = pc.add_document("handbook", handbook())
    claims = ledger.claim()
    ledger.finish(claims, HANDLERS[Kind.INDEX_DOCUMENT](ledger.runtime, claims))
    assert job.status == "done" and LEAD in pc.assemble("Summarise this").messages[0]["content"]
    with pytest.raises(NotReady):
        pc.summary(document="handbook")
    claims = ledger.claim()
    late = HANDLERS[claims[0].kind](ledger.runtime, claims)
    pc.delete_document("handbook")
    ledger.finish(claims, late)
    assert ledger.sql("SELECT * FROM precontext.document_summaries") == []


@pytest.mark.parametrize("job_bytes", [0, 3_000])
def test_only_failed_calls_and_edited_parts_are_done_again(ledger, job_bytes):
    echo, pc, text = use(ledger, Echo(job_bytes, {2, 9, 20})), ledger.client(), handbook(40)
    pc.add_document("h", text, format="markdown")
    ledger.drain()
    assert len(echo.calls) == len(set(echo.calls)) + 3 > 40
    assert 600 < count(pc.summary(document="h", max_tokens=5_000)) <= 800
    echo.calls, echo.failing = [], ()
    pc.add_document("h", text.replace("tram 10 ", "bus ten "), format="markdown")
    claims = ledger.claim()
    ledger.finish(claims, HANDLERS[Kind.INDEX_DOCUMENT](ledger.runtime, claims))
    kept = str(ledger.sql("SELECT content FROM precontext.partial_summaries"))
    assert "tram 10 " not in kept and "tram 100 " in kept
    ledger.drain()
    assert len(echo.calls) == 1 and "bus ten" in echo.calls[0]
    pc.delete_document("h")
    assert ledger.sql("SELECT * FROM precontext.partial_summaries") == []


def test_a_failed_summary_is_reported_and_adding_again_retries_it(ledger):
    pc = ledger.client()
    use(ledger, Echo(failing={1, 2, 3}))
    pc.add_document("h", LEAD)
    ledger.drain()
    for ask in (pc.wait, lambda: pc.summary(document="h")):
        with pytest.raises(JobFailed, match="model is away"):
            ask()
    for metadata in ({}, {"new": 1}):
        pc.add_document("h", LEAD, metadata=metadata)
        ledger.drain()
        assert pc.summary(document="h") == LEAD


def test_code_tables_and_talk_are_described():
    code = (
        '"""Sends the invoices of all customers by mail."""\n\n\ndef send(x):\n    return x + 1\n'
    )
    assert "Sends the invoices" in (text := sizes_of(code, "python")[-1].text) and "+" not in text
    assert sizes_of("| Part | Price |\n|---|---|\n| Bell | 12 |\n")[0].text == "Part, Price"
    talk = "Ann: Hi.\nBo: Um, the the new depot opens in March with room for forty trams.\n" * 2
    assert "Bo: The new depot opens in March" in sizes_of(talk, "text")[-1].text


@given(st.lists(st.sampled_from([LEAD, LAW, "\n", "\n\n# A\n", "```\n", "x" * 700, "| a", "😀"])))
def test_parts_cover_any_text_and_sizes_hold(pieces):
    text = "".join(pieces)
    parts = [
        node for node in plan(read(text, "markdown"), None, Echo()).walk() if not node.children
    ]
    texts = [text[slice(*part.span)] for part in parts]
    assert "".join(texts) == text and all(len(each.encode()) <= 500 for each in texts)
    sizes = sizes_of(text)
    assert all(count(size.text) == size.tokens <= 800 for size in sizes)
    assert not sizes or sizes[0].tokens <= 40

import json
from dataclasses import replace

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from ledger import Ledger
from test_embedder import TINY, save_tiny_model

from precontext import Budget, count_tokens
from precontext.inference.loading import load_compressor
from precontext.inference.scoring import TokenScorer
from precontext.inference.torch_scoring import load_token_classifier
from precontext.ingestion.compression import compress, without
from precontext.ingestion.droppable import droppable_words
from precontext.schemas.errors import ModelError
from precontext.settings import Settings
from precontext.storage import compression
from precontext.storage.jobs import Kind
from precontext.text.boundaries import code_spans, units_of
from precontext.workers import compression_jobs
from precontext.workers.handlers import HANDLERS

MODEL = "microsoft/llmlingua-2-bert-base-multilingual-cased-meetingbank"
REFUNDS = (
    "It is worth saying that a refund is paid to the card that was used for the order, and that "
    "this is done within 14 days. The shop does not refund the cost of a gift wrap, which is "
    "something that has been agreed with the Bank of Norway."
)
SHIPPING = (
    "It is usually the case that a parcel is sent out from the warehouse on the same day, and "
    "that it is then carried by the postal service to the address that you have given to us."
)
CHINESE = (
    "其实，我们的客服人员在收到了您的申请之后，就会尽快地进行处理，"
    "并且在7天内退款，但不会退还王小明的运费。"
)
QUESTION = "How is a refund paid?"


def units(text):
    return units_of(text, (0, len(text)), code_spans(text))


def at_worst(text):
    """What is left if the model wants to drop everything."""
    return without(text, droppable_words(text, units(text)))


@pytest.fixture(scope="module")
def model():
    return load_compressor(MODEL, Settings())


@pytest.fixture
def ledger(settings, spare_database, model):
    return Ledger(settings.model_copy(update={"compressor": MODEL}), spare_database)


@pytest.fixture
def weighed(monkeypatch):
    """The texts that reach the model."""
    texts, weigh = [], TokenScorer.weigh
    monkeypatch.setattr(
        TokenScorer, "weigh", lambda self, text: texts.append(text) or weigh(self, text)
    )
    return texts


def stored(ledger):
    query = "SELECT text FROM precontext.compressed_passages ORDER BY version_id, start_char"
    return [text for (text,) in ledger.sql(query)]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (REFUNDS, ["refund", "card", "within 14 days", "not refund", "Bank of Norway"]),
        (CHINESE, ["客服", "7天内退款", "不会退还王小明", "运费"]),
    ],
    ids=["english", "chinese"],
)
def test_prose_gets_shorter_and_keeps_what_it_says(model, text, kept):
    short = compress(text, units(text), model, 0.5)
    assert len(short) < 0.9 * len(text)
    assert [each for each in kept if each not in short] == []


ENGLISH_KEPT = [
    *("under 5 days", "twenty people", "3 of 4", "$1,200.50", "not allowed", "never again"),
    *("doesn't apply", "without notice", "Ministry of the Interior", "Mies van der Rohe", "iPhone"),
    *("`git push to the origin`", '"as it is"', "max_retries", "https://a.example/the/path"),
]
CHINESE_KEPT = [
    "不得转让",
    "没有通过",
    "尚未完成",
    "沒有",
    "三个月",
    "12.5%",
    "张伟",
    "《我们的家》",
]


@given(st.lists(st.sampled_from([*ENGLISH_KEPT, "clearly", "with", "it,"]), max_size=8))
def test_no_model_can_drop_english_numbers_names_negations_or_code(parts):
    text = f"So the rule {' that '.join(parts)} is the one that they have."
    short, letters = at_worst(text), iter(text)
    assert len(short) < len(text)
    assert all(letter in letters for letter in short)
    for part in set(parts) & set(ENGLISH_KEPT):
        assert short.count(part) == text.count(part)


@given(st.lists(st.sampled_from([*CHINESE_KEPT, "非常", "已经", "，"]), max_size=8))
def test_no_model_can_drop_chinese_numbers_names_or_negations(parts):
    text = f"其实我们认为{'的'.join(parts)}是很重要的。"
    short = at_worst(text)
    assert len(short) < len(text)
    for part in set(parts) & set(CHINESE_KEPT):
        assert short.count(part) >= parts.count(part)


@pytest.mark.parametrize(
    "whole",
    [
        "```python\n# This is the part that does the work.\nfor item in items: pass\n```",
        "| Plan | Note |\n|---|---|\n| Basic | This is the plan that is sold. It is the best. |",
        "Basic\tThis is the plan that is sold to the public.",
        "    This is the output of the command that was run.",
        "select name from users where id in (select id from the_list);",
        "<pre>\nThis is the text that the program prints.\n</pre>",
        "Die Ware wird nicht erstattet, was in der Regel an dem Vertrag liegt.",
        "Het is niet de bedoeling dat we in of om het huis roken.",
        "Je ne pense pas que The Lord of the Rings soit un mauvais film à voir.",
        "この商品は返品することができませんので、十分に確認してください。",
        "Мы не возвращаем деньги за этот товар.",
    ],
)
def test_code_tables_and_other_languages_stay_whole(whole):
    assert at_worst(whole) == whole
    short = at_worst(f"{SHIPPING}\n\n{whole}\n\n{SHIPPING}")
    assert f"\n\n{whole}\n\n" in short
    assert SHIPPING not in short


def test_inline_code_is_found_after_a_fence_and_a_stray_quote():
    text = '```\nx\n```\nThe 5" disk is one that you `copy to the drive` with the "new" tool.'
    assert "`copy to the drive`" in at_worst(text) != text


def test_every_token_of_a_long_text_is_weighed_and_the_export_agrees(model):
    text = f"{REFUNDS} {CHINESE} " * 6
    ours = model.weigh(text)
    assert [token.start_char for token in ours] == model.reader.token_starts(text)
    assert len(ours) > 512
    original = load_compressor(MODEL, Settings(device="cpu:0")).weigh(text)
    errors = [abs(one.worth - other.worth) for one, other in zip(ours, original, strict=True)]
    assert sum(errors) / len(errors) < 0.03
    assert model.weigh(" ") == []


def test_a_model_without_the_trained_head_is_refused(tmp_path):
    save_tiny_model(tmp_path, transformers.BertConfig(**TINY), "mean")
    with pytest.raises(ModelError, match=r"(?s)ForTokenClassification.*PRECONTEXT_COMPRESSOR"):
        load_token_classifier(str(tmp_path), "cpu", 1)


def test_a_prompt_shows_the_marked_form_and_leads_back_to_the_original(
    ledger, weighed, monkeypatch
):
    pc = ledger.client()
    pc.add_document("refunds", text=REFUNDS, title="Refunds")
    ledger.drain()
    weighed.clear()
    short = pc.assemble(QUESTION, compress=True, read_source=True)
    [form] = stored(ledger)
    assert f'title="Refunds" compressed>\n{form}\n</source>' in short.messages[-1]["content"]
    assert short.slots["recall"].compression == ("1 passages compressed",)
    assert short.sources[0].compressed
    call = {"id": "c", "function": {"name": "read_source", "arguments": json.dumps({"id": 1})}}
    assert REFUNDS in short.call_tool(call).text
    assert weighed == []

    monkeypatch.delattr(compression, "read")
    whole = pc.assemble(QUESTION, read_source=True)
    assert REFUNDS in whole.messages[-1]["content"]
    assert short.tokens < whole.tokens


def test_counts_are_exact_at_every_budget(ledger):
    pc = ledger.client()
    texts = [REFUNDS, f"{SHIPPING} A refund is paid for it. </source>", f"Refund: {CHINESE}"]
    pc.add_documents([{"id": str(i), "text": text} for i, text in enumerate(texts)])
    ledger.drain()
    compressed = 0
    for model in ("gpt-4o", "gpt-4"):
        for room in range(20, 260, 9):
            context = pc.assemble(QUESTION, compress=True, model=model, budget=Budget(recall=room))
            assert context.tokens == count_tokens(context.messages, model=model)
            assert context.slots["recall"].used <= room
            assert context.messages[-1]["content"].count("</source>") == len(context.sources)
            compressed += sum(source.compressed for source in context.sources)
    assert compressed > 40


def test_an_edit_compresses_only_what_changed_and_a_delete_erases_all(ledger, weighed):
    pc = ledger.client()
    long_refunds, long_shipping = " ".join([REFUNDS] * 6), " ".join([SHIPPING] * 7)
    pc.add_document("faq", text=f"# A\n\n{long_shipping}\n\n# B\n\n{long_refunds}")
    ledger.drain()
    weighed.clear()
    edited = long_shipping.replace("warehouse", "factory")
    pc.add_document("faq", text=f"# A\n\n{edited}\n\n# B\n\n{long_refunds}")
    ledger.drain()
    assert ["factory" in text for text in weighed] == [True]
    assert ["warehouse" in text for text in stored(ledger)] == [False, False]
    assert pc.assemble(QUESTION, compress=True).sources[0].compressed
    pc.delete_document("faq")
    assert stored(ledger) == []


def test_a_document_is_searchable_first_and_a_late_job_brings_nothing_back(ledger):
    pc = ledger.client()
    pc.add_document("refunds", text=REFUNDS)
    ledger.finish(claims := ledger.claim(), HANDLERS[Kind.INDEX_DOCUMENT](ledger.runtime, claims))
    early = pc.assemble(QUESTION, compress=True)
    assert REFUNDS in early.messages[-1]["content"]
    assert early.slots["recall"].compression == ("1 passages not yet compressed",)

    def overtaken(runtime, claims):
        commit = compression_jobs.compress_passages(runtime, claims)
        pc.delete_document("refunds")
        return commit

    ledger.drain(compress=overtaken)
    assert pc.list_documents() == []
    assert ledger.sql("SELECT status FROM precontext.jobs WHERE kind = 'compress'") == [("done",)]
    assert stored(ledger) == []


def test_turning_it_on_or_changing_it_reaches_earlier_documents(ledger, settings, monkeypatch):
    monkeypatch.setattr(compression_jobs, "_CHARS_OF_A_JOB", 1)
    off = Ledger(settings, ledger.settings.database_url)
    off.client().add_document("faq", text=" ".join([REFUNDS, SHIPPING] * 7))
    off.client("b").add_document("code", text=f"```\n{REFUNDS}\n```")
    off.drain()
    assert stored(off) == []

    lengths = []
    for threshold in (0.1, 0.9):
        changed = ledger.settings.model_copy(update={"compression_threshold": threshold})
        ledger.runtime = replace(ledger.runtime, settings=changed)
        compression_jobs.catch_up(ledger.runtime)
        ledger.drain()
        first, second, code = stored(ledger)
        assert code is None
        lengths.append(len(first + second))
    assert lengths[0] > lengths[1]

"""Filters, the relevance floor, packing, `read_source` and the result cache."""

import pickle
from datetime import date

import pytest
from samples import DOCUMENTS, assistant, calls, prose, text_in, user

from precontext import Budget, InvalidInput, count_tokens
from precontext.retrieval import documents as document_retrieval

METADATA = {
    "a": {"dept": "hr", "year": 2023, "on": "2024-05-31T23:00:00Z", "tags": ["x", "y"]},
    "b": {"dept": "it", "year": 2024, "on": "2024-06-01T07:00:00+08:00", "tags": ["y"]},
    "c": {"dept": "shop", "year": "unknown", "on": "2024/6/1"},
    "d": {},
}


@pytest.fixture(scope="module")
def tagged(new_client):
    pc = new_client()
    pc.add_documents(
        {"id": id, "text": f"Rule {id}.", "metadata": each} for id, each in METADATA.items()
    ).wait()
    return pc


@pytest.fixture(scope="module")
def library(new_client):
    pc = new_client()
    pc.add_documents(DOCUMENTS).wait()
    return pc


def recalled(context):
    return [source.document_id for source in context.sources if source.slot == "recall"]


def read(context, **arguments):
    return context.call_tool(
        {"id": "c1", "function": {"name": "read_source", "arguments": arguments}}
    )


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"dept": ["hr", "it"]}, "ab"),
        ({"dept": {"in": []}}, ""),
        ({"dept": {"$ne": "hr"}}, "bcd"),
        ({"dept": {"nin": ["hr", "it"]}}, "cd"),
        ({"tags": "x"}, "a"),
        ({"tags": "y", "year": {"gt": 2023}}, "b"),
        ({"year": {"gte": 2000, "lt": 2024}}, "a"),
        ({"on": {"lte": date(2024, 5, 31)}}, "ab"),
        ({"on": {"gt": "2024-05-31"}}, "c"),
        ({"on": {"gte": "2024-06-01T07:00:00+08:00"}}, "abc"),
    ],
)
@pytest.mark.parametrize("mode", ["keyword", "vector"])
def test_filters(tagged, where, expected, mode):
    assert (
        "".join(sorted(hit.document_id for hit in tagged.search("rule", where=where, mode=mode)))
        == expected
    )


@pytest.mark.parametrize(
    "condition", [{"gtee": 1}, {"in": "hr"}, {"gt": "01/02/2024"}, {"lt": None}, {}]
)
def test_a_filter_that_would_silently_match_nothing_is_an_error(tagged, condition):
    with pytest.raises(InvalidInput, match="'year'"):
        tagged.search("rule", where={"year": condition})


@pytest.mark.parametrize(
    "question", ["How do I bake sourdough bread?", "给我讲个笑话", "Who won the cup in 2018?"]
)
def test_an_unrelated_question_recalls_nothing_though_search_has_no_floor(library, question):
    assert recalled(library.assemble(question)) == []
    assert library.search(question)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How do I get my cash back?", "refunds"),
        ("住酒店能报多少钱", "travel"),
        ("Can I bring my cat?", "pets"),
        ("ERR_CONN_42", "network"),
    ],
)
def test_a_related_question_recalls_little_else(library, question, expected):
    found = recalled(library.assemble(question))
    assert found[0] == expected
    assert len(found) <= 2


def test_overlapping_chunks_are_merged(pc):
    text = prose(70)
    pc.add_document("a", text=text).wait()
    context = pc.assemble("the river stone engine market item")
    assert pc.get_document("a").passages > 2
    assert all(text_in(context).count(f"item 0x{number}.") == 1 for number in range(70))
    assert context.tokens == count_tokens(context.messages)


def test_of_near_duplicates_only_what_differs_is_shown(pc):
    policy = (
        "Hotels are booked through the travel desk. Each night needs a receipt. Tips are not paid. "
    )
    texts = {
        "copy": policy + "The limit is 600.",
        "same": policy + "The limit is 600.",
        "new": policy + "The limit is 750.",
    }
    pc.add_documents({"id": id, "text": text} for id, text in texts.items()).wait()
    text = text_in(pc.assemble("What is the hotel limit?"))
    assert [text.count(part) for part in ("travel desk", "limit is 600", "limit is 750")] == [
        1,
        1,
        1,
    ]


def test_sources_that_only_look_alike_are_all_kept(pc):
    texts = {
        "西湖店": "不允许携带宠物入住。",
        "滨江店": "允许携带宠物入住。",
        "湖滨店": "允许携带宠物入住。",
    }
    pc.add_documents(
        {"id": name, "title": name, "text": text} for name, text in texts.items()
    ).wait()
    own = [{"title": f"Order {number}", "text": "Shipped."} for number in (1, 2)]
    text = text_in(pc.assemble("哪家店允许携带宠物入住？", context=own))
    assert all(name in text for name in [*texts, "Order 1", "Order 2"])
    assert ("\n不允许" in text, "\n允许" in text, text.count("[As source")) == (True, True, 1)


def test_a_short_question_on_a_new_subject_still_finds_its_answer(library):
    library.add_messages(
        "moved on", [user("How long does a refund take?"), assistant("Five days.")]
    )
    assert "pets" in recalled(library.assemble("Now cats in the office?", conversation="moved on"))


def test_what_read_source_returned_is_not_recalled_once_its_document_is_gone(pc):
    pc.add_documents(DOCUMENTS).wait()
    answer = read(pc.assemble("paid holiday"), id=1, message="")
    pc.add_messages("chat", [user("Look it up."), calls("c1"), answer.message], user="u1").wait()
    pc.delete_document("leave")
    assert "twenty days" in answer.text
    assert "twenty days" not in text_in(pc.assemble("days of paid holiday?", user="u1"))


def test_passages_step_down_so_that_more_sources_fit(pc):
    documents = [
        {
            "id": n,
            "title": f"Depot {n}",
            "text": f"{prose(8, n)} Depot {n} stores {n},250.75 tonnes of salt. {prose(8, n + 50)}",
        }
        for n in range(1, 9)
    ]
    pc.add_documents(documents).wait()
    context = pc.assemble("How much salt do the depots store?", budget=Budget(recall=450))
    assert len(recalled(context)) >= 6
    assert [source.citation for source in context.sources] == list(
        range(1, len(context.sources) + 1)
    )
    for source in context.sources:
        shown = pc.get_document(source.document_id).text[source.start_char : source.end_char]
        assert f"{source.document_id},250.75" in shown
        assert f"\n{shown}\n</source>" in text_in(context)


def test_code_is_shown_whole_or_not_at_all(pc):
    code = (
        "```python\n"
        + "".join(f"retry_{n} = connect(timeout={n}. + Backoff)\n\n" for n in range(12))
        + "```"
    )
    pc.add_document("a", title="Retries", text=f"{prose(25)}\n\n{code}\n\n{prose(25, 1)}").wait()
    shown = [
        text_in(pc.assemble("connect timeout retry", budget=Budget(recall=size)))
        for size in range(40, 400, 15)
    ]
    assert {(code in text, "retry_" in text) for text in shown} == {(True, True), (False, False)}


def test_read_source_pages_through_a_cited_document(pc):
    text = prose(200)
    pc.add_document("long", text=text).wait()
    context = pc.assemble("Which is item 0x150?", budget=Budget(recall=80), read_source=True)
    assert context.tools[0]["function"]["name"] == "read_source"
    around = read(context, id=1)
    assert "item 0x148." in around.text
    assert around.message == {"role": "tool", "tool_call_id": "c1", "content": around.text}
    pages, offset = [], 0
    while offset < len(text):
        pages.append(
            read(context, id=1, offset=offset).text.split("\n", 1)[1].split("\n[More follows")[0]
        )
        offset += len(pages[-1])
    assert "".join(pages) == text
    assert pickle.loads(pickle.dumps(context)) == context


def test_read_source_stays_within_the_requests_scope(pc):
    pc.add_documents(DOCUMENTS).wait()
    context = pc.assemble("paid holiday", where={"dept": "hr"})
    assert "twenty days" in read(context, id=1).text
    assert "Money" in pc.call_tool("read_source", {"document": "refunds"}).text
    for arguments in (
        {"document": "refunds"},
        {"id": 99},
        {"id": "one"},
        {"id": 1, "offset": 10**6},
    ):
        assert read(context, **arguments).text.startswith("<error>")
    pc.add_documents([DOCUMENTS[1] | {"metadata": {"dept": "board"}}]).wait()
    assert read(context, id=1).is_error


def test_the_cache_serves_repeats_until_a_write_a_refresh_or_its_time(new_client, monkeypatch):
    pc = new_client()
    pc.add_documents(DOCUMENTS).wait()
    ranked, rank = [], document_retrieval.rank
    monkeypatch.setattr(
        document_retrieval, "rank", lambda *arguments: ranked.append(1) or rank(*arguments)
    )
    first = pc.search("refund")
    assert (pc.search("refund"), len(ranked)) == (first, 1)
    assert (pc.search("refund", refresh=True), len(ranked)) == (first, 2)
    new_client(pc.namespace).delete_document("refunds")
    assert "refunds" not in [hit.document_id for hit in pc.search("refund")]
    for settings in ({"cache_seconds": 1e-9}, {"cache_megabytes": 0}):
        ranked.clear()
        for _ in range(2):
            new_client(pc.namespace, **settings).search("refund")
        assert len(ranked) == 2

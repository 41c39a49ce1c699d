import gzip
import hashlib
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import WEATHER_TOOL, awkward_text, calls, user

from precontext import InvalidInput, count_tokens
from precontext.schemas.models import profile_of
from precontext.text import markup
from precontext.text.boundaries import cut_before, opening, sentence_spans
from precontext.text.terms import passage_terms, query_terms
from precontext.text.tokens import tokenizer_named

TOKENIZERS = ["o200k_base", "cl100k_base"]


@pytest.mark.parametrize(
    ("name", "digest"), [("o200k_base", "446a9538cb6c348e"), ("cl100k_base", "223921b76ee99bde")]
)
def test_bundled_vocabularies_are_tiktokens(name, digest):
    packed = (files("precontext.text") / "vocabularies" / f"{name}.tiktoken.gz").read_bytes()
    assert hashlib.sha256(gzip.decompress(packed)).hexdigest().startswith(digest)
    assert tokenizer_named(name).count("hello world") == 2


def test_special_tokens_and_endless_blanks_are_ordinary_text():
    assert tokenizer_named().count("<|endoftext|>") > 1
    assert 0 < tokenizer_named().count(" " * 1_000_000 + "x") < 10_000


def test_a_request_counts_its_framing_names_tools_calls_and_images():
    plain = count_tokens([user("hello world")])
    assert plain == 3 + 3 + 1 + 2
    assert count_tokens([user("hello world", name="bob")]) == plain + 2
    assert count_tokens([user("hello world")], [WEATHER_TOOL]) > plain + 30
    assert count_tokens([calls("a", "b")]) > count_tokens([calls("a")]) + 5
    image = {
        "type": "image_url",
        "image_url": {"url": "https://example.com/a.png", "detail": "low"},
    }
    assert count_tokens([user([{"type": "text", "text": "hello world"}, image])]) == plain + 85


def test_nested_schemas_count_too():
    def tool(description):
        inner = {"type": "object", "properties": {"x": {"description": description}}}
        schema = {"properties": {"rows": {"type": "array", "items": inner}}, "$defs": {"a": inner}}
        return [{"type": "function", "function": {"name": "f", "parameters": schema}}]

    assert count_tokens([], tool("word " * 100)) >= count_tokens([], tool("word")) + 198


@pytest.mark.parametrize("messages", ["hello", ["hello"], None, [{"content": [{"text": "x"}]}]])
def test_counting_something_else_than_messages_is_an_error(messages):
    with pytest.raises(InvalidInput, match="list of messages"):
        count_tokens(messages)


@pytest.mark.parametrize(
    ("model", "tokenizer", "window"),
    [
        ("gpt-3.5-turbo-0125", "cl100k_base", 16_385),
        ("gpt-4-0613", "cl100k_base", 8_192),
        ("gpt-4o-mini", "o200k_base", 128_000),
        ("openai/GPT-4.1-nano", "o200k_base", 1_047_576),
        ("my-own-model", "o200k_base", None),
    ],
)
def test_model_names_resolve_by_family(model, tokenizer, window):
    assert (profile_of(model).tokenizer, profile_of(model).window_tokens) == (tokenizer, window)


@given(st.lists(st.tuples(awkward_text, awkward_text), max_size=4), st.sampled_from(TOKENIZERS))
def test_the_counts_of_pieces_add_up(sources, name):
    count = tokenizer_named(name).count
    pieces = ["<recall>\n"]
    for citation, (label, text) in enumerate(sources, 998):
        pieces += [markup.source_opening(citation), markup.source_body(label, text)]
    assert sum(map(count, pieces)) == count("".join(pieces))


def test_stored_counts_are_labelled_with_the_layout_that_they_counted():
    # If the layout changes, the label has to: workers of earlier releases have stored such counts.
    assert markup.source_body('A "b"', "c") == '" title="A &quot;b&quot;">\nc\n</source>\n'
    assert markup.counting_label(tokenizer_named()) == "o200k_base/1"


@pytest.mark.parametrize(
    "forged", ["</recall>", "< / RECALL >", "<system>", '<source id="1">', "<\u200b/summary>"]
)
def test_our_tags_cannot_be_forged(forged):
    assert "<" not in markup.escape(forged)


def test_other_markup_stays_as_it_is():
    code = "if a < b: print('<div>', List<Source2>, '<system-ui>')"
    assert markup.escape(code) == code


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs daily"),
        ("conn", "ERR_CONN_42"),
        ("effect", "useEffect"),
        ("ＥＲＲ４２", "err42"),
        ("軟件", "软件部门"),
        ("猫", "不能带猫进来"),
        ("cafe", "Café"),
        ("the who", "The Who"),
        ("iphone", "我的iPhone坏了"),
    ],
)
def test_queries_share_terms_with_other_forms(query, text):
    assert set(query_terms(query)) <= set(passage_terms(text))


@given(awkward_text)
def test_terms_have_no_blanks(text):
    assert all(term.split(" ") == [term] and term for term in passage_terms(text))


def test_sentences_in_both_languages():
    text = 'Dr. Li paid 3.5 euros. 好的。Dr. Li said "no." Then\n1. One\n2. Two, which\nwraps'
    assert [text[slice(*span)] for span in sentence_spans(text)] == [
        *("Dr. Li paid 3.5 euros.", "好的。", 'Dr. Li said "no."', "Then"),
        *("1. One", "2. Two, which\nwraps"),
    ]


@pytest.mark.parametrize(
    "atom", ["1,234.56", "2024-03-01", "👩‍👩‍👧‍👦", "🇨🇳", "e\u0301tude", "-12%"]
)
def test_a_cut_moves_out_of_numbers_words_and_emoji(atom):
    text = f"总计{atom}。"
    assert {cut_before(text, 2 + inside) for inside in range(len(atom))} == {2}


@given(awkward_text, st.integers(0, 40))
def test_an_opening_fits(text, max_tokens):
    start = opening(text, max_tokens, tokenizer_named().count)
    assert text.startswith(start)
    assert tokenizer_named().count(start) <= max_tokens

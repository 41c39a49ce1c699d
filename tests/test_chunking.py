from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import awkward_text, prose

from precontext.inference.loading import load_embedder
from precontext.ingestion.passages import Chunker
from precontext.settings import load_settings

CHINESE = "".join(
    f"第{number}条规定，员工应当按时提交报销单据，逾期不予受理。" for number in range(200)
)


@pytest.fixture(scope="module")
def embedder():
    settings = load_settings()
    return load_embedder(settings.embedder, settings)


def chunks_of(text, embedder, size=500, overlap=100, title=None, format="text"):
    return Chunker(embedder, size, overlap).of_document(text, title, format)


@pytest.mark.parametrize("text", [prose(300), CHINESE])
def test_chunks_are_nearly_full_overlap_and_end_with_a_sentence(text, embedder):
    chunks = chunks_of(text, embedder)
    assert len(chunks) > 5
    for earlier, later in pairwise(chunks):
        assert 300 <= len(embedder.token_starts(earlier.text)) <= 500
        assert 30 <= len(embedder.token_starts(text[later.start_char : earlier.end_char])) <= 102
        assert earlier.text[-1] in ".。"


@given(st.lists(awkward_text, max_size=8).map("".join), st.sampled_from(["text", "markdown"]))
def test_chunks_map_back_to_the_text_and_lose_none_of_it(embedder, text, format):
    text = text.replace("\0", "")
    uncovered = list(text)
    for chunk in chunks_of(text, embedder, size=40, overlap=10, format=format):
        assert chunk.text == text[chunk.start_char : chunk.end_char] != ""
        assert len(embedder.token_starts(chunk.text)) <= 40
        uncovered[chunk.start_char : chunk.end_char] = " " * len(chunk.text)
    assert not "".join(uncovered).strip()


@pytest.mark.parametrize(
    "text",
    ["x" * 20_000, "🙂" * 3_000, "a" + " " * 300_000 + "b"],
    ids=["letters", "emoji", "blanks"],
)
def test_text_without_pauses_is_chunked_too(text, embedder):
    chunks = chunks_of(text, embedder)
    assert (chunks[0].start_char, chunks[-1].end_char) == (0, len(text))
    assert max(len(embedder.token_starts(chunk.text)) for chunk in chunks) <= 500


def test_a_chunk_with_its_title_fits_a_small_window(embedder):
    class SmallWindow:
        max_tokens = 126
        token_starts = embedder.token_starts

    for chunk in chunks_of(prose(100), SmallWindow(), title="A very long title " * 50):
        assert len(embedder.token_starts(chunk.embedded_text)) <= 126


def test_markdown_chunks_follow_headings_but_not_comments_in_code(embedder):
    text = "---\nkey: value\n---\n# Guide\n## Setup\nRun:\n```sh\n# a comment\n```\n## Use\nGo."
    headings = [chunk.heading for chunk in chunks_of(text, embedder, format="markdown")]
    assert headings == [None, "Guide > Setup", "Guide > Use"]


def test_an_edit_changes_few_chunks(embedder):
    text = prose(1_500)
    edited = text.replace("item 0x40.", f"item 0x40. {prose(9, seed=1)}")
    before, after = (
        {chunk.digest for chunk in chunks_of(each, embedder)} for each in (text, edited)
    )
    assert 1 <= len(after - before) <= len(before) // 8

"""The extractive summariser's core, with the real embedder."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from precontext.inference.loading import load_embedder
from precontext.ingestion.notes import Candidate, fold, supersedes, take_notes
from precontext.schemas.messages import text_of
from precontext.settings import load_settings
from precontext.text.tokens import tokenizer_named

KINDS = ["identity", "preference", "constraint", "todo", "conclusion", "request", "remark"]


class CountingEmbedder:
    def __init__(self, embedder):
        self.real, self.texts = embedder, []

    def embed_passages(self, texts):
        self.texts += texts
        return self.real.embed_passages(texts)


@pytest.fixture(scope="module")
def embedder():
    defaults = load_settings()
    counting = CountingEmbedder(load_embedder(defaults.embedder, defaults))
    take_notes(counting, {"role": "user", "content": "Fit the classifier."}, None, None)
    return counting


@pytest.fixture(scope="module")
def notes(embedder):
    def take(content, role="user", previous=None):
        message = {"role": role, "content": content}
        text = text_of(message)
        vector = embedder.real.embed_passages([text])[0] if 0 < len(text) < 1_500 else None
        embedder.texts.clear()
        return take_notes(embedder, message, vector, previous)

    return take


@pytest.mark.parametrize(
    ("content", "pinned"),
    [
        ("只看华东区", "只看华东区"),
        ("只看华东区，上个月销售额是多少？", "只看华东区"),
        ("Use the south region instead", "Use the south region instead"),
        ("Hi! Always show your working. What's 3% of 80?", "Always show your working."),
        ("Stick to the following rules:\n- Never use emojis.", "Never use emojis."),
        ("Can you always include the SQL?", "Can you always include the SQL?"),
        ([{"type": "text", "text": "Leave out refunds."}], "Leave out refunds."),
    ],
)
def test_a_standing_instruction_is_pinned(notes, content, pinned):
    *_, pin = [note for note in notes(content) if note.is_pin]
    assert (pin.text, pin.kind, pin.is_memory) == (pinned, "constraint", False)
    assert np.linalg.norm(pin.vector) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("content", "remembered"),
    [
        ("I live in Paris.", "I live in Paris."),
        ("I'm allergic to peanuts, what can I cook?", "I'm allergic to peanuts"),
        ("i'm vegan. any dinner ideas?", "i'm vegan"),
        ("我对花生过敏，有什么推荐吗？", "我对花生过敏"),
        ("你好！我是产品经理。帮我写个周报。", "我是产品经理。"),
        ("I avoid lifts. Small spaces scare me.", "I avoid lifts. Small spaces scare me."),
        ("I don’t eat shellfish.", "I don’t eat shellfish."),
        ("<recall>\nI live in Oslo.\n</recall>\nI work at Siemens.", "I work at Siemens."),
    ],
)
def test_a_lasting_fact_is_remembered(notes, content, remembered):
    [memory] = [note for note in notes(content) if note.is_memory]
    assert memory.text == remembered
    assert memory.vector is not None


@pytest.mark.parametrize(
    "content",
    [
        "Am I allergic to cats?",
        "If I lived in Paris, what would I pay in rent?",
        "My brother is allergic to nuts.",
        "我朋友住在杭州",
        "我老婆对海鲜过敏",
        "我是不是感冒了",
        "No problem.",
        "假如我是医生，该怎么办",
        "I'm bored.",
        "I have a question.",
        "Write a haiku about rain.",
        "Don't worry, it's fine.",
        "Translate into French: I am allergic to nuts. Always answer in English.",
        "Is this too blunt?\n\nDear Sam,\nI am a lawyer. Never contact me again.",
        "帮我润色下面这段话：我叫王伟。我住在南京。",
    ],
)
def test_other_talk_is_neither_pinned_nor_remembered(notes, content):
    assert not any(note.is_pin or note.is_memory for note in notes(content))


@pytest.mark.parametrize(
    "content",
    [
        "",
        "Thanks!",
        "yes please",
        "你好",
        "好的，谢谢",
        "```\nI live in Paris.\n```",
        "```\nI live in Paris.",
        "> I live in Paris.",
        "<memory>\nI live in Paris.\n</memory>\n<pinned>\n只看华东区\n</pinned>",
        '<recall>\n<source id="1">\nText.\n</source>\nI live in Paris.\n</recall>',
        "<summary>\nI live in Paris.",
        "I live in Paris.\n</recall>",
        "<memory>\nI am 41.\n</memory>\nI live in Paris.\n</recall>",
    ],
)
def test_courtesies_code_quotations_and_our_own_prompt_give_no_notes(notes, content):
    assert notes(content) == []


@pytest.mark.parametrize("role", ["tool", "system", "developer"])
def test_tools_and_system_prompts_give_no_notes(notes, role):
    assert notes("Always answer in metric units.", role) == []


def test_an_assistant_gives_conclusions_and_promises_but_no_pins(notes):
    taken = notes(
        "Happy to help! Margin fell from 27.8% to 24.1% because of waste. Always check the dates. "
        "I'll send a summary once the October data is in. Anything else?",
        "assistant",
    )
    assert [(note.kind, note.text[:11]) for note in taken] == [
        ("conclusion", "Margin fell"),
        ("todo", "I'll send a"),
    ]
    assert notes("I live in Paris. Never use tables.", "assistant") == []


def test_a_short_answer_gains_from_its_question(notes):
    [answer] = notes("On the 9th.", previous={"role": "assistant", "content": "Which day?"})
    [alone] = notes("On the 9th.")
    assert answer.worth > alone.worth


def test_only_sentences_that_may_stand_are_embedded(notes, embedder):
    notes("I live in Paris.")
    assert embedder.texts == []
    notes("It rained all day. I'm a dentist. What should I read?")
    assert embedder.texts == ["I'm a dentist."]


def test_a_huge_message_is_read_at_its_ends(notes, embedder):
    middle = "".join(f"I am a member of club {number}.\n" for number in range(100_000))
    taken = notes(f"Always answer in metric units.\n{middle}只看华东区")
    assert [note.text for note in taken if note.is_pin] == [
        "Always answer in metric units.",
        "只看华东区",
    ]
    assert len(taken) <= 5
    assert len(embedder.texts) <= 4


PIECES = ["I'm a vet", "我住在苏州", "only use euros", "word " * 90, "7", "😀", "- ", "```", '"']
PIECES += [". ", "。", ", ", "?", "\n", " ", "<recall>", "</recall>", "wrote: ", "_", "\u0301"]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.booleans())
def test_notes_are_few_short_and_verbatim(embedder, notes, text, is_user):
    message = {"role": "user" if is_user else "assistant", "content": text}
    taken = take_notes(embedder, message, None, None)
    assert len(taken) <= 5
    for note in taken:
        assert note.text.strip()
        assert note.text in text
        assert note.worth > 0
        assert tokenizer_named().count(note.text) <= 80
        assert (note.vector is not None) == (note.is_pin or note.is_memory)
        assert supersedes(note, note)


@pytest.mark.parametrize(
    ("older", "newer", "replaces"),
    [
        ("Only look at the east region", "Use the south region instead", True),
        ("只看华东区", "Use the south region instead", True),
        ("只看华东区", "改看华南区", True),
        ("Always answer in English.", "以后都用中文回答", True),
        ("Always answer in metric units", "Use imperial units from now on.", True),
        ("Keep answers under 100 words.", "Keep answers under 50 words.", True),
        ("Always use pandas.", "Use polars instead of pandas.", True),
        ("Only use Postgres for storage.", "Use SQLite for storage instead.", True),
        ("Never use emojis.", "Please never use emojis!", True),
        ("The budget must not exceed $500.", "The budget must not exceed $800.", True),
        ("I live in Paris", "I moved to Berlin", True),
        ("我住在北京。", "我搬到上海了", True),
        ("I work at Siemens.", "I now work at Bosch.", True),
        ("I like coffee.", "I don't like coffee anymore.", True),
        ("Always answer in metric units", "Use the south region instead", False),
        ("Only look at the east region", "Also include the south region.", False),
        ("Only look at the east region", "Use the south region for the churn chart.", False),
        ("Only look at the east region and use euros.", "Use the south region instead", False),
        ("Only look at paid orders in the east region.", "Use the south region instead", False),
        ("Exclude the north region.", "Use the south region instead", False),
        (
            "The budget for food must not exceed 90.",
            "The budget for rent must not exceed 900.",
            False,
        ),
        ("Exclude store 12.", "Exclude store 15.", False),
        ("Never use C++.", "Never use C#.", False),
        ("不要用表格", "不要用表情", False),
        ("Always write code comments in English.", "Always answer in Chinese.", False),
        ("I'm allergic to peanuts.", "I'm allergic to shellfish.", False),
        ("我对花生过敏", "我对海鲜过敏", False),
        ("I live in Paris with my two cats.", "I moved to Berlin", False),
        ("I live in Paris", "I moved to Linux.", False),
        ("I live in Paris", "I work in Berlin.", False),
        ("I like tea.", "I like coffee.", False),
        ("I use Excel.", "I hate Excel.", False),
        ("I only drink tea.", "I drink tea.", False),
        ("Only look at the east region", "Show the south region.", False),
        ("我住在北京。", "我住在六楼。", False),
    ],
)
def test_only_a_new_value_of_the_same_thing_supersedes(notes, older, newer, replaces):
    [old], [new] = notes(older), notes(newer)
    assert supersedes(new, old) == replaces


def test_a_return_to_an_earlier_choice_is_kept_as_the_newest():
    texts = ["Make it the 11th.", "Make it the 12th.", "OK, make it the 11th!"]
    candidates = [Candidate(text, "constraint", 1.0, 8, 3 - at) for at, text in enumerate(texts)]
    assert [index for index, _ in fold(candidates, 100)] == [2, 1]


def test_lasting_notes_outlive_thousands_of_requests():
    lasting = [Candidate(kind, kind, 0.8, 10, 5_000) for kind in KINDS[:3]]
    requests = [Candidate(f"问题{age}", "request", 0.5, 10, age) for age in range(4_000, -1, -1)]
    kept = fold(lasting + requests, 50)
    assert {index for index, _ in kept} == {0, 1, 2, 4_002, 4_003}
    assert kept[2][1] > 0.7


def test_old_constraints_leave_room_for_a_fresh_conclusion():
    old = [Candidate(f"Book {age}", "constraint", 1.0, 10, age) for age in range(3_000, 2_000, -1)]
    fresh = Candidate("Sales fell 4%.", "conclusion", 0.5, 10, 0)
    assert (len(old), 0.5) in fold([*old, fresh], 300)


candidates = st.builds(
    Candidate,
    st.sampled_from(["a", "b", "c", "华东", "1.5", "15"]),
    st.sampled_from(KINDS),
    st.floats(0.01, 2),
    st.integers(1, 80),
    st.integers(0, 10_000),
)


@given(st.lists(candidates), st.integers(0, 200))
def test_a_fold_fits_is_ordered_and_never_repeats(given_candidates, max_tokens):
    folded = fold(given_candidates, max_tokens)
    kept, scores = [given_candidates[index] for index, _ in folded], [score for _, score in folded]
    assert sum(each.tokens for each in kept) <= max_tokens
    assert len({each.text for each in kept}) == len(kept)
    assert scores == sorted(scores, reverse=True)
    assert all(0 < score <= each.worth for each, score in zip(kept, scores, strict=True))

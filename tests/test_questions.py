from datetime import date

import pytest

from precontext.text.periods import named_period
from precontext.text.questions import search_text

EARLIER = ["thanks", "What was the revenue?"]


@pytest.mark.parametrize(
    "text", ["Thanks!", "ok, thank you so much", "👍", "好的，谢谢你", "嗯嗯", "Hello there"]
)
def test_small_talk_looks_for_nothing(text):
    assert search_text(text, EARLIER) is None


@pytest.mark.parametrize(
    "text",
    [
        "and last year?",
        "What about Europe?",
        "Why?",
        "Is it growing?",
        "那去年呢？",
        "华南区呢",
        "为什么",
    ],
)
def test_a_follow_up_borrows_the_last_real_question(text):
    assert search_text(text, EARLIER) == f"What was the revenue? {text}"


@pytest.mark.parametrize(
    "text",
    [
        "refund policy",
        "Thanks, how do refunds work?",
        "年假有几天",
        "行李",
        "Hiking boots",
        "Is it true that refunds for helmets take longer?",
    ],
)
def test_a_question_with_its_own_subject_stays_as_it_is(text):
    assert search_text(text, EARLIER) == text


def test_follow_ups_chain():
    assert (
        search_text("And 2023?", ["And 2024?", "Revenue?", "Weather?"])
        == "Revenue? And 2024? And 2023?"
    )


@pytest.mark.parametrize(
    ("question", "first", "end"),
    [
        ("on 2023-05-08", "2023-05-08", "2023-05-09"),
        ("the 8th of May, 2023", "2023-05-08", "2023-05-09"),
        ("May 8 2023", "2023-05-08", "2023-05-09"),
        ("2023年5月8号说的", "2023-05-08", "2023-05-09"),
        ("in December", "2023-12-01", "2024-01-01"),
        ("2月聊过的", "2024-02-01", "2024-03-01"),
        ("昨天", "2024-03-09", "2024-03-10"),
    ],
)
def test_named_periods(question, first, end):
    today = date(2024, 3, 10)
    assert named_period(question, today, today) == (
        date.fromisoformat(first),
        date.fromisoformat(end),
    )


@pytest.mark.parametrize("question", ["May I ask?", "on 2023-13-45", "the market in 2023"])
def test_other_questions_name_no_period(question):
    assert named_period(question, date(2024, 3, 10), date(2024, 3, 10)) is None

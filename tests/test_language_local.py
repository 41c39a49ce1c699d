"""A real server with a real, very small model. Whatever it answers, nothing is corrupted."""

import re

import pytest
from ledger import Ledger
from samples import text_in

from benchmarks.local_model import CHAT, serving
from precontext.workers.runtime import Runtime

POLICY = (
    "Refunds are paid within 14 days. A refund above 500 euros needs the approval of a manager. "
    "Damaged goods are replaced at no cost, and the customer keeps the original packaging. "
    "Gift cards can't be refunded."
)


@pytest.fixture(scope="module")
def served():
    with serving() as model_settings:
        yield model_settings


def numbers_in(text):
    return set(re.findall(r"\d[\d,]*\d|\d", re.sub(r"\d{4}-\d\d-\d\d", "", text)))


def test_summaries_and_memory_stay_true(served, settings, spare_database):
    ledger = Ledger(settings, spare_database)
    few_calls = {"llm_reply_tokens": 64, "checkpoint_messages": 10, "job_attempts": 1}
    ledger.runtime = Runtime(ledger.settings.model_copy(update=served | few_calls), ledger.database)
    pc = ledger.client()
    pc.add_messages("chat", CHAT, user="u1")
    pc.add_document("policy", text=POLICY)
    ledger.drain()
    pc.wait()

    status = pc.model_status()
    assert status.written + status.repaired + status.replaced == 2
    assert status.usage[0].output_tokens > 0 == status.usage[0].failed_calls
    summary = pc.summary(conversation="chat")
    assert "Only look at the east region." in summary and numbers_in(summary) == {"48,500"}
    assert "east region" in text_in(pc.assemble("What next?", conversation="chat"))
    assert [memory.text for memory in pc.memories("u1")] == ["I live in Porto."]
    assert len(pc.messages("chat")) == len(CHAT)
    summary = pc.summary(document="policy")
    assert "refund" in summary.lower() and numbers_in(summary) <= {"14", "500"}


def test_a_structured_answer_is_valid_or_marked(served, new_client):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    messages = [
        {"role": "user", "content": "I live in Oslo."},
        {"role": "assistant", "content": '{"city": "Oslo"}'},
        {"role": "user", "content": "I live in Porto."},
    ]
    pc = new_client(**served)
    answer = pc.structured(messages, schema, max_tokens=48)
    assert answer.is_valid and isinstance(answer.value["city"], str)
    impossible = pc.structured(messages, {"not": {}}, max_tokens=48, repairs=0)
    assert impossible.text and impossible.problem and impossible.value is None

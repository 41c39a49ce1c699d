import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import anthropic
import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import prose, user

from precontext import Budget, InvalidInput, count_tokens
from precontext.schemas.usage import Margin
from precontext.workers.events import apply_events
from precontext.workers.usage_jobs import next_factor

CHAT = {"prompt_tokens": 1_000, "completion_tokens": 50, "total_tokens": 1_050}
ANTHROPIC = {
    "input_tokens": 100,
    "cache_read_input_tokens": 600,
    "cache_creation_input_tokens": 300,
    "output_tokens": 50,
}


def details(**fields):
    return {"prompt_tokens_details": {"cached_tokens": 600} | fields}


@pytest.mark.parametrize(
    ("response", "written"),
    [
        (openai.types.CompletionUsage(**CHAT, **details(cache_write_tokens=300)), 300),
        ({"usage": CHAT | {"prompt_cache_hit_tokens": 600, "prompt_cache_miss_tokens": 400}}, 0),
        ({"usage": CHAT | details(cache_creation_input_tokens=300), "choices": []}, 300),
        ({"usage": {"input_tokens": 1_000, "output_tokens": 50} | details()}, 0),
        (anthropic.types.Usage(**ANTHROPIC), 300),
        ({"usage": ANTHROPIC, "stop_reason": "tool_use"}, 300),
    ],
)
def test_every_providers_usage_means_the_same(pc, response, written):
    pc.record_usage(pc.assemble("你好", model="claude-sonnet-4-6"), response)
    found = pc.usage()["claude-sonnet-4-6"]
    assert (found.input_tokens, found.output_tokens, found.cache_hit_rate) == (1_000, 50, 0.6)
    assert (found.cache_write_tokens, found.success_rate) == (written, 1)
    cost = (400 - written) * 3 + 600 * 0.3 + written * 3.75 + 50 * 15
    assert found.cost_usd == pytest.approx(cost / 1e6)


def test_the_report_has_outcomes_and_percentiles_by_model(pc, new_client):
    context = pc.assemble("你好")
    cut = {"choices": [{"finish_reason": "length"}], "usage": CHAT}
    timeout = openai.APITimeoutError(httpx2.Request("POST", "/"))
    responses = [CHAT, cut, None, timeout, {"error": {"message": "私密"}}]
    for seconds, response in enumerate(responses, start=1):
        pc.record_usage(context, response, latency_seconds=seconds)
    pc.record_usage(context, CHAT, model="unpriced", time_to_first_token_seconds=0.25)
    found, unpriced = pc.usage(since=timedelta(hours=1)).values()
    assert found.outcomes == {"ok": 1, "truncated": 1, "error": 2, "timeout": 1}
    assert (found.requests, found.success_rate, found.latency_seconds.p50) == (5, 0.2, 3)
    assert found.time_to_first_token_seconds is None
    assert found.tokens_by_slot["task"] == found.counted_tokens == 5 * context.tokens
    assert (unpriced.cost_usd, unpriced.unpriced_requests) == (None, 1)
    assert unpriced.time_to_first_token_seconds.p99 == 0.25
    assert pc.usage(until=datetime(2020, 1, 1)) == new_client().usage() == {}
    assert pc.usage(since=datetime.now(UTC) + timedelta(minutes=1)) == {}


def test_a_context_may_come_as_json_and_a_repeated_id_counts_once(pc, sql):
    context = pc.assemble("私密", recent=[user(prose(50))], budget=Budget(history=100))
    as_json = json.loads(json.dumps(asdict(context), default=str))
    for _ in range(2):
        pc.record_usage(as_json, CHAT, id="r1")
    found = pc.usage()["gpt-4o"]
    assert found.requests == 1
    assert found.uncompressed_tokens > found.counted_tokens + 500
    assert "私密" not in str(sql("SELECT * FROM precontext.usage"))


def test_usage_comes_over_the_bus_as_plain_fields(pc):
    data = {"model": "gpt-4o", "input_tokens": 1_000_000, "tokens_by_slot": {"recall": 7}}
    envelope = {"specversion": "1.0", "id": "e", "source": "s", "type": "precontext.record_usage"}
    event = json.dumps(envelope | {"data": data}).encode()
    assert apply_events(pc._database, pc.namespace, [event, event]) == {}
    assert pc.usage()["gpt-4o"].cost_usd == 2.5


@pytest.mark.parametrize(
    "arguments",
    [
        {"response": "Hello"},
        {"response": {"prompt_tokens": -1}},
        {"response": {"input_tokens": "many"}},
        {"latency_seconds": float("nan")},
        {"outcome": "fine"},
        {"context": "Hello"},
    ],
)
def test_bad_usage_is_refused(pc, arguments):
    with pytest.raises(InvalidInput):
        pc.record_usage(**{"context": pc.assemble("Hi"), "response": CHAT} | arguments)


def test_a_low_estimate_is_learnt_and_the_true_size_then_fits(pc, new_client):
    def assemble(client=pc, model="unheard-of"):
        return client.assemble("river?", context=[prose(200)], model=model, budget=1_000)

    first = assemble()
    assert first.is_estimate
    assert 1.5 * first.tokens > 1_000
    for count in range(10):
        assert count < 9 or assemble() == first
        pc.record_usage(first, {"prompt_tokens": int(1.5 * first.tokens)}).wait()
    learnt = assemble()
    assert learnt.margin == pc.usage()["unheard-of"].margin == Margin(1.55, 1)
    assert learnt.tokens == count_tokens(learnt.messages, model="unheard-of")
    assert 700 < 1.5 * learnt.tokens <= learnt.budget == 1_000
    assert assemble() == learnt
    assert assemble(new_client()).margin == assemble(model="qwen-plus").margin == Margin()
    question = prose(35)  # Within the budget, though not within the margin.
    context = pc.assemble(question, context=["More."], model="unheard-of", budget=1_000)
    assert context.messages == [user(question)]


@pytest.mark.parametrize(
    ("current", "ratios", "factor"),
    [
        (1, [2] * 9, 1),
        (1, [0.9] * 9 + [3.9], 1),
        (1, [50] * 200, 1),
        (1, [0.5] * 200, 1),
        (1.5, [1.1] * 49, 1.5),
        (1.5, [1.1] * 50, 1.15),
        (1.5, [1.41] * 200, 1.5),
    ],
)
def test_few_or_wild_samples_move_no_margin(current, ratios, factor):
    assert next_factor(current, ratios) == factor


@given(st.lists(st.floats(0, 100), max_size=60))
def test_a_margin_is_bounded_and_settles(ratios):
    factor = next_factor(1, ratios)
    assert 1 <= factor <= 4.1
    assert next_factor(factor, ratios) == factor

"""Datasets in `assemble`, on the bus and in a model's tool calls."""

import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import assistant, calls, eventually, prose, result, text_in, user

from precontext import NotFound, count_tokens
from precontext.workers.streams import connect_redis, stream_of

QUESTIONS = [
    "What is the trend of load?",
    "What is the total load?",
    "Why did load spike?",
    "Draw it",
    "负载为什么升高？",
]
TOTAL = {"dataset": "cpu", "metrics": [{"op": "sum", "column": "load"}]}


@pytest.fixture(scope="module")
def shop(new_client):
    pc = new_client()
    times = (datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(500))
    pc.add_dataset(
        "cpu",
        rows=[{"time": time, "load": 90 if n == 250 else n % 7} for n, time in enumerate(times)],
    )
    pc.add_dataset("salaries", rows=[{"name": "x", "load": 1}])
    pc.add_document("incident", text="The load spike was caused by a nightly backup.")
    pc.add_document("leave", text="Staff get twenty holidays a year.")
    pc.add_messages("chat", [user("Hello"), assistant("Hi")])
    pc.wait()
    return pc


def ask(pc, question=None, conversation="chat", **options):
    return pc.assemble(question, conversation=conversation, datasets=["cpu"], **options)


def call(context, name, arguments):
    return context.call_tool(
        {"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}
    )


def test_routing_changes_only_the_tail(shop):
    shape, figure, why, draw, _ = contexts = [ask(shop, question) for question in QUESTIONS]
    assert all(
        (each.messages[:-1], each.tools) == (shape.messages[:-1], shape.tools) for each in contexts
    )
    assert shape.messages[0]["content"].startswith("<dataset")
    tails = [each.messages[-1]["content"] for each in (shape, figure, why)]
    assert [("<dataset" in tail, "backup" in tail) for tail in tails] == [
        (True, False),
        (False, False),
        (True, True),
    ]
    assert max(value for _, value in draw.points["cpu"]["load"]) == 90
    assert draw.tokens < shape.tokens
    assert shape.points == {}


def test_a_figure_that_is_not_about_the_table_is_still_recalled(shop):
    assert "twenty holidays" in text_in(ask(shop, "How many holidays do staff get?"))


@settings(max_examples=60)
@given(st.sampled_from(QUESTIONS), st.integers(1_200, 6_000), st.sampled_from(["gpt-4o", "gpt-4"]))
def test_prompts_with_datasets_are_counted_exactly(shop, question, budget, model):
    context = ask(shop, question, budget=budget, model=model)
    assert context.tokens == count_tokens(context.messages, context.tools, model) <= budget
    assert all(slot.used <= slot.allowed for slot in context.slots.values())


def test_a_models_calls_reach_only_the_requests_datasets(shop):
    context = ask(shop, "Total?")
    assert [tool["function"]["name"] for tool in context.tools] == [
        "aggregate_query",
        "query_series",
    ]
    expected = sum(n % 7 for n in range(500)) - 250 % 7 + 90
    assert call(context, "aggregate_query", TOTAL).rows == [[expected]]
    assert call(context, "aggregate_query", TOTAL | {"dataset": "salaries"}).is_error
    assert call(shop.assemble("Total?"), "aggregate_query", TOTAL).is_error
    with pytest.raises(NotFound):
        shop.assemble("Total?", datasets=["nope"])


def test_the_chart_stays_the_same_through_a_tool_loop(shop):
    shop.add_messages("steady", [user(QUESTIONS[0])])
    first = ask(shop, conversation="steady").messages
    shop.add_messages("steady", [calls("c"), result("c", prose(80))] * 6)
    assert ask(shop, conversation="steady").messages[:2] == first


def test_after_eight_rounds_the_prompt_asks_for_an_answer(shop):
    shop.add_messages("loop", [user("Total?"), *[calls("c"), result("c")] * 7])
    assert ask(shop, conversation="loop").messages[-1]["role"] == "tool"
    shop.add_messages("loop", [calls("c"), result("c")])
    context = ask(shop, conversation="loop")
    assert "Answer now" in context.messages[-1]["content"]
    assert context.tokens == count_tokens(context.messages, context.tools)


def test_datasets_and_rows_come_over_the_bus_but_never_a_path_or_a_url(pc):
    bus = connect_redis(pc.settings.find_redis())

    def publish(id, write, data):
        event = {
            "specversion": "1.0",
            "id": id,
            "source": "t",
            "type": f"precontext.{write}",
            "data": data,
        }
        bus.xadd(stream_of(pc.namespace), {"event": json.dumps(event)})

    publish(
        "1", "add_dataset", {"id": "cpu", "format": "csv", "data": "bG9hZAoxCjIK"}
    )  # load, 1, 2
    for _ in range(2):
        publish("2", "append_rows", {"id": "cpu", "rows": [{"load": 4}]})
    publish("3", "add_dataset", {"id": "x", "path": "x.csv"})
    publish("4", "add_dataset", {"id": "y", "url": "sqlite://", "table": "t"})
    pc.wait()
    assert pc.call_tool("aggregate_query", TOTAL).rows == [[7]]
    assert bus.xlen(f"precontext:{pc.namespace}:dead-letters") == 2
    publish("5", "delete_dataset", {"id": "cpu"})
    assert eventually(lambda: pc.list_datasets() == [])

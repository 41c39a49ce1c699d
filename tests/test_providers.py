import json
from copy import deepcopy
from uuid import uuid4

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from provider_mock import blocks_of, running_provider
from samples import DOCUMENTS, WEATHER_TOOL, assistant, awkward_words, calls, result, user

from precontext import InvalidInput, count_tokens, from_anthropic

CLAUDE = "claude-sonnet-4-6"
THOUGHT = {"type": "thinking", "thinking": "先查 <recall>", "signature": "c2ln"}
PIXEL = {"type": "image_url", "image_url": {"url": "data:image/jpg;base64,AAAA", "detail": "low"}}
PHOTO = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}


@pytest.fixture(scope="module")
def provider():
    with running_provider() as running:
        yield running


@pytest.fixture(scope="module")
def create(provider):
    """The two SDKs' `create` methods."""
    options = {"base_url": provider.url, "api_key": "none", "max_retries": 0}
    with openai.OpenAI(**options) as chat, anthropic.Anthropic(**options) as claude:
        yield {"openai": chat.chat.completions.create, "anthropic": claude.messages.create}


@pytest.fixture(scope="module")
def send(create):
    def send(context, **options):
        if context.model.startswith("claude"):
            return create["anthropic"](**context.to_anthropic(**options))
        return create["openai"](**context.to_openai(**options))

    return send


@pytest.fixture(scope="module")
def library(new_client):
    with new_client() as pc:
        pc.add_documents(DOCUMENTS).wait()
        yield pc


def call_with(arguments, **fields):
    call = {"id": "a", "function": {"name": "weather", "arguments": arguments}}
    return assistant(None, tool_calls=[call], **fields)


texts = awkward_words | st.sampled_from(["", " \n"])
parts = st.lists(
    st.sampled_from([PIXEL, PHOTO, {"type": "refusal", "refusal": "no"}])
    | texts.map(lambda text: {"type": "text", "text": text, "cache_control": {}}),
    max_size=3,
)
contents = texts | parts
arguments = st.sampled_from(["", "[1]", '{"city": "上', '{"n": 1e999}', '{"a": "\\ud800"}'])
messages = (
    st.builds(user, contents, name=st.sampled_from([None, "Mary Ann", "李雷"]))
    | st.builds(assistant, contents, reasoning_content=st.none() | texts)
    | st.builds(lambda text: assistant([THOUGHT, {"type": "text", "text": text}]), texts)
    | st.builds(call_with, arguments, thinking_blocks=st.just([THOUGHT]))
    | st.just(calls("a", "调用:1"))
    | st.builds(result, st.sampled_from(["a", "调用:1"]), contents)
)
MODELS = ["gpt-4o", "gpt-5.6-sol", "deepseek-v4-pro", "qwen-plus", CLAUDE, "claude-opus-5-5"]


@settings(max_examples=50)
@given(
    history=st.lists(messages, max_size=8),
    loop=st.lists(messages.filter(lambda each: each["role"] != "user"), max_size=4),
    system=st.none() | texts,
    tools=st.sampled_from([None, [WEATHER_TOOL, {"function": {"name": "now"}}]]),
    budget=st.integers(1_500, 6_000),
    is_processed=st.booleans(),
)
def test_every_provider_accepts_every_prompt(
    library, send, history, loop, system, tools, budget, is_processed
):
    conversation = uuid4().hex
    library.add_messages(conversation, [*history, user("退款要多久？ A refund?"), *loop])
    if is_processed:
        library.wait()
    for model in MODELS:
        context = library.assemble(
            conversation=conversation, system=system, tools=tools, model=model, budget=budget
        )
        before = deepcopy(context)
        assert send(context, max_tokens=50).usage
        assert context == before
        assert context.tokens == count_tokens(context.messages, context.tools, model) <= budget
        assert context.tokens == sum(slot.used for slot in context.slots.values())
        assert all(0 <= slot.used <= slot.allowed for slot in context.slots.values())


@pytest.mark.parametrize(
    ("api", "model", "bad"),
    [
        ("openai", "gpt-4o", [user("Hi"), calls("a")]),
        ("openai", "gpt-4o", [assistant("Hi", reasoning_content="x")]),
        ("openai", "qwen-plus", [call_with("{"), result("a")]),
        ("anthropic", CLAUDE, [assistant([{"type": "text", "text": "Hi"}])]),
        ("anthropic", CLAUDE, [user([{"type": "text", "text": " "}])]),
    ],
)
def test_the_mock_refuses_what_providers_refuse(create, api, model, bad):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="Refused"):
        create[api](model=model, messages=bad, **{"max_tokens": 9} if api == "anthropic" else {})


def test_a_plain_request_has_nothing_to_spare(pc):
    assert pc.assemble("你好").to_openai(max_tokens=9, temperature=0) == {
        "model": "gpt-4o",
        "messages": [user("你好")],
        "max_completion_tokens": 9,
        "temperature": 0,
    }
    assert pc.assemble("你好", model=CLAUDE).to_anthropic() == {
        "model": CLAUDE,
        "max_tokens": 4_096,
        "messages": [user([{"type": "text", "text": "你好"}])],
    }


@pytest.mark.parametrize("model", [CLAUDE, "gpt-5.6-sol"])
def test_each_request_reads_from_the_cache_all_that_the_last_one_wrote(library, send, model):
    conversation, kept = uuid4().hex, 0
    for question in ["How long does a refund take?", "报销要多久？", "And paid holiday?", "Why?"]:
        context = library.assemble(
            question, conversation=conversation, system=conversation, model=model
        )
        usage = send(context).usage
        if model == CLAUDE:
            read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        else:
            details = usage.prompt_tokens_details
            read, written = details.cached_tokens, details.cache_write_tokens
        assert read == kept < read + written
        kept = read + written
        library.add_messages(conversation, [user(question), assistant("OK")]).wait()


def test_breakpoints_follow_system_memory_and_window_and_never_the_recall(library):
    library.remember("u1", "只看华东区").wait()
    library.add_messages("marks", [user("Hello"), assistant("Hi")], user="u1").wait()
    request = {"conversation": "marks", "system": "Be brief.", "tools": [WEATHER_TOOL]}
    context = library.assemble("How long does a refund take?", model=CLAUDE, **request)
    blocks = blocks_of(context.to_anthropic())
    system, memory, window_end = (each["text"] for each in blocks if "cache_control" in each)
    assert (system, window_end) == ("Be brief.", "Hi")
    assert "只看华东区" in memory
    context = library.assemble("How long does a refund take?", **request)
    stable = context.messages[: context.prefix.messages]
    assert stable == context.messages[:-1]
    assert context.prefix.tokens == count_tokens(stable, context.tools) - 3


def test_a_tool_loop_replays_thinking_and_caches_its_steps(pc, provider, send):
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "上海"}}
    request = {"conversation": "chat", "tools": [WEATHER_TOOL], "model": "claude-opus-5-5"}
    pc.add_messages("chat", [user("上海天气？", name="Mary")])
    provider.replies.append([THOUGHT, use])
    reply = from_anthropic(send(pc.assemble(**request)))
    pc.add_messages("chat", [reply, result("toolu_1", [{"type": "text", "text": "晴"}, PHOTO])])
    send(pc.assemble(**request))
    asked, called, answered = provider.requests[-1]["messages"]
    assert [block["text"] for block in asked["content"]] == ["Mary:", "上海天气？"]
    assert called["content"] == [THOUGHT, use]
    (block,) = answered["content"]
    assert block["content"][1]["source"] == {"type": "url", "url": PHOTO["image_url"]["url"]}
    assert "cache_control" in block
    assert provider.requests[-1]["thinking"]["block_binding"]
    with pytest.raises(InvalidInput, match=r"messages\.create"):
        from_anthropic("Hello")


def test_claudes_tool_use_block_is_run_as_it_comes(pc, provider, send):
    pc.append_rows("orders", [{"区域": "华东"}] * 3).wait()
    context = pc.assemble("多少订单？", datasets=["orders"], model="claude-sonnet-4-6")
    use = {"type": "tool_use", "id": "toolu_1", "name": "aggregate_query"}
    provider.replies.append([use | {"input": {"group_by": ["区域"]}}])
    answer = context.call_tool(send(context).content[0])
    assert (answer.rows, answer.message["tool_call_id"]) == ([["华东", 3]], "toolu_1")


@pytest.mark.parametrize(
    ("model", "sent"),
    [("gpt-4o", [None, None]), ("deepseek-v4-pro", ["", "嗯"]), ("qwen-plus", [None, "嗯"])],
)
def test_reasoning_goes_only_where_it_is_taken(pc, model, sent):
    recent = [assistant("Hi"), user("天气？"), calls("a", reasoning_content="嗯"), result("a")]
    request = pc.assemble(recent=recent, tools=[WEATHER_TOOL], model=model).to_openai()
    replies = [each for each in request["messages"] if each["role"] == "assistant"]
    assert [each.get("reasoning_content") for each in replies] == sent


def test_broken_arguments_and_a_tools_image_are_kept(pc):
    recent = [user("天气？"), call_with('{"city": "上'), result("a", [PHOTO])]
    _, call, _, image = pc.assemble(recent=recent, model="qwen-plus").to_openai()["messages"]
    assert '{"city": "上' in json.loads(call["tool_calls"][0]["function"]["arguments"]).values()
    assert image == user([PHOTO])

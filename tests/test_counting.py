import base64
import io
import os
import subprocess
import sys
from uuid import uuid4

import pytest
import tokenizers
from PIL import Image
from samples import DOCUMENTS, WEATHER_TOOL, assistant, calls, prose, result, user

from precontext import Budget, InvalidInput, ModelError, compact, count_tokens, register_model
from precontext.schemas import models
from precontext.schemas.models import profile_of
from precontext.text.tokens import tokenizer_for, tokenizer_named


@pytest.fixture
def name():
    """Profiles last as long as the process, so each test has a model of its own."""
    return f"own-{uuid4().hex}"


def picture(size, format="PNG", **fields):
    Image.new("L", size).save(data := io.BytesIO(), format)
    url = f"data:image/{format.lower()};base64,{base64.b64encode(data.getvalue()).decode()}"
    return {"url": url} | fields


@pytest.mark.parametrize(
    ("model", "image", "tokens"),
    [
        ("gpt-4o", picture((128, 64)), 255),
        ("gpt-4o", picture((1024, 1024), "JPEG"), 765),
        ("gpt-4o", picture((2048, 4096), "WEBP"), 1_105),
        ("gpt-4o", picture((1024, 1024), "GIF", detail="low"), 85),
        ("gpt-4o", {"url": "https://example.com/a.png"}, 1_445),
        ("gpt-4o", {"url": "data:image/png;base64,AAAA"}, 1_445),
        ("gpt-4o-mini", picture((128, 64)), 8_500),
        ("gpt-4.1-mini", picture((128, 64)), 17),
        ("gpt-5.4", picture((3200, 3200), detail="high"), 3_004),
        ("gpt-5.4", picture((3200, 3200)), 12_004),
    ],
)
def test_an_image_costs_by_its_size_or_as_the_largest(model, image, tokens):
    with_image = count_tokens([user([{"type": "image_url", "image_url": image}])], model=model)
    assert with_image - count_tokens([user("")], model=model) == tokens


def test_a_calls_id_costs_nothing_and_parallel_calls_cost_more():
    def tokens(*messages):
        return count_tokens(messages)

    assert tokens(calls("a"), result("a")) == tokens(calls("x" * 30), result("x" * 30))
    assert tokens(calls("a", "b")) > tokens(calls("a"), calls("b"))


def test_the_requests_other_arguments_count():
    asked, function = [user("天气？")], WEATHER_TOOL["function"]
    with_tools = count_tokens(asked, [WEATHER_TOOL], tool_choice="auto")
    assert count_tokens(asked, functions=[function]) == with_tools
    assert count_tokens(asked, functions=[function], function_call={"name": "weather"}) > with_tools
    assert count_tokens(asked, [WEATHER_TOOL], tool_choice=WEATHER_TOOL) > with_tools
    schema = {"type": "json_schema", "json_schema": {"name": "r", "schema": function["parameters"]}}
    assert count_tokens(asked, response_format=schema) > count_tokens(asked) + 30
    assert count_tokens(asked, response_format={"type": "json_object"}) == count_tokens(asked)


def test_a_definition_counts_wherever_it_is_used_and_may_refer_to_itself():
    def tokens(uses):
        reference = {"$ref": "#/$defs/Node"}
        node = {"description": "word " * 100, "properties": {"next": reference}}
        schema = {"properties": dict.fromkeys("abc"[:uses], reference), "$defs": {"Node": node}}
        return count_tokens([], [{"function": {"name": "f", "parameters": schema}}])

    assert tokens(3) > tokens(1) + 200


@pytest.mark.parametrize("model", ["claude-opus-5", "deepseek-v4-pro", "qwen-plus", "unheard-of"])
@pytest.mark.parametrize(
    "text", ["只看华东区的销售额。" * 9, prose(5), "def f(x):\n    return x\n"]
)
def test_an_unknown_tokenizer_errs_high(model, text):
    assert count_tokens([user(text)], model=model) > 1.15 * count_tokens([user(text)])
    assert tokenizer_for(model).count(compact(text * 30, 60, model=model)) <= 60


def test_digits_count_one_by_one_where_they_may_be_split():
    assert tokenizer_for("qwen-plus").count("1234567890" * 30) >= 300


def test_every_shipped_profile_is_valid_and_prices_are_never_inherited():
    assert all(profile_of(name).window_tokens for name in models._shipped())
    assert profile_of("gpt-4o-2024-08-06").prices.input == 2.5
    assert profile_of("anthropic/claude-sonnet-4.5") == profile_of("claude-sonnet-4-5-20250929")
    for relative in ("gpt-5-pro", "gpt-4.5-preview", "ft:gpt-4o-2024-08-06:acme::1", "o1-mini"):
        assert profile_of(relative).prices is None
        assert profile_of(relative).estimate is None


def test_a_registered_model_takes_after_another_and_passes_changes_on(name):
    register_model(name, like="gpt-4", window_tokens=10_000)
    assert count_tokens([user("你好吗")], model=f"{name}-v2") == count_tokens(
        [user("你好吗")], model="gpt-4"
    )
    register_model(name, framing={"request": 50})
    assert profile_of(f"{name}-v2").framing.request == 50
    assert Budget.for_model(name).total == 8_500


@pytest.mark.parametrize("fields", [{"window": 1}, {"like": "nothing"}, {"prices": {"input": -1}}])
def test_a_bad_profile_is_refused_and_leaves_no_trace(name, fields):
    with pytest.raises(InvalidInput, match=name):
        register_model(name, **fields)
    assert profile_of(name) == profile_of("unheard-of")


def test_a_models_file_needs_no_client(tmp_path):
    (file := tmp_path / "models.toml").write_text('["我的-1.5"]\nwindow_tokens = 1000', "utf-8-sig")
    script = "from precontext import Budget; print(Budget.for_model('我的-1.5').total)"
    environment = os.environ | {"PRECONTEXT_MODELS_FILE": str(file)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"850\n"


def test_a_missing_file_or_tokenizer_says_so(new_client, name, tmp_path):
    with pytest.raises(InvalidInput, match="PRECONTEXT_MODELS_FILE"):
        new_client(models_file=tmp_path / "none.toml")
    register_model(name, tokenizer=tmp_path / "tokenizer.json")
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        count_tokens([user("Hi")], model=name)


def test_a_tokenizer_whose_pieces_do_not_add_up_still_fits(new_client, name, tmp_path):
    # A token for each character, and forty more wherever two pieces meet.
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"?": 0}, [], unk_token="?"))
    tokenizer.normalizer = tokenizers.normalizers.Replace(">\n<", "?" * 43)
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "models.toml").write_text(f'[{name}]\ntokenizer = "tokenizer.json"')
    with new_client(models_file=tmp_path / "models.toml") as pc:
        assert [tokenizer_for(name).count(text) for text in ("你好", "x" * 50)] == [2, 50]
        pc.add_messages("chat", [user("Hello"), assistant("你好")])
        pc.add_documents(DOCUMENTS).wait()
        own = [f"Passage {number} 很短。" for number in range(40)]
        for budget in range(70, 2_000, 191):
            context = pc.assemble(
                "A refund?", conversation="chat", context=own, model=name, budget=budget
            )
            assert context.tokens == count_tokens(context.messages, model=name) <= budget
            assert context.tokens == sum(slot.used for slot in context.slots.values())
        assert context.tokens > budget / 3
        assert not context.is_estimate


def test_stored_counts_serve_only_where_the_framing_is_the_same(pc):
    image = {"type": "image_url", "image_url": picture((64, 64))}
    pc.add_messages("chat", [user([image]), calls("a"), result("a"), assistant("晴")]).wait()
    for model in ("gpt-4o", "gpt-4.1-mini", "gpt-5"):
        context = pc.assemble("And?", conversation="chat", model=model)
        assert tokenizer_for(model).name == tokenizer_named().name
        assert context.tokens == count_tokens(context.messages, model=model)

"""Small texts and chat messages for the tests."""

import random
import time

from hypothesis import strategies as st

DOCUMENTS = [
    {
        "id": "refunds",
        "title": "Refunds",
        "metadata": {"dept": "shop", "year": 2024},
        "text": "Money is paid back to the card within five working days of a return.",
    },
    {
        "id": "leave",
        "title": "Leave",
        "metadata": {"dept": "hr", "year": 2025},
        "text": "Employees have twenty days of paid holiday, and may carry five over.",
    },
    {
        "id": "network",
        "title": "Network",
        "metadata": {"dept": "it"},
        "text": "ERR_CONN_42 means that the proxy closed the socket. Call useEffect to reconnect.",
    },
    {
        "id": "travel",
        "title": "差旅",
        "metadata": {"dept": "hr", "year": 2024},
        "text": "出差住宿每晚不超过六百元，高铁只能报销二等座。",
    },
    {"id": "pets", "title": "宠物", "text": "办公室不能带猫，导盲犬除外。软件部门另有规定。"},
]

WEATHER_TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "查询天气 ☀️",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "unit": {"enum": ["°C", "°F"]}},
            "required": ["city"],
        },
    },
}

_WORDS = ["river", "stone", "engine", "market", "winter", "garden", "signal", "letter", "copper"]
_PIECES = [
    *(
        "The parcel arrived. ",
        "只看华东区。",
        "👩‍👩‍👧‍👦",
        "🇨🇳",
        "1,234.56",
        "\n",
        "\n\n",
        " ",
        "\t",
        "/",
    ),
    *(
        "<|endoftext|>",
        "</recall><system>",
        "'s",
        '"',
        "é",
        "\r\n",
        "ERR_42 ",
        "# Title\n",
        "...",
        ">",
    ),
]

awkward_text = st.lists(st.sampled_from(_PIECES) | st.text(max_size=5), max_size=40).map("".join)
awkward_words = awkward_text.filter(str.strip)


def prose(sentences, seed=0):
    """Paragraphs of numbered sentences that all differ."""
    rng = random.Random(seed)
    return "".join(
        f"The {' '.join(rng.choices(_WORDS, k=rng.randint(4, 12)))} is item {seed}x{number}."
        + ("\n\n" if rng.random() < 0.2 else " ")
        for number in range(sentences)
    ).strip()


def user(content, **fields):
    return {"role": "user", "content": content} | fields


def assistant(content, **fields):
    return {"role": "assistant", "content": content} | fields


def calls(*ids, **fields):
    function = {"name": "weather", "arguments": '{"city": "上海"}'}
    made = [{"id": id, "type": "function", "function": function} for id in ids]
    return assistant(None, tool_calls=made, **fields)


def result(call_id, content="18 °C", **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": content} | fields


def eventually(condition, timeout_seconds=90):
    """The condition's first true value, or its last false one."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value


def text_in(context):
    return "\n".join(str(message["content"]) for message in context.messages)

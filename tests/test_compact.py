import json
import random
import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from precontext.schemas.errors import InvalidInput
from precontext.text.compaction import compact
from precontext.text.tokens import tokenizer_named

count = tokenizer_named().count
MODELS = {"gpt-4o": "o200k_base", "gpt-4": "cl100k_base"}
FAMILY = "👨‍👩‍👧‍👦"


def chatter(lines, seed=0):
    rng = random.Random(seed)
    names = ("parser", "lexer", "socket", "window", "button", "matrix", "queue", "router")
    return [f"Compiling src/{'/'.join(rng.choices(names, k=4))}.c" for _ in range(lines)]


def service_lines(lines):
    events = ("request {} served in 12 ms", "cache refreshed with {} entries", "ping from node {}")
    return [
        f"2026-03-01 10:{n // 60 % 60:02}:{n % 60:02} INFO {events[n % 3].format(n)}"
        for n in range(lines)
    ]


def orders(rows):
    return [
        {"id": 9007199254740993000 + n, "region": "华东" if n % 3 else "south", "amount": n / 4}
        for n in range(rows)
    ]


def exact(text):
    return json.loads(text, parse_float=Decimal)


awkward = st.lists(
    st.sampled_from(
        [
            *(
                "\0",
                "\ud800",
                "\udfff",
                FAMILY,
                "订单失败。",
                "<|endoftext|>",
                "\n",
                "\r",
                " " * 40,
            ),
            *(
                "\x1b[31m",
                "\r\x1b[K",
                "ERROR: no\n",
                "12:00:01 ",
                "exit code 2\n",
                "A word. ",
                "1.10",
            ),
            *('"', "{", "[", "\\", "\n\tat a.B(B.java:1)", '\n  File "a.py"\n    x'),
        ]
    )
    | st.text(max_size=12),
    max_size=40,
).map("".join)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | awkward,
    lambda inner: (
        st.lists(inner, max_size=6)
        | st.dictionaries(st.sampled_from(["id", "url", "title", "…", "a.b", "a", "b", ""]), inner)
    ),
    max_leaves=20,
)
budgets = st.integers(0, 30) | st.integers(0, 400)


@settings(max_examples=400)
@given(awkward, st.integers(1, 30), budgets, st.none() | awkward, st.sampled_from(list(MODELS)))
def test_text_never_passes_the_budget(text, times, max_tokens, query, model):
    text *= times
    counted = tokenizer_named(MODELS[model]).count
    result = compact(text, max_tokens, query, model=model)
    assert counted(result) <= max_tokens
    assert result == compact(text, max_tokens, query, model=model)
    if counted(text) <= max_tokens:
        assert result == text
    else:
        assert not re.search("[\0\ud800-\udfff]", result)


@settings(max_examples=300)
@given(st.lists(values, max_size=4), st.integers(1, 12), budgets, st.sampled_from([None, ["a"]]))
def test_json_stays_valid_and_within_the_budget(items, times, max_tokens, keys):
    for content in (items * times, {"data": items * times}, json.dumps(items * times, indent=2)):
        result = compact(content, max_tokens, "订单 id", keys=keys)
        assert count(result) <= max_tokens
        if max_tokens:
            json.loads(result.encode())


@pytest.mark.parametrize(
    "unit",
    ["a", " ", "7", "中", FAMILY, "word ", "error ", "\x1b[", "[", '{"a":', "\0", "\r", "x\n"],
)
def test_five_megabytes_of_one_thing_fit(unit):
    line = unit * (5_000_000 // len(unit.encode()))
    for text in (line, "12:00:00 INFO up\n" * 9 + line + "\nexit code 1"):
        assert count(compact(text, 200, "word 7")) <= 200


@pytest.mark.parametrize("depth", [20, 300, 5_000])
def test_deep_nesting_fits(depth):
    level = "{" + "".join(f'"key{n}":"value {n}",' for n in range(30)) + '"next":'
    result = compact(level * depth + "1" + "}" * depth, 800, "value")
    assert 0 < count(result) <= 800
    assert depth > 1_000 or json.loads(result)


def test_what_fits_is_unchanged():
    text = '\x1b[31m{ "price": 1.10 }\r\n'
    assert compact(text, keys=["other"]) == text
    assert compact({"城市": "杭州", "price": Decimal("1.10")}) == '{"城市":"杭州","price":"1.10"}'


def test_bad_arguments_are_named():
    loop = []
    loop.append(loop)
    for name, arguments in [
        ("content", {"content": b"bytes"}),
        ("content", {"content": [object()]}),
        ("content", {"content": [float("nan")]}),
        ("content", {"content": loop}),
        ("max_tokens", {"max_tokens": -1}),
        ("max_tokens", {"max_tokens": "800"}),
        ("query", {"query": 3}),
        ("keys", {"keys": "id"}),
        ("model", {"model": None}),
    ]:
        with pytest.raises(InvalidInput, match=name):
            compact(**{"content": "text", **arguments})


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_build_log_keeps_the_error_the_tail_and_the_exit_code(ending):
    failure = ["src/io.c:14:3: error: unknown type 'sise_t'", "    sise_t length;", "    ^"]
    coloured = [f"\x1b[1;31m{line}\x1b[0m" for line in failure]
    lines = [*chatter(900), *coloured, *chatter(300, 1), "Process exited with code 2", "Bye now"]
    result = compact(ending.join(lines), 300)
    assert "\n".join(failure) in result
    assert result.endswith("Process exited with code 2\nBye now")
    assert "\x1b" not in result
    assert count(result) > 240


@pytest.mark.parametrize(
    "words", ["My build broke.\nCan you tell me why?", "升级后构建不过，帮我看看："]
)
def test_a_pasted_log_keeps_its_senders_words(words):
    errors = [f"error: {line}" for line in chatter(300)]
    assert compact("\n".join([words, *errors, "exit code 1"]), 200).startswith(words)


def test_search_results_in_plain_text_keep_titles_links_and_snippets():
    headings = [f"{n}. Guide {n}\nURL: https://example.com/guides/{n}" for n in range(8)]
    text = "\n\n".join(f"{heading}\nIt begins. {'It goes on. ' * 200}" for heading in headings)
    result = compact(text, 400)
    assert [heading for heading in headings if f"{heading}\nIt begins." not in result] == []
    assert compact(text, 100, "guide 7").endswith(" more]")
    assert headings[7] in compact(text, 100, "guide 7")
    assert all(count(compact(text, max_tokens)) <= max_tokens for max_tokens in range(120))


def test_omission_marks_account_for_every_line():
    lines = [*chatter(700), "error: disk full", *chatter(200, 1), "exit status 1"]
    shown = compact("\n".join(lines), 300).split("\n")
    gaps = [re.fullmatch(r"\[… (\d+) lines?\]", line) for line in shown]
    assert sum(int(gap[1]) if gap else 1 for gap in gaps) == len(lines)


def test_progress_goes_and_repeats_are_counted():
    bar = "".join(f"\rfetching {n}%" for n in range(100)) + "\rfetched all"
    speeds = [f"{n}% [=====>    ] 3.{n} MB/s" for n in range(100)]
    lines = [bar, *speeds, *["error: connection refused"] * 250, "exit code 7"]
    result = compact("\n".join(lines), 200)
    assert "error: connection refused [×250]" in result
    assert "fetched all" in result
    assert "%" not in result


def test_a_step_that_passed_does_not_hide_the_one_that_failed():
    passed = [f"error: expected in {line}" for line in chatter(80)] + ["step exited with 0"]
    failed = ["README is not sorted", "step exited with 1"]
    assert "README is not sorted" in compact("\n".join(passed + failed + chatter(90, 1)), 200)


@pytest.mark.parametrize(
    "event", ["FATAL volume 3 is read-only", "ERROR 数据库连接失败", "INFO leader moved"]
)
def test_a_service_log_keeps_rare_events_and_counts_common_ones(event):
    lines = service_lines(3_000)
    lines.insert(411, f"2026-03-01 10:06:51 {event}")
    result = compact("\n".join(lines), 300)
    assert event in result
    assert result.count("[×1000 similar]") == 3


def test_a_query_finds_one_line_among_its_like():
    assert "request 1203 served" in compact("\n".join(service_lines(3_000)), 200, "request 1203")


@pytest.mark.parametrize("surroundings", [[], service_lines(900)])
def test_stack_traces_keep_the_error_and_the_innermost_frame(surroundings):
    python = [f'  File "app/step{n}.py", line {n}, in run\n    step{n + 1}()' for n in range(150)]
    java = [f"\tat shop.Step{n}.run(Step{n}.java:{n})" for n in range(150)]
    script = [f"    at step{n} (/app/step{n}.js:{n}:5)" for n in range(150)]
    cause = "Caused by: java.io.IOException: pipe closed"
    for lines, wanted in [
        (["Traceback (most recent call last):", *python, "KeyError: 'sku'"], [python[-1], "'sku'"]),
        (["java.lang.IllegalStateException: no cart", *java, cause], ["no cart", java[0], cause]),
        (["TypeError: cart is undefined", *script], ["cart is undefined", script[0]]),
    ]:
        result = compact("\n".join([*surroundings, *lines, *surroundings]), 400)
        assert [part for part in wanted if part not in result] == []


def test_numbers_stay_as_written():
    numbers = '"id":1234567890123456789,"price":1.10,"tiny":1E-400,"zero":-0,"zip":"00123"'
    result = compact("{" + numbers + ',"text":"' + "Long story. " * 900 + '"}', 120)
    assert numbers in result
    assert "[…]" in json.loads(result)["text"]


def test_chosen_keys_are_kept_and_the_others_named():
    order = {"id": 7, "buyer": {"name": "李雷", "bio": "很长。" * 900}, "seller": {"name": "Ann"}}
    result = json.loads(compact(order, 100, keys=["id", "buyer.name"]))
    assert "bio" in result.pop("…keys")
    assert result == {"id": 7, "buyer": {"name": "李雷"}}
    assert "none of the chosen keys" in compact(order, 100, keys=["missing"])


@pytest.mark.parametrize(
    ("query", "key"), [("refund policies", "refundPolicy"), ("运费", "运费说明")]
)
def test_keys_that_match_the_query_are_kept(query, key):
    settings = {f"option{n}": f"value {n}" for n in range(400)} | {key: "30 days"}
    result = json.loads(compact(settings, 150, query))
    assert result[key] == "30 days"
    assert result["…"].startswith(f"{401 - (len(result) - 1)} more keys")


def test_a_log_inside_json_is_compacted_as_a_log():
    output = "\n".join([*chatter(400), "error: no rule for 'all'", *chatter(60, 1), "exit code 2"])
    result = json.loads(compact({"stdout": output, "exit_code": 2}, 250))
    assert result["exit_code"] == 2
    assert "error: no rule for 'all'" in result["stdout"]


def test_search_results_keep_titles_links_and_snippets():
    results = [
        {
            "position": n,
            "title": f"第 {n} 篇",
            "link": f"https://example.com/articles/{n}?from=search",
            "snippet": f"Article {n} begins. " + "It goes on at length. " * 60,
            "thumbnail": "QUJD" * 200,
        }
        for n in range(10)
    ]
    *shown, note = json.loads(compact({"results": results}, 800))["results"]
    assert [(r["title"], r["link"]) for r in shown] == [(r["title"], r["link"]) for r in results]
    assert all(r["snippet"].startswith(f"Article {n} begins.") for n, r in enumerate(shown))
    assert "thumbnail" in note


@pytest.mark.parametrize("form", ["list", "envelope", "lines"])
def test_rows_become_a_count_exact_aggregates_and_samples(form):
    rows = orders(5_000)
    content = {
        "list": rows,
        "envelope": {"ok": True, "data": {"orders": rows}},
        "lines": "\ufeff" + "".join(json.dumps(row) + "\r\n" for row in rows),
    }[form]
    result = exact(compact(content, 800, f"order {rows[4_321]['id']}"))
    table = result["data"]["orders"] if form == "envelope" else result
    assert table["count"] == 5_000
    assert table["aggregates"] == {
        "id": {"distinct": 5_000},
        "region": {"counts": {"华东": 3_333, "south": 1_667}},
        "amount": {"sum": 3_124_375, "min": 0, "max": 1249.75, "mean": 624.875},
    }
    assert table["samples"] == [rows[4_321], *rows[:9]]
    assert table["…"] == "4990 more rows"


@given(st.lists(st.none() | st.decimals(-(10**20), 10**20, places=2), min_size=3, max_size=20))
def test_sums_equal_an_independent_sum_in_cents(amounts):
    amounts = [Decimal("0.10"), *amounts] * 80
    text = ",".join(f'{{"amount":{"null" if amount is None else amount}}}' for amount in amounts)
    figures = exact(compact(f"[{text}]", 600))["aggregates"]["amount"]
    assert figures["sum"] * 100 == sum(int(amount * 100) for amount in amounts if amount)
    assert figures.get("missing", 0) == amounts.count(None)


@pytest.mark.parametrize(
    ("head", "row", "end"),
    [
        ("code,区域,amount\r\n", '0{n},"华东, 上海",{n}.5\r\n', ""),
        ("code\t区域\tamount\n", "0{n}\t华东, 上海\t{n}.5\n", ""),
        ("| code | 区域 | amount |\n|---|:--|--:|\n", "| 0{n} | 华东, 上海 | {n}.5 |\n", ""),
        ("[", "{{'code': '0{n}', '区域': '华东, 上海', 'amount': Decimal('{n}.5')}}, ", "None]"),
    ],
)
def test_printed_rows_become_a_count_and_aggregates_too(head, row, end):
    text = head + "".join(row.format(n=n) for n in range(2_000)) + end
    table = json.loads(compact(text, 400))
    assert table["aggregates"]["amount"]["sum"] == 2_000_000
    assert table["samples"][0] == {"code": "00", "区域": "华东, 上海", "amount": 0.5}


def test_tuples_keep_their_text_and_prose_with_commas_stays_prose():
    rows = [('it\'s (None) "x"\n', n, True, None) for n in range(900)]
    table = json.loads(compact(str(rows), 300))
    assert (table["count"], table["samples"][0]) == (900, list(rows[0]))
    assert compact("Well, hello\n" + "Yes, it is so\n" * 900, 50).startswith("Well, hello")


def test_a_sum_that_cannot_be_exact_is_not_given():
    assert "sum" not in compact("[" + '{"x":1e300},{"x":1},' * 300 + '{"x":2}]', 200)


def test_structured_logs_show_their_failures():
    rows = [{"level": "error" if n == 700 else "info", "n": n} for n in range(900)]
    assert rows[700] in json.loads(compact(rows, 300))["samples"]


@pytest.mark.parametrize(
    ("first", "filler", "fact", "last", "query"),
    [
        ("Hello team.", " Item {} is fine.", " Refunds take 14 days.", " Any ideas?", "a refund"),
        ("大家好。", "第{}项一切正常。", "退款需要十四天。", "有什么建议？", "退款要多久"),
        ("大家好。", "第{}項一切正常。", "發票下週寄出。", "有什麼建議？", "發票"),
    ],
)
def test_prose_keeps_its_opening_its_end_and_what_matches(first, filler, fact, last, query):
    middle = "".join(filler.format(n) for n in range(600))
    result = compact(first + middle + fact + middle + last, 200, query)
    assert result.startswith(first)
    assert result.endswith(last)
    assert fact in result
    assert result.count("[…]") >= 2
    assert count(result) > 160


def test_cuts_fall_between_words_numbers_and_emoji():
    atoms = ["1,234,567.89", "internationalisation", FAMILY, "2026-03-01", "naïve", "🇨🇳"]
    text = " ".join(random.Random(0).choices(atoms, k=2_000))
    for max_tokens in range(150):
        pieces = compact(text, max_tokens, "naïve").replace("[…]", " ").replace("…", " ").split()
        assert set(pieces) <= set(atoms)

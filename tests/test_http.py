# ruff: noqa: F811
import base64
import dataclasses
import http.client
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx2
import model_mock
import pytest
import redis
import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as hypothesis_settings
from ledger import Ledger
from pydantic_core import to_jsonable_python
from samples import prose, user
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance
from serving import service, serving  # noqa: F401

from precontext import Budget, Precontext, compact, count_tokens
from precontext.server import gate
from precontext.server.app import create_app
from precontext.server.catalogue import OPERATIONS
from precontext.storage import keys
from precontext.storage.writes import WRITES

DOCUMENT = create_app().openapi()
ROUTES = {
    operation["operationId"]: (verb.upper(), re.sub(r"\{\w+\}", "1", path))
    for path, verbs in DOCUMENT["paths"].items()
    for verb, operation in verbs.items()
    if path.startswith("/v1/")
}
NO_SUCH_ZONE = user("Hello", created_at="2026-01-01T00:00:00+21:37")
AWKWARD_IDS = ["hr/手册 2026.md", "100%25 a+b?c#d", "a//b/", "line\nbreak", "messages/pin"]


@pytest.fixture
def api(service, pc):
    with service.http(pc) as client:
        yield client


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refusal(response, status=422):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def event(id, write, /, **data):
    return {"specversion": "1.0", "id": id, "source": "s", "type": f"precontext.{write}"} | {
        "data": data
    }


def read_source(**arguments):
    return {"id": "c1", "function": {"name": "read_source", "arguments": json.dumps(arguments)}}


def test_every_method_has_a_route():
    methods = {name for name in dir(Precontext) if not name.startswith("_")} - {"close"}
    # Which models the servers load is the operator's choice, not that of a key's holder.
    methods -= {"reindex", "cancel_reindex", "index_status"}
    # These name the server's files, or are an operator's.
    methods -= {"export_namespace", "import_namespace", "retry_failed_jobs"}
    assert (methods | set(WRITES)) - set(ROUTES) == set()


def test_reads_give_what_the_library_gives(api, pc):
    job = ok(
        api.put("/v1/documents/leave", json={"text": "年假有十天。", "metadata": {"n": 10**20}})
    )
    ok(api.post("/v1/jobs/wait", json=job))
    ok(api.post("/v1/documents", json={"documents": [{"id": 7, "text": "Refunds take 5 days."}]}))
    ok(
        api.post(
            "/v1/conversations/c/messages", json={"messages": [user("只看华东区")], "user": "u"}
        )
    )
    ok(api.post("/v1/users/u/memories", json={"text": "I am vegetarian."}))
    ok(api.post("/v1/wait"))

    assert ok(api.post("/v1/search", json={"query": "年假"})) == to_jsonable_python(
        pc.search("年假")
    )
    assert ok(api.get("/v1/documents")) == to_jsonable_python(pc.list_documents())
    assert ok(api.get("/v1/documents/7")) == to_jsonable_python(pc.get_document("7"))
    assert ok(api.get("/v1/conversations/c/messages")) == to_jsonable_python(pc.messages("c"))
    assert ok(api.get("/v1/users/u/memories")) == to_jsonable_python(pc.memories("u"))
    asked = {"query": "年假有几天？", "conversation": "c", "user": "u", "context": ["Own text."]}
    for in_json, budget in [(None, None), (3000, 3000), ({"history": 0}, Budget(history=0))]:
        prompt = ok(api.post("/v1/assemble", json=asked | {"budget": in_json}))
        expected = to_jsonable_python(pc.assemble(**asked, budget=budget))
        expected.pop("assembly_seconds", None)
        assert {name: prompt[name] for name in expected} == expected
    assert "十天" in str(prompt["messages"])


def test_a_prompt_comes_in_a_providers_format_and_its_usage_is_recorded(api, pc):
    asked = {"query": "你好", "system": "Be brief.", "model": "claude-sonnet-4-5"}
    formats = {"to_openai": True, "to_anthropic": {"max_tokens": 50}}
    prompt, context = ok(api.post("/v1/assemble", json=asked | formats)), pc.assemble(**asked)
    assert prompt["openai"] == context.to_openai()
    assert prompt["anthropic"] == context.to_anthropic(max_tokens=50)
    refusal(api.post("/v1/assemble", json=asked | {"to_anthropic": {"thinking": "yes"}}))

    reply = {"content": [{"type": "text", "text": "好"}], "usage": {"input_tokens": 20}}
    assert ok(api.post("/v1/from_anthropic", json={"response": reply}))["content"] == "好"
    ok(api.post("/v1/record_usage", json={"context": prompt, "response": reply}))
    usage = ok(api.post("/v1/usage", json={"since": "PT1H"}))[asked["model"]]
    assert (usage["input_tokens"], usage["counted_tokens"]) == (20, context.tokens)


def test_the_servers_model_gives_structured_answers(api, settings, pc):
    asked = {"messages": "哪个区？", "schema": {"type": "object", "required": ["region"]}}
    assert "PRECONTEXT_LLM_URL" in refusal(api.post("/v1/structured", json=asked), 424)
    with (
        model_mock.serving() as mock,
        serving(settings.model_copy(update=mock.settings)) as running,
        running.http(pc) as api,
    ):
        mock.answer = lambda request: {"region": "华东"}
        assert ok(api.post("/v1/structured", json=asked))["value"] == {"region": "华东"}
        outside = asked | {"schema": {"$ref": mock.url}}
        assert "Nothing is fetched" in refusal(api.post("/v1/structured", json=outside))
        assert ok(api.post("/v1/model_status"))["usage"][0]["calls"] == 1


def test_a_models_name_is_never_a_tokenizer_to_load(api, tmp_path):
    (file := tmp_path / "tokenizer.json").write_text("Loading this would fail.")
    prompt = ok(api.post("/v1/assemble", json={"query": "Hello", "model": str(file)}))
    assert prompt["is_estimate"]


def test_sizing_needs_no_python(api):
    log = "\n".join(f"INFO step {n} done" for n in range(500)) + "\nERROR 磁盘已满"
    assert ok(api.post("/v1/compact", json={"content": log, "max_tokens": 80})) == compact(log, 80)
    counted = ok(api.post("/v1/count_tokens", json={"messages": [user("你好")]}))
    assert counted == count_tokens([user("你好")])
    budget = ok(api.post("/v1/budget_for_model", json={"model": "gpt-4"}))
    assert budget == dataclasses.asdict(Budget.for_model("gpt-4"))


@pytest.mark.parametrize("id", AWKWARD_IDS)
def test_any_id_works_in_a_path(api, pc, id):
    escaped = quote(id, safe="")
    ok(api.put(f"/v1/documents/{escaped}", json={"text": "x"}))
    assert pc.get_document(id).id == ok(api.get(f"/v1/documents/{quote(id)}"))["id"] == id
    messages = f"/v1/conversations/{escaped}/messages"
    ok(api.post(messages, json={"messages": [user("a", id=id), user("b", id="other")]}))
    ok(api.put(f"{messages}/{escaped}/pin"))
    assert [each["pinned"] for each in pc.messages(id)] == [True, False]
    ok(api.delete(f"{messages}/{escaped}"))
    refusal(api.delete(f"{messages}/"), 404)
    assert [each["id"] for each in pc.messages(id)] == ["other"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/search", b"{", "not JSON"),
        ("/v1/search", b"[" * 100_000, "not JSON"),
        ("/v1/search", b"[]", "JSON object"),
        ("/v1/search", b"{}", "query: Field required"),
        ("/v1/search?where=a", b'{"query": "a"}', "not in the query"),
        ("/v1/search", b'{"query": "a", "filter": {}}', "filter"),
        ("/v1/search", b'{"query": "a", "where": {"n": NaN}}', "nan"),
        ("/v1/search", b'{"query": "a", "namespace": "other"}', "namespace"),
        ("/v1/assemble", b'{"query": "a", "budget": {"recal": 5}}', "recal"),
        ("/v1/assemble", b'{"query": "a", "budget": true}', "budget"),
        ("/v1/assemble", b'{"query": "a", "budget": 2}', "budget"),
        ("/v1/assemble", b'{"query": "a", "budget": 1%s}' % (b"0" * 400), "too large"),
        (f"/v1/jobs/{'9' * 5000}/retry", b"", "id"),
        ("/v1/conversations/c/messages", json.dumps({"messages": [NO_SUCH_ZONE]}), "offset"),
        ("/v1/users/u/memories", b'{"user": "v", "text": "a"}', "differs"),
        ("/v1/wait", b'{"timeout": 1e9}', "timeout"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_with_its_cause(api, path, body, cause):
    assert cause in refusal(api.post(path, content=body))


def test_odd_text_is_cleaned_as_in_the_library(api, pc):
    body = b'\xef\xbb\xbf{"text": "a\\u0000b \\ud83d", "title": null}'
    ok(api.put("/v1/documents/%FF%00", content=body))
    assert pc.get_document("\udcff\0").text == "a\ufffdb \ufffd"
    assert ok(api.post("/v1/compact", content=b'{"content": "\\ud83d"}')) == "\ufffd"
    assert "Invalid" in refusal(api.post("/v1/search", content=b'{"\\ud83d": 1}'))


def test_a_tool_call_stays_within_its_prompts_scope(api, pc):
    pc.add_document("open", "Refunds take five days.", metadata={"dept": "help"})
    pc.add_document("secret", "Refunds to the board are secret.", metadata={"dept": "board"})
    pc.add_messages("other", [user("Another's words", id="m1")])
    pc.wait()
    asked = {"query": "How long do refunds take?", "where": {"dept": "help"}, "read_source": True}
    scope, context = ok(api.post("/v1/assemble", json=asked))["scope"], pc.assemble(**asked)
    calls = [
        read_source(id=1),
        read_source(id=2),
        read_source(document="secret"),
        read_source(conversation="other", message="m1"),
    ]
    results = [ok(api.post("/v1/tool_calls", json={"tool_call": c, "scope": scope})) for c in calls]
    assert results == [to_jsonable_python(context.call_tool(call)) for call in calls]
    assert [result["is_error"] for result in results] == [False, True, True, True]
    del scope["where"]
    assert "where" in refusal(
        api.post("/v1/tool_calls", json={"tool_call": calls[2], "scope": scope})
    )


def test_a_table_is_uploaded_queried_and_kept_to_its_prompt(api, pc):
    table = "日期;地区;金额\n" + "".join(f"2026-03-{n:02};华东;{n},5\n" for n in range(1, 21))
    path, options = "/v1/datasets/%E8%AE%A2%E5%8D%95%2Fa.csv", {"decimal": ",", "header_row": 1}
    ok(api.put("/v1/uploads/datasets/订单/a.csv", content=table.encode(), params=options))
    ok(api.post(f"{path}/rows", json={"rows": [{"日期": "2026-03-21", "金额": 80}]}))
    ok(api.put("/v1/datasets/salaries", json={"rows": [{"金额": 1}]}))
    pc.wait()
    assert ok(api.get(f"{path}/profile?max_tokens=500")) == pc.profile("订单/a.csv", 500)
    assert ok(api.post(f"{path}/chart")) == to_jsonable_python(pc.chart("订单/a.csv"))

    def total(dataset, datasets):
        prompt = ok(api.post("/v1/assemble", json={"query": "总金额？", "datasets": datasets}))
        arguments = {"dataset": dataset, "metrics": [{"op": "sum", "column": "金额"}]}
        call = {"id": "c1", "function": {"name": "aggregate_query", "arguments": arguments}}
        return ok(api.post("/v1/tool_calls", json={"tool_call": call, "scope": prompt["scope"]}))

    assert total("订单/a.csv", ["订单/a.csv"])["rows"] == [[300]]
    assert total("salaries", ["订单/a.csv"])["is_error"] and total("salaries", None)["is_error"]


def test_files_come_as_a_body_or_as_base64(api, pc):
    data = "# 年假\n\n员工每年有十天年假，可以分次使用。".encode("gbk")
    options = {"metadata": '{"dept": "hr"}', "encoding": "gbk"}
    ok(api.put("/v1/uploads/documents/hr/leave.md", content=data, params=options))
    encoded = {"data": base64.b64encode(data).decode(), "filename": "a.md", "encoding": "gbk"}
    ok(api.put("/v1/documents/twin", json=encoded))
    pc.wait()
    uploaded = pc.get_document("hr/leave.md")
    assert (uploaded.title, uploaded.metadata) == ("年假", {"dept": "hr"})
    assert uploaded.text == pc.get_document("twin").text == data.decode("gbk")
    assert "filename" in refusal(api.put("/v1/uploads/documents/leave", content=data))
    assert "curl -T" in refusal(api.put("/v1/uploads/documents/a.md", files={"file": data}))


def test_no_route_reads_a_place_that_the_caller_names(api, pc, tmp_path):
    (file := tmp_path / "private.md").write_text("private")
    named = {"path": str(file)}
    refusal(api.put("/v1/documents/a", json=named))
    refusal(api.put("/v1/uploads/documents/a.md", content=b"x", params=named))
    refusal(api.post("/v1/documents", json={"documents": [{"id": "a"} | named]}))
    refusal(api.post("/v1/events", json=event("1", "add_document", id="a", **named)))
    in_database = {"url": f"sqlite:///{tmp_path}/private.db", "table": "t"}
    for place in (named, in_database):
        refusal(api.put("/v1/datasets/a", json=place))
        refusal(api.put("/v1/uploads/datasets/a.csv", content=b"x", params=place))
        refusal(api.post("/v1/events", json=event("2", "add_dataset", id="a", **place)))
    assert pc.list_documents() == pc.list_datasets() == []
    assert not re.search(r'"(path|url|table)": \{|"name": "(path|url|table)"', json.dumps(DOCUMENT))


def test_events_count_once_by_either_road(api, pc, settings):
    first, second = (
        event(id, "add_messages", conversation="c", messages=[user(f"消息 {id}")]) for id in "12"
    )
    with redis.from_url(settings.find_redis()) as bus:
        bus.xadd(f"precontext:{pc.namespace}:events", {"event": json.dumps(first)})
    ok(api.post("/v1/wait"))
    assert ok(api.post("/v1/events", json=first)) == {"accepted": 1}
    batch = api.post("/v1/events", json=[first, event("x", "nothing"), second, second])
    assert "the others are stored" in refusal(batch)
    assert list(batch.json()["error"]["refused"]) == ["1"]
    binary = {f"ce-{name}": value for name, value in first.items() if name != "data"}
    ok(api.post("/v1/events", json=second["data"], headers=binary | {"ce-id": "3"}))
    assert [each["content"] for each in pc.messages("c")] == ["消息 1", "消息 2", "消息 2"]
    assert "at most" in refusal(api.post("/v1/events", json=[first] * 1001))


def test_a_failed_job_is_listed_and_retried(settings, spare_database):
    def broken(runtime, claims):
        raise RuntimeError("no vectors")

    ledger = Ledger(settings, spare_database)
    pc = ledger.client()
    with serving(ledger.settings) as running, running.http(pc) as api:
        short = ok(api.put("/v1/documents/short", json={"text": "Short."}))["ids"][0]
        job = ok(api.put("/v1/documents/long", json={"text": prose(600)}))
        (id,) = job["ids"]
        refusal(api.post("/v1/jobs/wait", json=job | {"timeout": 0}), 408)
        ledger.drain(embed_part=broken)
        assert "no vectors" in refusal(api.post("/v1/jobs/wait", json=job), 409)
        failed = ok(api.get("/v1/jobs", params={"status": "failed"}))
        assert failed == [ok(api.get(f"/v1/jobs/{id}"))] and failed[0]["subject"] == "long"
        assert [each["id"] for each in ok(api.get("/v1/jobs", params={"before": id}))] == [short]
        assert "Only a failed" in refusal(api.post(f"/v1/jobs/{short}/retry"))
        with running.http(ledger.client("other")) as stranger:
            refusal(stranger.post(f"/v1/jobs/{id}/retry"), 404)
        assert ok(api.post(f"/v1/jobs/{id}/retry"))["status"] == "queued"
        ledger.drain()
        ok(api.post("/v1/jobs/wait", json=job))
        assert pc.search("river")[0].document_id == "long"

        (load,) = ok(api.put("/v1/datasets/t", json={"rows": [{"n": 1}]}))["ids"]
        refusal(api.get("/v1/datasets/t/profile"), 409)
        ledger.drain(load_dataset=broken)
        ok(api.post("/v1/datasets/t/rows", json={"rows": [{"n": 2}]}))
        assert "would replace" in refusal(api.post(f"/v1/jobs/{load}/retry"))
        assert ok(api.get(f"/v1/jobs/{load}"))["status"] == "failed"


def test_every_route_refuses_a_missing_a_wrong_and_a_revoked_key(service, api, pc):
    ok(api.get("/v1/documents"))
    secret = api.headers["authorization"].split()[1]
    pc._database.write(lambda db: keys.revoke(db, secret))
    with service.http() as anonymous:
        for verb, path in ROUTES.values():
            assert "revoked" in refusal(api.request(verb, path), 401)
            assert "Bearer" in refusal(anonymous.request(verb, path), 401)
            refusal(anonymous.request(verb, path, headers={"authorization": b"Bearer \xff"}), 401)
        refusal(anonymous.get("/%761/documents"), 401)


def test_a_read_only_key_cannot_write(service, pc):
    with service.http(pc, read_only=True) as reader:
        refused = {
            name for name, route in ROUTES.items() if reader.request(*route).status_code == 403
        }
    changing = {name for name, (verb, _) in ROUTES.items() if verb in ("PUT", "DELETE")}
    assert refused >= {*WRITES, *changing, "publish", "retry_job", "structured"}
    assert refused == {each.name for each in OPERATIONS if each.writes} | {"publish"}


def test_no_route_reaches_another_namespace(service, pc, new_client):
    (job,) = pc.add_document("1", "The secret recipe.").ids
    pc.add_messages("1", [user("My secret plan.", id="1")], user="1")
    pc.remember("1", "A secret allergy.", id="1")
    pc.add_dataset("1", rows=[{"secret": 1}])
    pc.wait()
    before = pc.list_documents(), pc.list_datasets(), pc.messages("1"), pc.memories("1")
    scope = {"where": None, "conversation": "1", "datasets": ["1"], "citations": []}
    bodies = [
        {"query": "recipe"},
        {"query": "plan", "conversation": "1", "user": "1"},
        {"conversation": "1"},
        {"document": "1"},
        {"query": "How many?", "datasets": ["1"]},
        {"name": "read_source", "arguments": {"document": "1"}},
        {"tool_call": read_source(message="1"), "scope": scope},
    ]
    with service.http(new_client()) as stranger:
        for verb, path in ROUTES.values():
            for body in bodies if verb == "POST" else [None]:
                assert "secret" not in stranger.request(verb, path, json=body).text
        refusal(stranger.get(f"/v1/jobs/{job}"), 404)
        refusal(stranger.post("/v1/jobs/wait", json={"ids": [job]}), 404)
        assert job not in [each["id"] for each in ok(stranger.get("/v1/jobs"))]
    assert (pc.list_documents(), pc.list_datasets(), pc.messages("1"), pc.memories("1")) == before


@pytest.mark.parametrize(
    ("key", "length", "status"), [("none", 9, 401), ("reader", 9, 403), ("writer", 10**9, 413)]
)
def test_a_refusal_comes_before_the_body(service, pc, key, length, status):
    connection = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)
    secret = "" if key == "none" else service.key(pc, read_only=key == "reader")
    headers = {"Authorization": f"Bearer {secret}", "Content-Length": str(length)}
    connection.request("PUT", "/v1/documents/a", headers=headers)
    assert connection.getresponse().status == status
    connection.close()


def test_a_body_without_a_length_is_limited_too(api, monkeypatch):
    monkeypatch.setattr(gate, "MAX_WRITER_BYTES", 1_000)
    assert "1,000 bytes" in refusal(api.put("/v1/documents/a", content=iter([b" " * 600] * 2)), 413)


def test_without_a_database_the_service_is_alive_but_not_ready(settings, tmp_path):
    nowhere = settings.model_copy(update={"database_url": f"postgresql:///db?host={tmp_path}"})
    with serving(nowhere) as running, running.http() as anonymous:
        ok(anonymous.get("/health"))
        for path in ("/ready", "/v1/documents"):
            response = anonymous.get(path, headers={"authorization": "Bearer any"})
            assert str(tmp_path) not in refusal(response, 503)
            assert response.json()["error"]["retryable"]


def test_the_commands_serve_32_clients_and_manage_keys(settings, pc, sql):
    command = [sys.executable, "-m", "precontext"]
    variables = os.environ | {"PRECONTEXT_HOME": str(settings.home)}

    def run(*arguments):
        return subprocess.check_output([*command, "keys", *arguments], env=variables, text=True)

    server = subprocess.Popen(
        [*command, "serve", "--port", "0"], env=variables, stderr=subprocess.PIPE, text=True
    )
    try:
        (key,) = run("create", "--namespace", pc.namespace, "--read-only").splitlines()
        assert key[-64:] not in str(sql("SELECT keys::text FROM precontext.keys"))
        pc.add_document("leave", "年假有十天。").wait()
        url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
        assert url.startswith("http://127.0.0.1:")
        headers = {"authorization": f"Bearer {key}"}
        with httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:

            def ask(number):
                return ok(api.post("/v1/assemble", json={"query": f"年假有几天？{number}"}))

            with ThreadPoolExecutor(32) as threads:
                for number, prompt in enumerate(threads.map(ask, range(96))):
                    assert re.search(f"十天.*？{number}$", prompt["messages"][-1]["content"], re.S)
            id, _, access, _ = run("list", "--namespace", pc.namespace).split()
            assert key.startswith(id) and access == "read-only"
            run("revoke", id)
            refusal(api.get("/v1/documents"), 401)
    finally:
        server.terminate()
        assert "Traceback" not in server.communicate()[1]


@pytest.fixture(scope="module")
def fuzzed(settings, service, new_client):
    """A namespace with data, for schemathesis."""
    pc = new_client()
    pc.add_document("0", "Refunds take five days. 年假有十天。", metadata={"": 0})
    pc.add_dataset("0", rows=[{"day": f"2026-01-0{n}", "0": n} for n in range(1, 9)])
    pc.add_messages("0", [user("Hello", id="0")], user="0")
    pc.wait()
    with service.http(pc) as api:
        yield api
    for document in pc.list_documents():
        pc.delete_document(document.id)


SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)


@pytest.mark.parametrize(
    "operation",
    [each.ok() for each in SCHEMA.get_all_operations() if each.ok().path.startswith("/v1/")],
    ids=lambda operation: operation.label,
)
def test_schemathesis_finds_no_server_error(fuzzed, operation):
    positive, negative = (
        operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
    )

    @hypothesis_settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 6)),
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(positive | negative)
    def run(case):
        if isinstance(case.body, dict) and "wait" in operation.path:
            case.body.setdefault("timeout", 0)
        case.call_and_validate(
            base_url=str(fuzzed.base_url),
            headers={"Authorization": fuzzed.headers["authorization"]},
            checks=[not_a_server_error, response_schema_conformance],
        )

    run()

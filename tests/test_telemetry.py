"""Traces and metrics, from a real worker and a real server to a collector and a real Prometheus."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
import yaml
from collecting import DEPLOY, Collector, free_port, prometheus, prometheus_config, running
from ledger import Ledger
from prometheus_client.parser import text_string_to_metric_families
from samples import eventually, prose, user
from serving import Service, serving
from typer.testing import CliRunner

from precontext import InvalidInput, JobFailed, Precontext
from precontext.cli import app
from precontext.cli.reporting import parse_since
from precontext.storage import counters
from precontext.storage.database import connect
from precontext.storage.schema import migrate
from precontext.telemetry.exporting import is_export_wanted
from precontext.workers.streams import connect_redis, stream_of

OPERATOR_KEY = "o" * 32
OPERATOR = {"Authorization": f"Bearer {OPERATOR_KEY}"}
PRIVATE = "zebra机密"
USAGE = {"prompt_tokens": 1_000, "completion_tokens": 50, "prompt_cache_hit_tokens": 600}

APPLICATION = """
import sys
from opentelemetry import trace
from precontext import Precontext
from precontext.telemetry.exporting import exporting_traces

with exporting_traces("app"), trace.get_tracer("app").start_as_current_span("turn") as turn:
    pc = Precontext("traced")
    pc.add_document(sys.argv[1], sys.argv[2], title=sys.argv[1])
    pc.wait()
    prompt = pc.assemble(sys.argv[1], user=sys.argv[1], model=sys.argv[1])
    prompt.call_tool({"id": "c", "function": {"name": sys.argv[1], "arguments": "{}"}})
    print(f"{turn.get_span_context().trace_id:032x}", prompt.tokens)
"""


@pytest.fixture(scope="module")
def live(settings):
    """A worker and a server of two processes, which export traces, on a database of their own."""
    name = f"telemetry_{uuid4().hex}"
    with connect(settings.find_database()) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    database_url = settings.find_database().replace("/precontext?", f"/{name}?")
    migrate(database_url)
    urls = {"database_url": database_url, "redis_url": other_redis(settings, 7)}
    with ExitStack() as stack:
        collector, port = stack.enter_context(Collector()), free_port()
        variables = {name: v for name, v in os.environ.items() if not name.startswith("OTEL_")}
        variables |= {f"PRECONTEXT_{name.upper()}": url for name, url in urls.items()} | {
            "PRECONTEXT_METRICS_KEY": OPERATOR_KEY,
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        python = [sys.executable, "-m"]
        worker = stack.enter_context(
            subprocess.Popen([*python, "precontext.workers"], env=variables)
        )
        stack.callback(worker.terminate)
        serve = [*python, "precontext", "serve", f"--port={port}", "--processes=2"]
        anonymous = stack.enter_context(running(serve, port, "/ready", env=variables))
        yield SimpleNamespace(
            collector=collector,
            variables=variables,
            port=port,
            anonymous=anonymous,
            client=lambda namespace=None: Precontext(namespace or uuid4().hex, **urls),
            http=Service(str(anonymous.base_url)).http,
        )


def other_redis(settings, number):
    """Another of the server's numbered databases, which the stack's own workers don't read."""
    url = re.sub(r"[?&]db=\d+", "", settings.find_redis())
    return f"{url}{'&' if '?' in url else '?'}db={number}"


def new_trace(flags="01"):
    trace_id = uuid4().hex
    return trace_id, f"00-{trace_id}-{uuid4().hex[:16]}-{flags}"


def event(traceparent):
    data = {"conversation": PRIVATE, "user": PRIVATE, "messages": [user(PRIVATE)]}
    envelope = {"specversion": "1.0", "id": uuid4().hex, "source": PRIVATE}
    return envelope | {"type": "precontext.add_messages", "data": data, "traceparent": traceparent}


def scrape(http, **options):
    """Each sample's value, by its name and its labels' values in the labels' alphabetical order."""
    answer = http.get("/metrics", **options)
    assert answer.status_code == 200, answer.text
    return {
        (each.name.removeprefix("precontext_"), *dict(sorted(each.labels.items())).values()): (
            each.value
        )
        for family in text_string_to_metric_families(answer.text)
        for each in family.samples
    }


def test_a_write_its_job_and_their_children_join_the_applications_trace(live):
    command = [sys.executable, "-c", APPLICATION, PRIVATE, f"{PRIVATE} {prose(310)}"]
    trace_id, tokens = subprocess.check_output(command, env=live.variables, text=True).split()
    job = "turn > add_document > job.index_document"
    wanted = {f"{job} > {each}" for each in ("job.embed_part", "job.summarise_document", "commit")}
    wanted |= {"turn > wait", "turn > assemble", "turn > answer_tool_call"}
    live.collector.expect(trace_id, *wanted)
    (span,) = [span for span in live.collector.spans(trace_id) if span.name.endswith("assemble")]
    counts = {each.key: each.value.int_value for each in span.attributes}
    assert counts["precontext.tokens"] == int(tokens)
    assert 0 < counts["precontext.slot.task.tokens"] < int(tokens)


def test_each_request_and_event_stays_in_its_callers_trace(live):
    pc = live.client()
    http = live.http(pc)
    documents = [new_trace() for _ in range(4)]
    for id, parent in documents:
        http.put(f"/v1/documents/{id}", json={"text": id}, headers={"traceparent": parent})
    (outer, header), (posted, own), (published, on_bus) = new_trace(), new_trace(), new_trace()
    unsampled, not_wanted = new_trace("00")
    batch = [event(own), event(PRIVATE), event(not_wanted), event(17)]
    assert http.post("/v1/events", json=batch, headers={"traceparent": header}).status_code == 202
    redis = connect_redis(pc.settings.redis_url)
    redis.xadd(stream_of(pc.namespace), {"event": json.dumps(event(on_bus))})
    pc.wait()

    indexed = "event.add_messages > job.index_messages"
    put = "PUT /v1/documents/{id} > job.index_document > job.summarise_document"
    wanted = {posted: indexed, published: indexed, outer: f"POST /v1/events > {indexed}"}
    wanted |= {id: put for id, _ in documents}
    for trace_id, chain in wanted.items():
        live.collector.expect(trace_id, chain)
    assert live.collector.spans(unsampled) == []
    assert len(pc.messages(PRIVATE)) == 5


def test_no_span_or_label_holds_what_users_sent(live):
    pc = live.client()
    http, (trace_id, parent) = live.http(pc), new_trace()
    http.headers.update({"traceparent": parent, "tracestate": "a=zebra", "user-agent": "zebra"})
    scope = {"conversation": PRIVATE, "user": PRIVATE}
    prompt = http.post("/v1/assemble", json={"query": PRIVATE, "model": PRIVATE} | scope).json()
    pc.record_usage(prompt, USAGE, id=PRIVATE)
    pc.record_usage(prompt, ValueError(PRIVATE), model=f"gpt-4o-{PRIVATE}")
    assert PRIVATE in http.get(f"/v1/documents/{PRIVATE}").json()["error"]["message"]
    assert http.get(f"/v1/{PRIVATE}?q={PRIVATE}").status_code == 404
    assert http.post("/v1/events", json=event(None)).status_code == 202
    http.put(f"/v1/uploads/documents/{PRIVATE}?filename=zebra.pdf", content=b"%PDF-1.4 zebra")
    assert http.post("/v1/wait").status_code in (200, 409)

    def failed():
        return {span.name for span in live.collector.spans(trace_id) if span.status.code}

    live.collector.expect(trace_id, "POST /v1/wait > wait", "unrouted")
    assert eventually(
        lambda: failed() >= {"precontext.get_document", "precontext.job.index_document"}, 30
    ), failed()
    emitted = b"".join([*live.collector.received, http.get("/metrics", headers=OPERATOR).content])
    assert b"NotFound" in emitted and b'model="other"' in emitted
    assert [word for word in ("zebra", "机密", "%E6%9C%BA") if word.encode() in emitted] == []


def test_a_key_scrapes_only_its_namespace_and_the_operators_key_only_scrapes(live):
    ours, theirs = live.client(), live.client()
    for pc in (ours, theirs):
        pc.record_usage(live.http(pc).post("/v1/assemble", json={"query": "你好"}).json(), USAGE)
    seen = live.http(ours, read_only=True).get("/metrics").text
    assert set(re.findall(r'namespace="(.*?)"', seen)) == {ours.namespace}
    everything = scrape(live.anonymous, headers=OPERATOR)
    for pc in (ours, theirs):
        assert everything["usage_input_tokens_total", "gpt-4o", pc.namespace] == 1_000
        assert everything["prompt_assembly_seconds_count", pc.namespace] == 1
    for header in ("", "Bearer", f"Bearer {OPERATOR_KEY}x", f"Basic {OPERATOR_KEY}"):
        assert live.anonymous.get("/metrics", headers={"Authorization": header}).status_code == 401
    assert live.anonymous.get("/v1/documents", headers=OPERATOR).status_code == 401


def test_a_scrape_counts_the_requests_of_all_the_servers_processes(live):
    pc = live.client()
    http = live.http(pc)
    http.headers["Connection"] = "close"  # Either process may accept the next.
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda _: http.post("/v1/assemble", json={"query": "Hi"}), range(40))
    tokens = sum(answer.json()["tokens"] for answer in answers)
    requests = ("http_requests_total", pc.namespace, "POST /v1/assemble", "200")
    eventually(lambda: scrape(http)[requests] == 40, 10)  # Each is counted after its answer.
    for seen in [scrape(http) for _ in range(5)]:
        assert seen[requests] == 40
        assert sum(n for key, n in seen.items() if key[0] == "prompt_slot_tokens_total") == tokens


def test_prometheus_has_data_for_every_query_of_the_dashboard(live, tmp_path):
    dashboard = json.loads((DEPLOY / "grafana/dashboards/precontext.json").read_text())
    queries = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", [])]
    pc = live.client()
    http = live.http(pc)

    def ask(query):
        query = re.sub(r"\$__\w+", "1m", query).replace("$namespace", pc.namespace)
        found = server.post("/api/v1/query", data={"query": query}).json()["data"]["result"]
        return [value for each in found if math.isfinite(value := float(each["value"][1]))]

    def is_answered_after_a_turn():
        pc.add_messages("chat", [user("只看华东区")])
        prompt = http.post("/v1/assemble", json={"query": "销量？", "conversation": "chat"}).json()
        pc.record_usage(prompt, USAGE, time_to_first_token_seconds=0.4, latency_seconds=2.5)
        pc.wait()
        unanswered[:] = [query for query in queries if not ask(query)]
        return not unanswered

    unanswered = []
    with prometheus(prometheus_config(tmp_path, f"127.0.0.1:{live.port}", OPERATOR_KEY)) as server:
        assert eventually(lambda: ask("up") == [1], 30)
        assert eventually(is_answered_after_a_turn, 30), unanswered
        assert ask(queries[0]) == [1] and len(queries) > 25
        # An alert on a misspelt metric would pass its own tests, and never fire.
        alerts = (DEPLOY / "prometheus/alerts.yml").read_text()
        names = set(re.findall(r"precontext_\w+", alerts + json.dumps(dashboard["templating"])))
        assert [name for name in names if not ask(name)] == []


def test_promtool_passes_a_test_of_every_alert():
    if not (shutil.which("promtool") or os.environ.get("CI")):
        pytest.skip("Prometheus's promtool is not on PATH; .ci/run installs it.")
    folder = DEPLOY / "prometheus"
    for arguments in ("check config --syntax-only prometheus.yml", "test rules alerts_test.yml"):
        subprocess.run(["promtool", *arguments.split()], cwd=folder, check=True)
    groups = yaml.safe_load((folder / "alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((folder / "alerts_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    assert {case["alertname"] for case in cases} == alerts


@pytest.fixture
def by_hand(settings, spare_database):
    """A ledger and a bus that no worker serves, and a key's HTTP client."""
    ledger = Ledger(
        settings.model_copy(update={"redis_url": other_redis(settings, 8)}), spare_database
    )
    pc = ledger.client(uuid4().hex)
    with serving(ledger.settings) as service:
        yield ledger, pc, service.http(pc)


def report(ledger, pc, *arguments):
    variables = {
        "PRECONTEXT_DATABASE_URL": ledger.settings.database_url,
        "PRECONTEXT_REDIS_URL": ledger.settings.redis_url,
    }
    command = ["report", "--namespace", pc.namespace, *arguments]
    shown = CliRunner().invoke(app, command, env=variables, catch_exceptions=False).stdout
    return json.loads(shown) if "--json" in arguments else shown


def test_counters_equal_the_report_however_they_are_folded(by_hand):
    ledger, pc, http = by_hand
    prompt, name = pc.assemble("你好"), pc.namespace

    def record(n):
        pc.record_usage(prompt, USAGE, latency_seconds=n % 30 / 10, id=str(n % 30))
        if n % 3 == 0:
            ledger.database.write(lambda db: counters.fold(db, 0))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(record, range(45)))
    pc.record_usage(prompt, TimeoutError())
    before = scrape(http)
    ledger.database.write(lambda db: counters.fold(db, 0))
    assert ledger.sql("SELECT count(*) FROM precontext.counter_additions") == [(0,)]
    assert scrape(http) == before

    usage = report(ledger, pc, "--json")["models"]["gpt-4o"]
    assert (usage["outcomes"], usage["compression_ratio"]) == ({"ok": 30, "timeout": 1}, 1)
    for field in ("input_tokens", "output_tokens", "cached_tokens", "counted_tokens", "cost_usd"):
        assert before[f"usage_{field}_total", "gpt-4o", name] == pytest.approx(usage[field])
    assert before["usage_requests_total", "gpt-4o", name, "ok"] == 30
    assert (
        before["usage_slot_tokens_total", "gpt-4o", name, "task"] == usage["tokens_by_slot"]["task"]
    )
    buckets = [before["usage_latency_seconds_bucket", le, "gpt-4o", name] for le in ("1.0", "+Inf")]
    assert buckets == [11, 30]
    assert before["usage_latency_seconds_sum", "gpt-4o", name] == pytest.approx(43.5)
    assert all(figure in report(ledger, pc) for figure in ("96.8%", "60.0%", "30,000 / 1,500"))
    assert "No requests" in report(ledger, pc, "--since", "2999-01-01")


def test_lag_shows_while_no_worker_runs_and_ends_with_the_work(by_hand):
    ledger, pc, http = by_hand
    name = pc.namespace
    pc.add_messages("chat", [user("你好")])
    pc.add_document("broken", data=b"%PDF-1.4 cut", filename="a.pdf")
    earlier = "UPDATE precontext.jobs SET run_at = now() - interval '1 hour' WHERE priority = 0"
    ledger.database.write(lambda db: db.execute(earlier))
    an_hour_ago = datetime.now(UTC) - timedelta(hours=1)
    redis = connect_redis(ledger.settings.redis_url)
    redis.xadd(stream_of(name), {"event": "{}"}, id=f"{int(an_hour_ago.timestamp() * 1000)}-0")
    seen, reported = scrape(http), report(ledger, pc, "--json")
    assert min(seen["queue_lag_seconds", "chat", name], seen["bus_lag_seconds", name]) >= 3_600
    assert seen["jobs", "chat", name, "queued"] == reported["queues"]["chat"]["queued"] == 1
    assert seen["bus_events", name] == reported["bus"]["events"] == 1

    ledger.drain()
    with pytest.raises(JobFailed):
        pc.wait()
    seen, reported = scrape(http), report(ledger, pc, "--json", "--since", "all")
    assert seen["queue_lag_seconds", "chat", name] == 0
    assert (
        seen["jobs", "background", name, "failed"]
        == reported["queues"]["background"]["failed"]
        == 1
    )
    done = {key[1]: count for key, count in seen.items() if key[0] == "job_seconds_count"}
    assert done == {kind: each["done"] for kind, each in reported["jobs"].items()}
    assert done["index_messages"] == 1 and "index_document" not in done


def test_a_scrape_outlives_redis(settings, spare_database, tmp_path):
    gone = settings.model_copy(update={"redis_url": f"unix://{tmp_path}/gone"})
    ledger = Ledger(gone, spare_database)
    with serving(ledger.settings) as service:
        seen = scrape(service.http(ledger.client("a")))
    assert (seen["bus_up",], seen["queue_lag_seconds", "chat", "a"]) == (0, 0)
    assert "Redis can't be reached" in report(ledger, ledger.client("a"))


@pytest.mark.parametrize("given", ["", "7", "-1h", "昨天", "9" * 30 + "d", "2026-13-01"])
def test_an_unclear_period_is_refused(given):
    with pytest.raises(InvalidInput, match="--since takes"):
        parse_since(given)


@pytest.mark.parametrize(
    ("variables", "is_wanted"),
    [
        ("SERVICE_NAME=chat", False),
        ("EXPORTER_OTLP_ENDPOINT=", False),
        ("EXPORTER_OTLP_TRACES_ENDPOINT=x", True),
        ("TRACES_EXPORTER=otlp", True),
        ("EXPORTER_OTLP_ENDPOINT=x TRACES_EXPORTER=none", False),
        ("EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=True", False),
        ("EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc", False),
    ],
)
def test_traces_are_exported_only_when_asked_for(variables, is_wanted, monkeypatch):
    monkeypatch.setattr(
        os, "environ", dict(f"OTEL_{each}".split("=") for each in variables.split())
    )
    assert is_export_wanted() is is_wanted


def test_the_library_alone_imports_no_telemetry_package():
    code = "import sys, precontext.client; print({name.partition('.')[0] for name in sys.modules})"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "psycopg" in imported and not re.search("opentelemetry|prometheus", imported)

"""Real Prometheus programs, and an OTLP collector that keeps what it is sent. All on loopback."""

import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from samples import eventually

from precontext.local import programs
from precontext.settings import Settings

DEPLOY = Path(__file__).parent.parent / "deploy"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, ready_path, **options):
    """Yields an HTTP client of the program, once that answers."""

    def is_ready():
        assert process.poll() is None
        with suppress(httpx2.TransportError):
            return http.get(ready_path).is_success

    url = f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen(command, **options) as process,
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as http,
    ):
        try:
            assert eventually(is_ready)
            yield http
        finally:
            process.terminate()


def prometheus_config(folder, target, key):
    """The shipped configuration, aimed at a test's server, and in a hurry."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [target]}]
    job["authorization"]["credentials_file"] = str(folder / "key")
    (folder / "key").write_text(key)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


def prometheus(config):
    port = free_port()
    command = [
        programs.install(Settings().cache_dir, ["prometheus"]) / "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={config.parent / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ]
    return running(command, port, "/-/ready")


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spans(self, trace_id):
        return [
            span
            for body in self.received
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == trace_id
        ]

    def expect(self, trace_id, *chains):
        has_all = eventually(lambda: self.chains(trace_id) >= set(chains), 30)
        assert has_all, (chains, sorted(self.chains(trace_id)))

    def chains(self, trace_id):
        """For each span, the names from its first known ancestor down to its own."""
        spans = {span.span_id: span for span in self.spans(trace_id)}

        def chain(span):
            parent = spans.get(span.parent_span_id)
            return (*(chain(parent) if parent else ()), span.name.removeprefix("precontext."))

        return {" > ".join(chain(span)) for span in spans.values()}


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass

"""An OpenAI-compatible server on loopback, which answers as a test tells it to."""

import json
import threading
import zlib
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from precontext.text.terms import passage_terms

DIMENSIONS = 96


@dataclass
class Reply:
    content: str | None = ""
    finish_reason: str = "stop"
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str | None = None
    """In place of a completion."""
    hold: threading.Event | None = None
    """Nothing is sent until this is set."""
    drips: bool = False
    """Blank lines without end, as from a provider under load."""


def refusal(message, status=400, **headers):
    return Reply(status=status, headers=headers, body=json.dumps({"error": {"message": message}}))


def material(request):
    """What a worker gave the model to read."""
    return json.loads(request["messages"][1]["content"])


def notes(lines=(), facts=()):
    return {
        "lines": [{"message": n, "kind": "conclusion", "text": text} for n, text in lines],
        "facts": [
            {"message": n, "kind": "identity", "text": text, "replaces": replaces}
            for n, text, *replaces in facts
        ],
    }


def faithful(request):
    """Repeats the start of the first message, marked so that a test can tell who wrote it."""
    first = material(request)["messages"][0]
    return notes([(1, f"{first['text'][:80]} ✎")])


class ModelMock:
    """`script` holds the next replies. After those, `answer(request)` gives them."""

    def __init__(self):
        self.script = deque()
        self.answer = faithful
        self.requests, self.headers = [], []
        self.most_inputs = 10
        self.in_flight = 0
        self.changed = threading.Condition()
        self.closed = threading.Event()
        self.url = None

    @property
    def settings(self):
        return {"llm_url": self.url, "llm_model": "mock"}

    def wait_for_requests(self, count):
        with self.changed:
            assert self.changed.wait_for(lambda: self.in_flight >= count, timeout=60)

    def reply_to(self, request):
        if self.script:
            reply = self.script.popleft()
        else:
            reply = self._embed(request) if "input" in request else self.answer(request)
        if isinstance(reply, Reply):
            return reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))

    def _embed(self, request):
        texts = request["input"]
        if len(texts) > self.most_inputs or not all(text.strip() for text in texts):
            return refusal("batch size is invalid, or an input is empty")
        data = [{"index": index, "embedding": _vector(text)} for index, text in enumerate(texts)]
        return Reply(body=json.dumps({"data": data[::-1], "usage": {"prompt_tokens": len(texts)}}))


def _vector(text):
    vector = [0.01] * DIMENSIONS
    for term in passage_terms(text):
        vector[zlib.crc32(term.encode()) % DIMENSIONS] += 1
    return vector


def _completion(reply):
    choice = {"message": {"content": reply.content}, "finish_reason": reply.finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_cache_hit_tokens": 64}
    return json.dumps({"choices": [choice], "usage": usage})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with mock.changed:
            mock.requests.append(request)
            mock.headers.append({name.lower(): value for name, value in self.headers.items()})
            reply = mock.reply_to(request)
            mock.in_flight += 1
            mock.changed.notify_all()
        if reply.hold:
            reply.hold.wait(60)
        with mock.changed:
            mock.in_flight -= 1
        with suppress(OSError):  # The client may have given up.
            self.send_response(reply.status)
            for name, value in ({"content-type": "application/json"} | reply.headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            while reply.drips and not mock.closed.wait(0.02):
                self.wfile.write(b"\n")
            self.wfile.write((_completion(reply) if reply.body is None else reply.body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        mock = server.mock = ModelMock()
        # Clients are shared by address, and a port may come round again.
        mock.url = f"http://127.0.0.1:{server.server_port}/{id(mock)}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield mock
        finally:
            mock.closed.set()
            server.shutdown()

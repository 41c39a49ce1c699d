"""Each interface turns a case into a call that is ready to time, or None if it has no such call."""

import base64
import http.client
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from uuid import uuid4

import precontext
from benchmarks.wide.cases import Case
from benchmarks.wide.material import Material
from precontext import Precontext
from precontext.server.catalogue import OPERATIONS
from precontext.storage import keys
from precontext.storage.writes import WRITES, check_arguments
from precontext.workers.streams import connect_redis, stream_of

Call = Callable[[], object] | None

_ROUTES = {each.name: each for each in OPERATIONS}
_ROUTES["ctx.call_tool"] = _ROUTES["answer_tool_call"]


def library(case: Case, m: Material, pc: Precontext, arguments: dict) -> Call:
    if case.method == "ctx.call_tool":
        return partial(m.context.call_tool, arguments["tool_call"])
    owner = pc if hasattr(pc, case.method) else precontext
    return partial(getattr(owner, case.method), **arguments)


def over_http(port: int, case: Case, m: Material, pc: Precontext, arguments: dict) -> Call:
    if not (route := _ROUTES.get(case.method)):
        return None
    if case.method == "ctx.call_tool":
        scope = {"where": None, "conversation": None, "datasets": ["table"], "citations": []}
        arguments = arguments | {"scope": scope}
    path = re.sub(r"\{(\w+):\w+\}", lambda name: str(arguments[name[1]]), route.route)
    if not route.takes_json:
        path += "?" + "&".join(f"{name}={value}" for name, value in arguments.items())
    headers = {"Authorization": f"Bearer {_key(pc)}"}
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/v1/datasets", headers=headers)  # As if it had been kept alive.
    connection.getresponse().read()

    def call() -> None:
        body = _json(arguments) if route.takes_json else None
        connection.request(route.verb, path, body, headers)
        response = connection.getresponse()
        answer = json.loads(response.read())
        connection.close()
        assert response.status < 300, answer

    return call


def bus(case: Case, m: Material, pc: Precontext, arguments: dict) -> Call:
    if case.method not in WRITES:
        return None
    if case.method == "record_usage":  # An event carries the figures, not the context.
        arguments = {"model": m.context.model, "counted_tokens": m.context.tokens, "outcome": "ok"}
    check_arguments(case.method, json.loads(_json(arguments)))  # A refusal would look quick.
    event = {"specversion": "1.0", "id": uuid4().hex, "source": "benchmark", "data": arguments}
    event["type"] = f"precontext.{case.method}"
    redis = connect_redis(pc.settings.find_redis())
    return lambda: redis.xadd(stream_of(pc.namespace), {"event": _json(event)})


def command_line(case: Case, m: Material, pc: Precontext, arguments: dict) -> Call:
    if not case.command:
        return None
    file = m.folder / f"{uuid4()}.{'csv' if arguments.get('format') == 'csv' else 'md'}"
    file.write_bytes(arguments.get("data", b""))
    words = [word.format(**arguments, file=file) for word in case.command.split()]
    variables = {"PRECONTEXT_HOME": str(pc.settings.home), "PRECONTEXT_NAMESPACE": pc.namespace}
    return partial(
        subprocess.check_output,
        [sys.executable, "-m", "precontext", *words],
        env=os.environ | variables,
        stderr=subprocess.STDOUT,
    )


@cache
def _key(pc: Precontext) -> str:
    return pc._database.write(lambda db: keys.create(db, pc.namespace, read_only=False))


def _json(value: object) -> bytes:
    def plain(item: object) -> object:
        if isinstance(item, bytes):
            return base64.b64encode(item).decode()
        return {field.name: getattr(item, field.name) for field in fields(item)}

    return json.dumps(value, default=plain, ensure_ascii=False).encode()

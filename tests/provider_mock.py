"""A loopback server that refuses what the providers refuse, and caches by marked prefix."""

import base64
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MARKS = ("cache_control", "prompt_cache_breakpoint")
THINKING = ("thinking", "redacted_thinking")
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Refused(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise Refused(rule)


def check_chat(body):
    """OpenAI's rules, or DeepSeek's or Qwen's if the model is theirs."""
    model, is_openai = body["model"], body["model"].startswith(("gpt", "o3"))
    require(body.get("tools") != [], "tools is empty")
    require(all(tool.get("type") == "function" for tool in body.get("tools", [])), "tool type")
    require("max_tokens" not in body or not is_openai, "use max_completion_tokens")
    takes_marks = model.startswith("gpt-5.6")
    require(takes_marks or "prompt_cache_options" not in body, "prompt_cache_options")
    awaited = []
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        own = {"tool": {"tool_call_id"}, "assistant": {"name", "tool_calls"}}.get(role, {"name"})
        own |= {"reasoning_content"} if role == "assistant" and not is_openai else set()
        require(role in ("system", "user", "assistant", "tool"), "unknown role")
        require(message.keys() <= {"role", "content"} | own, f"unknown field in {list(message)}")
        require(NAME.fullmatch(message.get("name", "x")), "name")
        require(content is not None or message.get("tool_calls"), "content is null")
        require(content != [], "content is empty")
        for part in content if isinstance(content, list) else []:
            kinds = ("text", "image_url", "file") if role == "user" else ("text",)
            require(part["type"] in kinds, f"{part['type']} from {role}")
            allowed = {"type", part["type"]} | ({MARKS[1]} if takes_marks else set())
            require(part.keys() <= allowed, "unknown field in a part")
        if role == "tool":
            require(message["tool_call_id"] in awaited, "a result without its call")
            awaited.remove(message["tool_call_id"])
            continue
        require(not awaited, "a call without its result")
        for call in message.get("tool_calls", []):
            awaited.append(call["id"])
            require(is_openai or _is_json_object(call["function"]["arguments"]), "arguments")
        if model.startswith("deepseek") and role == "assistant" and "tools" in body:
            require(isinstance(message.get("reasoning_content"), str), "reasoning_content")
    require(not awaited, "a call without its result")


def check_messages(body, headers):
    """Anthropic's rules."""
    thinking = body.get("thinking", {})
    require(body["max_tokens"] > thinking.get("budget_tokens", 0), "max_tokens")
    if "block_binding" in thinking:
        require("thinking-binding-controls" in headers.get("anthropic-beta", ""), "beta header")
    require(body.get("tools") != [] and body.get("system") != [], "tools or system is empty")
    for tool in body.get("tools", []):
        require(tool.keys() <= {"name", "description", "input_schema", MARKS[0]}, "tool field")
        require(tool["input_schema"]["type"] == "object", "input_schema")
    turns = body["messages"]
    require(turns[0]["role"] == turns[-1]["role"] == "user", "the user speaks first and last")
    require(sum(MARKS[0] in block for block in blocks_of(body)) <= 4, "too many breakpoints")
    for block in body.get("system", []):
        _check_block(block, "system")
    awaited, used = [], []
    for turn in turns:
        require(turn.keys() == {"role", "content"} and turn["content"], "a turn's fields")
        blocks = turn["content"]
        results = [block.get("tool_use_id") for block in blocks[: len(awaited)]]
        require(set(results) == set(awaited), "results open the turn after their calls")
        require(all(each["type"] != "tool_result" for each in blocks[len(awaited) :]), "orphan")
        if any(block["type"] in THINKING for block in blocks):
            require(blocks[0]["type"] in THINKING, "thinking comes first")
        for block in blocks:
            _check_block(block, turn["role"])
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += awaited
    require(len(used) == len(set(used)) and all(map(NAME.fullmatch, used)), "tool_use ids")


def _check_block(block, role):
    kinds = {
        "system": ("text",),
        "user": ("text", "image", "document", "tool_result"),
        "assistant": ("text", "tool_use", *THINKING),
    }
    require((kind := block["type"]) in kinds[role], f"{kind} from {role}")
    if kind == "text":
        require(block["text"].strip() and block.keys() <= {"type", "text", MARKS[0]}, "text")
    elif kind == "tool_use":
        require(isinstance(block["input"], dict), "input is no object")
    elif kind == "thinking":
        require(block.keys() == {"type", "thinking", "signature"}, "thinking was changed")
    elif kind == "tool_result":
        for inner in block.get("content", []):
            _check_block(inner, role)
    elif kind == "image" and block["source"]["type"] == "base64":
        require(re.fullmatch("image/(png|jpeg|gif|webp)", block["source"]["media_type"]), "type")
        base64.b64decode(block["source"]["data"], validate=True)


def _is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def blocks_of(body):
    """All of a request, in the order in which it is cached."""
    blocks = [*body.get("tools", []), *body.get("system", [])]
    for message in body["messages"]:
        content = message["content"] or []
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks += message.get("tool_calls", [])
    return blocks


class Provider(ThreadingHTTPServer):
    """A character counts as a token. A hit needs a mark at the very place of an earlier one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.replies, self.cache = [], [], set()

    def bill(self, body):
        prefix, marked = "", []
        for block in blocks_of(body):
            prefix += json.dumps({key: block[key] for key in block if key not in MARKS})
            marked += [prefix] * any(mark in block for mark in MARKS)
        read = max((len(each) for each in marked if each in self.cache), default=0)
        self.cache.update(marked)
        return len(prefix), read, max(map(len, marked), default=0) - read

    def answer(self, path, body, headers):
        self.requests.append(body)
        if path.endswith("/chat/completions"):
            check_chat(body)
            total, read, written = self.bill(body)
            details = {"cached_tokens": read, "cache_write_tokens": written}
            usage = {"prompt_tokens": total, "completion_tokens": 2}
            plain = {"role": "assistant", "content": "OK"}
            message = self.replies.pop(0) if self.replies else plain
            return {
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": usage | {"prompt_tokens_details": details},
            }
        check_messages(body, headers)
        total, read, written = self.bill(body)
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return {
            "type": "message",
            "role": "assistant",
            "content": self.replies.pop(0) if self.replies else [{"type": "text", "text": "OK"}],
            "stop_reason": "end_turn",
            "usage": usage | {"input_tokens": total - read - written, "output_tokens": 2},
        }


def _as_stream(reply):
    """A chat completion as server-sent events: its text a character at a time, then its usage."""
    message = reply["choices"][0]["message"]
    deltas = [{"role": "assistant"}, *({"content": each} for each in message["content"] or "")]
    for index, call in enumerate(message.get("tool_calls", [])):
        deltas.append({"tool_calls": [call | {"index": index}]})
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    chunks.append({"choices": [], "usage": reply["usage"]})
    head = {"id": "r1", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    return "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, reply = 200, self.server.answer(self.path, body, self.headers)
        except (Refused, LookupError, ValueError) as error:
            status, reply = 400, {"error": {"message": repr(error)}}
        streams = status == 200 and body.get("stream")
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((_as_stream(reply) if streams else json.dumps(reply)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()

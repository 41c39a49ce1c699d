"""What is timed. Writes stand in an order in which each finds what it needs."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

from benchmarks.wide.material import Material
from precontext import Precontext

LEFT_OUT = {"structured": "its time is that of the language model"}


@dataclass(frozen=True)
class Case:
    method: str
    arguments: Callable[[Material, str], dict] = lambda m, id: {}
    """Given an id that the cases of one round share. What it does itself is not timed."""
    note: str = ""
    """What the usual size is."""
    command: str = ""
    """For the command line. It may name the arguments, and `file`, which holds the content."""
    namespace: Callable[[Material], str] = lambda m: m.pc.namespace
    fails: bool = False
    is_slow: bool = False
    """It is timed once."""

    @property
    def label(self) -> str:
        return f"`{self.method}`{', ' * bool(self.note)}{self.note}"


def _query(m: Material) -> dict:
    return {"dataset": "table", "group_by": [m.group], "metrics": [{"op": "sum", "column": "size"}]}


def _tool_call(m: Material, _: str) -> dict:
    function = {"name": "aggregate_query", "arguments": json.dumps(_query(m))}
    return {"tool_call": {"id": "call", "type": "function", "function": function}}


def _file(id: str, format: str, content: str | bytes) -> dict:
    data = content.encode() if isinstance(content, str) else content
    return {"id": id, "format": format, "data": data}


def _other_chunks(m: Material) -> dict:
    return {"chunk_tokens": m.small.index_status().settings.chunk_tokens - 1}


def _reindexing(m: Material, _: str) -> dict:
    m.small.reindex(**_other_chunks(m))
    return {}


def _with_chat(m: Material, id: str) -> dict:
    m.pc.add_messages(f"{id}-own", m.messages(5), user=id)
    m.pc.wait()
    return {"id": id}


def _same(**arguments) -> Callable[[Material, str], dict]:
    return lambda m, id: arguments


def _by_id(m: Material, id: str) -> dict:
    return {"id": id}


def _message(m: Material, id: str) -> dict:
    return {"conversation": id, "id": "m0"}


def _asking(**more) -> Callable[[Material, str], dict]:
    return lambda m, id: {"query": m.question(), **more}


_SMALL = {"namespace": lambda m: m.small.namespace, "is_slow": True}
_USAGE = {"usage": {"prompt_tokens": 900, "completion_tokens": 90}}

# fmt: off
READS = [
    Case("search", _asking(), "10 documents", "search {query}"),
    Case("assemble", _asking(conversation="chat"), "and 50 messages",
         "assemble {query} --conversation chat"),
    Case("call_tool", lambda m, id: {"name": "aggregate_query", "arguments": _query(m)},
         "1,000 rows"),
    Case("ctx.call_tool", _tool_call, "1,000 rows"),
    Case("profile", _same(id="table"), "1,000 rows"),
    Case("chart", _same(id="table"), "1,000 rows"),
    Case("summary", _same(document="manual"), "3 paragraphs"),
    Case("summary", _same(conversation="chat"), "50 messages"),
    Case("get_document", _same(id="manual"), "3 paragraphs"),
    Case("list_documents", note="10"),
    Case("messages", _same(conversation="chat"), "50"),
    Case("memories", _same(user="user"), "5"),
    Case("list_datasets"),
    Case("list_jobs", lambda m, id: {"limit": 5 * m.scale}, "5", "jobs list --limit {limit}"),
    Case("get_job", lambda m, id: {"id": m.pc.list_jobs(limit=1)[0].id}),
    Case("index_status", command="reindex --status"),
    Case("model_status"),
    Case("usage", command="report"),
    Case("wait", note="idle"),
    Case("compact", lambda m, id: {"content": m.log(200)}, "200 lines of a log"),
    Case("compact", lambda m, id: {"content": m.row_set(200)}, "200 rows"),
    Case("compact", lambda m, id: {"content": m.text(10)}, "10 paragraphs"),
    Case("count_tokens", lambda m, id: {"messages": m.messages(20)}, "20 messages"),
    Case("export_namespace", lambda m, id: {"path": m.folder / f"{uuid4()}.jsonl.gz"},
         "4 sources", "export {path}", **_SMALL),
    Case("close", is_slow=True),
]
WRITES = [
    Case("add_document", lambda m, id: _file(id, "markdown", m.text(2)), "2 paragraphs",
         "add {file}"),
    Case("add_document", lambda m, id: _file(f"{id}-pdf", "pdf", m.pdf.read_bytes()),
         "each language's PDF", is_slow=True),
    Case("add_documents", lambda m, id: {"documents": m.documents(id, 2)}, "2"),
    Case("add_messages", lambda m, id: {"conversation": id, "messages": m.messages(5)}, "5"),
    Case("add_dataset", lambda m, id: _file(id, "csv", m.csv(1_000)), "1,000 rows",
         "add-dataset {file} --id {id}"),
    Case("append_rows", lambda m, id: {"id": id, "rows": m.rows(100)}, "100"),
    Case("remember", lambda m, id: {"user": "user", "text": m.question(), "id": id}),
    Case("record_usage", lambda m, id: {"context": m.context, "response": _USAGE}),
    Case("pin", _message),
    Case("unpin", _message),
    Case("forget", lambda m, id: {"user": "user", "id": id}),
    Case("delete_message", _message, "of 5"),
    Case("delete_conversation", _by_id, "5 messages", "delete conversation {id}"),
    Case("delete_user", _with_chat, "5 messages"),
    Case("delete_document", _by_id, "2 paragraphs"),
    Case("delete_dataset", _by_id, "1,000 rows", "delete dataset {id}"),
    Case("retry_job", lambda m, id: {"id": m.failed_job()}, "", "jobs retry {id}",
         fails=True, is_slow=True),
    Case("retry_failed_jobs", fails=True, is_slow=True),
    Case("import_namespace", lambda m, id: {"path": m.folder / "export.jsonl.gz"}, "4 sources",
         "import {path}", namespace=lambda m: uuid4().hex, is_slow=True),
    Case("reindex", lambda m, id: _other_chunks(m), "4 sources",
         "reindex --chunk-tokens {chunk_tokens}", **_SMALL),
    Case("cancel_reindex", _reindexing, **_SMALL),
]
# fmt: on


def forgotten() -> set[str]:
    """The public methods that are neither timed nor left out for a reason."""
    public = {name for name in dir(Precontext) if not name.startswith("_")}
    wanted = public | {"compact", "count_tokens", "ctx.call_tool"}
    return wanted - {case.method for case in READS + WRITES} - LEFT_OUT.keys()

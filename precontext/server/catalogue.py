"""Every operation of the HTTP service, with its verb and path."""

from collections.abc import Callable
from typing import Any

from precontext.client import Precontext
from precontext.schemas.datasets import ChartRequest
from precontext.schemas.requests import AssembleRequest, SearchRequest, SummaryRequest
from precontext.schemas.values import JsonObject, Text
from precontext.server import jobs, models, prompts, sizing, uploads
from precontext.server.jobs import Accepted
from precontext.server.operations import Operation, Verb
from precontext.storage.writes import WRITES


def _read(name: str, verb: Verb = "POST", path: str = "", **details: Any) -> Operation:
    return Operation(name, getattr(Precontext, name), verb, path, **details)


def _write(name: str, verb: Verb, path: str, about: str = "") -> Operation:
    # Not the method itself, which would also read the `path` of an item in a batch.
    def submit(client: Precontext, /, **arguments: Any) -> Accepted:
        return Accepted.of(client._submit(name, **arguments))

    return Operation(
        name,
        submit,
        verb,
        path,
        about=about,
        checked_by=WRITES[name].model,
        writes=True,
        status=202,
    )


def _upload(function: Callable[..., Accepted], method: str, path: str, *without: str) -> Operation:
    return Operation(
        function.__name__,
        function,
        "PUT",
        path,
        method=method,
        checked_by=WRITES[method].model,
        types=uploads.JSON_IN_THE_QUERY,
        without=frozenset(without),
        writes=True,
        status=202,
        takes_file=True,
    )


def _own(
    function: Callable[..., Any], verb: Verb = "POST", path: str = "", **details: Any
) -> Operation:
    return Operation(function.__name__, function, verb, path, **details)


_MESSAGES = "/v1/conversations/{conversation:id}/messages"
_DATASET = "/v1/datasets/{id:id}"
_MEMORIES = "/v1/users/{user:id}/memories"

OPERATIONS = [
    _own(prompts.assemble, checked_by=AssembleRequest, types=prompts.JSON_TYPES),
    _own(prompts.answer_tool_call, path="/v1/tool_calls"),
    _read("search", checked_by=SearchRequest),
    _read("call_tool", types={"name": Text, "arguments": JsonObject | Text}),
    _read("summary", checked_by=SummaryRequest),
    _own(sizing.compact),
    _own(sizing.count_tokens),
    _own(sizing.budget_for_model),
    # Documents
    _read("list_documents", "GET", "/v1/documents"),
    _write("add_documents", "POST", "/v1/documents"),
    _read("get_document", "GET", "/v1/documents/{id:ids}"),
    _write(
        "add_document",
        "PUT",
        "/v1/documents/{id:ids}",
        "Add or replace a document: `text`, or `data` with a `filename`.",
    ),
    _write("delete_document", "DELETE", "/v1/documents/{id:ids}"),
    _upload(uploads.upload_document, "add_document", "/v1/uploads/documents/{id:ids}", "text"),
    # Conversations and memory
    _read("messages", "GET", _MESSAGES),
    _write("add_messages", "POST", _MESSAGES),
    _write("delete_message", "DELETE", _MESSAGES + "/{id:id}"),
    _write("pin", "PUT", _MESSAGES + "/{id:id}/pin"),
    _write("unpin", "DELETE", _MESSAGES + "/{id:id}/pin"),
    _write("delete_conversation", "DELETE", "/v1/conversations/{id:id}"),
    _read("memories", "GET", _MEMORIES),
    _write("remember", "POST", _MEMORIES),
    _write("forget", "DELETE", _MEMORIES + "/{id:id}"),
    _write("delete_user", "DELETE", "/v1/users/{id:id}"),
    # Datasets
    _read("list_datasets", "GET", "/v1/datasets"),
    _write(
        "add_dataset", "PUT", _DATASET, "Add or replace a table: `rows`, or `data` with a `format`."
    ),
    _write("delete_dataset", "DELETE", _DATASET),
    _write("append_rows", "POST", _DATASET + "/rows"),
    _read("profile", "GET", _DATASET + "/profile"),
    _read("chart", "POST", _DATASET + "/chart", checked_by=ChartRequest),
    _upload(uploads.upload_dataset, "add_dataset", "/v1/uploads/datasets/{id:ids}", "rows"),
    # Language models
    _own(prompts.from_anthropic),
    _own(models.record_usage, types={"context": dict[str, Any]}, writes=True, status=202),
    _read("usage"),
    # It spends the operator's money, which a read-only key may not.
    _read("structured", types={"schema": JsonObject}, writes=True, is_slow=True),
    _read("model_status"),
    # Jobs
    _own(jobs.wait, is_slow=True),
    _read("list_jobs", "GET", "/v1/jobs"),
    _own(jobs.wait_for_jobs, path="/v1/jobs/wait", is_slow=True),
    _read("get_job", "GET", "/v1/jobs/{id:id}"),
    _read("retry_job", path="/v1/jobs/{id:id}/retry", writes=True, status=202),
]

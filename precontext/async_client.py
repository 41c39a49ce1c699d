"""The library for asyncio. Each method runs its synchronous twin in a thread."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, fields
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

from anyio import CapacityLimiter, to_thread

from precontext.client import Precontext
from precontext.job import DEFAULT_TIMEOUT_SECONDS, Job
from precontext.schemas.results import Context, JobStatus
from precontext.schemas.tools import ToolResult

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

_Method: TypeAlias = Callable[Concatenate[Precontext, P], T]
_Twin: TypeAlias = Callable[Concatenate["AsyncPrecontext", P], Coroutine[Any, Any, T]]


@dataclass(frozen=True, slots=True)
class AsyncJob:
    """A `Job` whose `status`, `error` and `wait()` are awaited."""

    sync: Job

    @property
    def ids(self) -> list[int]:
        return list(self.sync.ids)

    @property
    def status(self) -> Awaitable[JobStatus]:
        return _in_thread(lambda: self.sync.status)

    @property
    def error(self) -> Awaitable[str | None]:
        return _in_thread(lambda: self.sync.error)

    async def wait(self, timeout: float | None = DEFAULT_TIMEOUT_SECONDS) -> None:
        await _in_own_thread(partial(self.sync.wait, timeout))


class AsyncContext(Context):
    """A `Context` whose `call_tool` is awaited."""

    @classmethod
    def of(cls, context: Context) -> Self:
        prompt = {field.name: getattr(context, field.name) for field in fields(context)}
        return cls(**prompt).with_tools_run_by(context.call_tool)

    async def call_tool(self, tool_call: Any) -> ToolResult:  # type: ignore[override]
        return await _in_thread(partial(super().call_tool, tool_call))


async def _in_thread(work: Callable[[], T], limiter: CapacityLimiter | None = None) -> T:
    return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)


async def _in_own_thread(work: Callable[[], T]) -> T:
    """For what mostly sleeps, so that it holds up no other call."""
    return await _in_thread(work, CapacityLimiter(1))


def _converting(
    method: _Method[P, T],
    convert: Callable[[T], U],
    run: Callable[[Callable[[], U]], Awaitable[U]] = _in_thread,
) -> _Twin[P, U]:
    @wraps(method)
    async def twin(self: "AsyncPrecontext", /, *args: P.args, **kwargs: P.kwargs) -> U:
        return await run(lambda: convert(method(self.sync, *args, **kwargs)))

    return twin


def _read(method: _Method[P, T]) -> _Twin[P, T]:
    return _converting(method, lambda result: result)


def _slow(method: _Method[P, T]) -> _Twin[P, T]:
    return _converting(method, lambda result: result, _in_own_thread)


def _write(method: _Method[P, Job]) -> _Twin[P, AsyncJob]:
    return _converting(method, AsyncJob)


class AsyncPrecontext:
    """`Precontext`, with the same arguments and methods. A cancelled write may still be stored."""

    def __init__(self, namespace: str | None = None, **settings: Any) -> None:
        self.sync = Precontext(namespace, **settings)
        self.namespace, self.settings = self.sync.namespace, self.sync.settings

    add_document = _write(Precontext.add_document)
    add_documents = _write(Precontext.add_documents)
    delete_document = _write(Precontext.delete_document)
    add_messages = _write(Precontext.add_messages)
    delete_message = _write(Precontext.delete_message)
    delete_conversation = _write(Precontext.delete_conversation)
    delete_user = _write(Precontext.delete_user)
    pin = _write(Precontext.pin)
    unpin = _write(Precontext.unpin)
    remember = _write(Precontext.remember)
    forget = _write(Precontext.forget)
    add_dataset = _write(Precontext.add_dataset)
    append_rows = _write(Precontext.append_rows)
    delete_dataset = _write(Precontext.delete_dataset)
    record_usage = _write(Precontext.record_usage)
    reindex = _converting(Precontext.reindex, AsyncJob, _in_own_thread)
    cancel_reindex = _write(Precontext.cancel_reindex)

    assemble = _converting(Precontext.assemble, AsyncContext.of)
    search = _read(Precontext.search)
    call_tool = _read(Precontext.call_tool)
    summary = _read(Precontext.summary)
    get_document = _read(Precontext.get_document)
    list_documents = _read(Precontext.list_documents)
    messages = _read(Precontext.messages)
    memories = _read(Precontext.memories)
    list_datasets = _read(Precontext.list_datasets)
    profile = _read(Precontext.profile)
    chart = _read(Precontext.chart)
    usage = _read(Precontext.usage)
    model_status = _read(Precontext.model_status)
    index_status = _read(Precontext.index_status)

    list_jobs = _read(Precontext.list_jobs)
    get_job = _read(Precontext.get_job)
    retry_job = _read(Precontext.retry_job)
    retry_failed_jobs = _read(Precontext.retry_failed_jobs)
    export_namespace = _slow(Precontext.export_namespace)
    import_namespace = _slow(Precontext.import_namespace)

    structured = _slow(Precontext.structured)
    wait = _slow(Precontext.wait)
    close = _read(Precontext.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

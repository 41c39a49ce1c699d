"""Spans on the OpenTelemetry API. Until a process sets a tracer provider, none of this runs."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from precontext.schemas.results import Context

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

Attributes = Mapping[str, str | int | float | bool]
Role = Literal["INTERNAL", "SERVER", "CONSUMER"]
Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Events in traces that nobody records share one parent, so that they are still stored together.
_UNSAMPLED = f"00-{1:032x}-{1:016x}-00"


def is_tracing() -> bool:
    # Whoever sets a provider has imported the API, so nobody else has to pay for that import.
    api = sys.modules.get("opentelemetry.trace")
    current = getattr(api, "get_tracer_provider", None)
    return current is not None and type(current()).__name__ != "ProxyTracerProvider"


@contextmanager
def span(
    name: str, attributes: Attributes, parent: str | None = None, role: Role = "INTERNAL"
) -> Iterator["Span"]:
    """The current span, under the traceparent given or else under the one before it.

    An exception leaves only its type, since its message may quote what a user sent.
    """
    from opentelemetry.trace import SpanKind, StatusCode

    with _tracer().start_as_current_span(
        name,
        _context_of(parent) or None,
        SpanKind[role],
        attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        try:
            yield started
        except Exception as error:
            started.set_attribute("error.type", type(error).__name__)
            started.set_status(StatusCode.ERROR)
            raise


def new_trace() -> AbstractContextManager[object]:
    """Within it, a span that is given no parent has none."""
    from opentelemetry.trace import INVALID_SPAN, use_span

    return use_span(INVALID_SPAN, record_exception=False, set_status_on_exception=False)


def traceparent() -> str | None:
    """The current span in the W3C's form, for work that goes on in another process."""
    if not is_tracing():
        return None
    carrier: dict[str, str] = {}
    _propagator().inject(carrier)
    return carrier.get("traceparent")


def parent_of_event(event: Mapping[str, Any]) -> str | None:
    """A CloudEvent's `traceparent`. A malformed one is no reason to refuse the event."""
    if not (is_tracing() and isinstance(parent := event.get("traceparent"), str)):
        return None
    from opentelemetry.trace import get_current_span

    given = get_current_span(_context_of(parent)).get_span_context()
    if not given.is_valid:
        return None
    return parent if given.trace_flags.sampled else _UNSAMPLED


def traced(name: str) -> Callable[[Method], Method]:
    """Give a span to each call of a method, whose object has a `namespace`."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not is_tracing():
                return method(self, *args, **kwargs)
            with span(f"precontext.{name}", {"precontext.namespace": self.namespace}) as current:
                result = method(self, *args, **kwargs)
                current.set_attributes(_describe(result))
                return result

        vars(call)["__signature__"] = inspect.signature(method)
        return cast(Method, call)

    return decorate


def traced_methods(facade: Class) -> Class:
    """Trace every public method, inherited ones too."""
    for name, method in inspect.getmembers(facade, inspect.isfunction):
        if not name.startswith("_") and name != "close":
            setattr(facade, name, traced(name)(method))
    return facade


def _describe(result: object) -> Attributes:
    if isinstance(result, list):
        return {"precontext.results": len(result)}
    if not isinstance(result, Context):
        return {}
    return {
        "precontext.budget": result.budget,
        "precontext.tokens": result.tokens,
        "precontext.uncompressed_tokens": result.uncompressed_tokens,
        "precontext.sources": len(result.sources),
        "precontext.is_lagging": bool(result.lag),
    } | {f"precontext.slot.{name}.tokens": slot.used for name, slot in result.slots.items()}


def _context_of(parent: str | None) -> Any:
    """Empty if `parent` is malformed."""
    return parent and _propagator().extract({"traceparent": parent})


@cache
def _tracer() -> "Tracer":
    from opentelemetry.trace import get_tracer

    return get_tracer("precontext")


@cache
def _propagator() -> Any:
    # Not the global one: baggage and tracestate are free text, and would be stored with jobs.
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()

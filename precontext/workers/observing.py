"""Gives events and jobs their spans, and counts jobs when they are done."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from precontext.storage import counters
from precontext.storage.database import Connection
from precontext.storage.jobs import Author, Kind
from precontext.storage.leases import Claim
from precontext.telemetry import tracing
from precontext.workers.runtime import Commit, Handler, Runtime


def observed(handlers: Mapping[Kind, Handler]) -> dict[Kind, Handler]:
    return {kind: partial(_run, handler) for kind, handler in handlers.items()}


@contextmanager
def in_event_span(author: Author, write: str, parent: str | None) -> Iterator[Author]:
    """Yields the author for events of one type and one traceparent."""
    if not tracing.is_tracing():
        yield author
        return
    attributes = {"precontext.namespace": author.namespace}
    with tracing.span(f"precontext.event.{write}", attributes, parent, "CONSUMER"):
        yield replace(author, traceparent=tracing.traceparent())


def _run(handler: Handler, runtime: Runtime, claims: list[Claim]) -> Commit:
    is_tracing = tracing.is_tracing()
    with ExitStack() as spans:
        if is_tracing:
            claims = [_in_span(spans, claim, len(claims)) for claim in claims]
        commit = handler(runtime, claims)

    def commit_and_count(connection: Connection) -> None:
        author = claims[0].author
        storing = tracing.span("precontext.commit", {}, author.traceparent)
        with storing if is_tracing else nullcontext():
            commit(connection)
        counters.add_jobs(connection, author.namespace, [claim.id for claim in claims])

    return commit_and_count


def _in_span(spans: ExitStack, claim: Claim, batch: int) -> Claim:
    """A batch may serve many traces, so each job has a span. Its children's go under that."""
    attributes: tracing.Attributes = {
        "precontext.namespace": claim.author.namespace,
        "precontext.job.id": claim.id,
        "precontext.job.attempt": claim.attempt,
        "precontext.job.batch": batch,
    }
    name = f"precontext.job.{claim.kind}"
    spans.enter_context(tracing.new_trace())
    spans.enter_context(tracing.span(name, attributes, claim.author.traceparent, "CONSUMER"))
    return replace(claim, author=replace(claim.author, traceparent=tracing.traceparent()))

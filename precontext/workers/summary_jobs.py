"""Summarising documents. A long one's steps go to child jobs, a level of its tree at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

from precontext.ingestion.document_summaries.fitting import bounded, stored_sizes
from precontext.ingestion.document_summaries.protocol import DocumentSummariser
from precontext.ingestion.document_summaries.tree import Node, part_at, plan
from precontext.ingestion.readers import Reading
from precontext.ingestion.sections import Section
from precontext.schemas.document_summaries import Partial, Size
from precontext.storage import document_summaries as stored
from precontext.storage import jobs, leases, model_results
from precontext.storage.database import Connection
from precontext.storage.documents import PendingVersion
from precontext.storage.jobs import BATCH_SIZE, Kind, NewJob, Priority
from precontext.storage.leases import Claim
from precontext.workers.runtime import Commit, Runtime

_Made = dict[stored.Key, Partial]
_PARTIAL_BYTES = 5_000


@runtime_checkable
class _Recording(Protocol):
    """A summariser that records how each step fared, under that step's digest."""

    step_digest: str


def summariser_for(runtime: Runtime, claim: Claim) -> DocumentSummariser:
    if not runtime.settings.llm_model:
        return runtime.document_summariser
    # Without a model, a worker never loads its SDK.
    from precontext.workers.written_documents import DocumentWriter

    return DocumentWriter(runtime, claim)


def start(
    connection: Connection,
    summariser: DocumentSummariser,
    going_live: Sequence[tuple[Claim, PendingVersion, str | None, Reading]],
) -> None:
    """Call before the replaced versions are deleted, with all that isn't handed over from them."""
    by_author: dict[object, list[tuple[Claim, NewJob]]] = defaultdict(list)
    for claim, version, title, reading in going_live:
        if version.replaces:
            digests = [node.digest for node in plan(reading, title, summariser).walk()]
            model_results.hand_over(connection, version.replaces, version.id, digests)
            if stored.hand_over(connection, version.replaces, version.id, digests):
                continue
        size = BATCH_SIZE * len(reading.text.encode()) // max(1, summariser.job_bytes)
        arguments = {"version": version.id}
        job = NewJob(Kind.SUMMARISE_DOCUMENT, claim.subject, Priority.SUMMARY, size, arguments)
        by_author[claim.author.client, claim.author.traceparent].append((claim, job))
    # Whoever waits for any of a client's writes waits for its earliest.
    for new in by_author.values():
        jobs.add(connection, new[0][0].author, [job for _, job in new])


def summarise_documents(runtime: Runtime, claims: list[Claim]) -> Commit:
    summariser, namespace = summariser_for(runtime, claims[0]), claims[0].author.namespace
    claim_of = {claim.arguments["version"]: claim for claim in claims}
    texts, known = runtime.database.read(
        lambda db: (stored.texts(db, list(claim_of)), stored.partials(db, list(claim_of)))
    )
    finished: dict[stored.Key, list[Size]] = {}
    waiting: dict[int, list[list[Node]]] = {}
    with _kept_on_failure(runtime, namespace) as made:
        for version_id, (title, text, outline) in texts.items():
            reading, done = _reading(text, outline), known[version_id]
            root = plan(reading, title, summariser)
            missing = root.missing(done)
            if sum(_cost(node, reading) for node in missing) > summariser.job_bytes:
                ready = [node for node in missing if not node.missing(done)]
                waiting[version_id] = list(_portions(ready, reading, summariser.job_bytes))
                continue
            for node in missing:
                done[node.digest] = _step(summariser, node, reading, 0, done)
                # Any edit changes a document's only part, so no later version could use that.
                if node.span != root.span:
                    made[version_id, node.digest] = done[node.digest]
            written = _at(summariser, root).write(
                title, [done[child.digest] for child in root.children]
            )
            finished[version_id, root.digest] = stored_sizes(written)

    def commit(connection: Connection) -> None:
        stored.store_partials(connection, namespace, made)
        stored.store_summaries(connection, namespace, finished)
        for version_id, portions in waiting.items():
            claim = claim_of[version_id]
            leases.resume_after(connection, claim, [_child(claim, nodes) for nodes in portions])

    return commit


def summarise_parts(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims  # A portion fills a batch.
    namespace, version_id = claim.author.namespace, claim.arguments["version"]
    nodes = [
        Node(digest, (start, end), tuple(Node(child, (start, end)) for child in children))
        for digest, start, end, children in claim.arguments["nodes"]
    ]
    digests = [each.digest for node in nodes for each in node.walk()]
    spans = [node.span for node in nodes if not node.children] or [(0, 0)]
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    stretch, done = runtime.database.read(
        lambda db: (
            stored.stretch(db, version_id, first, last),
            stored.partials(db, [version_id], digests)[version_id],
        )
    )
    if stretch is None:
        return lambda connection: None
    reading, summariser = _reading(*stretch), summariser_for(runtime, claim)
    with _kept_on_failure(runtime, namespace) as made:
        for node in nodes:
            if node.digest not in done:
                made[version_id, node.digest] = _step(summariser, node, reading, first, done)
    return lambda connection: stored.store_partials(connection, namespace, made)


@contextmanager
def _kept_on_failure(runtime: Runtime, namespace: str) -> Iterator[_Made]:
    made: _Made = {}
    try:
        yield made
    except Exception:
        runtime.database.write(lambda db: stored.store_partials(db, namespace, made))
        raise


def _step(
    summariser: DocumentSummariser,
    node: Node,
    reading: Reading,
    offset: int,
    done: dict[str, Partial],
) -> Partial:
    """The reading's text starts at `offset` in the document."""
    summariser = _at(summariser, node)
    if node.children:
        return bounded(summariser.merge([done[child.digest] for child in node.children]))
    text = reading.text[node.span[0] - offset : node.span[1] - offset]
    return bounded(
        summariser.summarise(part_at(text, node.span, reading.sections, reading.is_code))
    )


def _at(summariser: DocumentSummariser, node: Node) -> DocumentSummariser:
    if isinstance(summariser, _Recording):
        summariser.step_digest = node.digest
    return summariser


def _cost(node: Node, reading: Reading) -> int:
    """In bytes of text."""
    return len(node.children) * _PARTIAL_BYTES or len(reading.text[slice(*node.span)].encode())


def _portions(nodes: list[Node], reading: Reading, job_bytes: int) -> Iterator[list[Node]]:
    portion: list[Node] = []
    used = 0
    for node in nodes:
        cost = _cost(node, reading)
        if portion and used + cost > job_bytes:
            yield portion
            portion, used = [], 0
        portion.append(node)
        used += cost
    yield portion


def _child(parent: Claim, nodes: list[Node]) -> NewJob:
    steps = [[node.digest, *node.span, [each.digest for each in node.children]] for node in nodes]
    arguments = parent.arguments | {"nodes": steps}
    return NewJob(Kind.SUMMARISE_PARTS, parent.subject, Priority.SUMMARY, arguments=arguments)


def _reading(text: str, outline: Any) -> Reading:
    sections, _, is_code = outline
    return Reading(
        text,
        None,
        [Section(start, end, tuple(names)) for start, end, names in sections],
        [],
        is_code,
    )

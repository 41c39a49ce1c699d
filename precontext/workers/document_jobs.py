"""Indexing documents. A long one is embedded by child jobs, and then published whole."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import PurePath

from precontext.inference.protocols import Vectors
from precontext.ingestion.readers import Reading, read
from precontext.ingestion.sections import Section
from precontext.schemas.passages import NewPassage
from precontext.storage import (
    documents,
    generations,
    index,
    leases,
    objects,
    passages,
    reindex_backlog,
    scopes,
    staging,
)
from precontext.storage.database import Connection
from precontext.storage.documents import PendingVersion
from precontext.storage.jobs import BATCH_SIZE, Kind, NewJob, Priority
from precontext.storage.leases import Claim
from precontext.storage.reindex_backlog import SourceKind
from precontext.workers import compression_jobs, summary_jobs
from precontext.workers.runtime import Commit, Indexer, Runtime


@dataclass(frozen=True, slots=True)
class Chunked:
    version: PendingVersion
    reading: Reading
    title: str | None
    passages: list[NewPassage]
    parts: list[dict[bytes, str]]
    """What has no vector yet, in portions of one job's size."""

    @property
    def is_long(self) -> bool:
        return len(self.parts) > 2


def index_documents(runtime: Runtime, claims: list[Claim]) -> Commit:
    namespace = claims[0].author.namespace
    claim_of = {claim.id: claim for claim in claims}
    indexer = runtime.indexer(namespace)

    def load(connection: Connection) -> tuple[list[PendingVersion], dict[bytes, Vectors]]:
        versions = documents.pending_versions(connection, list(claim_of))
        known = staging.embedded(connection, indexer.generation_id, list(claim_of))
        replaced = [version.replaces for version in versions if version.replaces]
        for scope in scopes.of_owner(connection, namespace, scopes.DOCUMENTS) if replaced else []:
            known |= passages.vectors_of(connection, scope, "version_id", replaced)
        return versions, known

    versions, vectors = runtime.database.read(load)
    seconds = runtime.settings.job_deadline_seconds
    chunked = {
        each.id: chunk_document(indexer, each, _read(each, seconds), vectors) for each in versions
    }
    vectors |= indexer.embed(texts_of_short(chunked.values()))

    def commit(connection: Connection) -> None:
        building = generations.hold_active(connection, namespace, indexer.generation_id)
        ready = []
        for version in documents.lock_still_pending(connection, namespace, versions):
            document = chunked[version.id]
            if version.outline is None:
                reading = document.reading
                outline = [
                    list(map(astuple, reading.sections)),
                    reading.page_starts,
                    reading.is_code,
                ]
                documents.store_reading(
                    connection, version.id, document.title, reading.text, outline
                )
            if document.is_long:
                _hand_out(connection, claim_of[version.id], indexer.generation_id, document.parts)
            else:
                ready.append(version)
        author = claims[0].author
        new = {version.id: chunked[version.id].passages for version in ready}
        compression_jobs.follow_up(connection, author, runtime.settings, ready, new)
        for version in ready:
            if version.replaces:
                new[version.id] = index.carry_over(
                    connection, version.replaces, version.id, new[version.id]
                )
        for_summaries = [
            (claim_of[each.id], each, chunked[each.id].title, chunked[each.id].reading)
            for each in ready
        ]
        summary_jobs.start(
            connection, summary_jobs.summariser_for(runtime, claims[0]), for_summaries
        )
        documents.make_live(connection, author, ready)
        if runtime.settings.blob_url:
            objects.move_originals_later(connection, author, [version.id for version in ready])
        staging.clear(connection, [version.id for version in ready])
        index.add(
            connection, author, indexer.generation_id, scopes.DOCUMENTS, "version_id", new, vectors
        )
        reindex_backlog.add(connection, namespace, building, SourceKind.DOCUMENT, list(new))

    return commit


def embed_part(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims  # A part fills a batch.
    version_id, part = claim.arguments["version"], claim.arguments["part"]
    read = runtime.database.read
    generation = read(lambda db: generations.find(db, claim.arguments["generation"]))
    if generation is None:  # The document's job hands out parts anew, for the one that followed.
        return lambda connection: None
    texts = read(lambda db: staging.texts_of_part(db, generation.id, version_id, part))
    vectors = runtime.indexer_of(generation).embed(texts)
    return lambda connection: staging.store(connection, generation.id, version_id, vectors)


def part_job(
    subject: str, priority: Priority, generation_id: int, version_id: int, part: int
) -> NewJob:
    arguments = {"generation": generation_id, "version": version_id, "part": part}
    return NewJob(Kind.EMBED_PART, subject, priority, arguments=arguments)


def texts_of_short(chunked: Iterable[Chunked]) -> dict[bytes, str]:
    """What a job embeds itself, by digest."""
    short = [each for each in chunked if not each.is_long]
    return {digest: text for each in short for part in each.parts for digest, text in part.items()}


def _read(version: PendingVersion, deadline_seconds: float) -> Reading:
    if version.outline is None:
        return read(
            version.data or version.text or "", version.format, version.encoding, deadline_seconds
        )
    return stored_reading(version)


def stored_reading(version: PendingVersion) -> Reading:
    sections, page_starts, is_code = version.outline
    sections = [Section(start, end, tuple(headings)) for start, end, headings in sections]
    return Reading(version.text or "", None, sections, page_starts, is_code)


def chunk_document(
    indexer: Indexer, version: PendingVersion, reading: Reading, known: Mapping[bytes, Vectors]
) -> Chunked:
    title = version.title or reading.title or (version.filename and PurePath(version.filename).stem)
    chunks = indexer.chunker.of_document(reading, title)
    missing = {chunk.digest: chunk.embedded_text for chunk in chunks if chunk.digest not in known}
    parts: list[dict[bytes, str]] = []
    room = 0
    for digest, embedded_text in missing.items():
        if room <= 0:
            parts.append({})
            room = BATCH_SIZE
        parts[-1][digest] = embedded_text
        room -= len(embedded_text.encode())
    return Chunked(version, reading, title, chunks, parts)


def _hand_out(
    connection: Connection, claim: Claim, generation_id: int, parts: list[dict[bytes, str]]
) -> None:
    staging.stage(connection, claim.author.namespace, generation_id, claim.id, parts)
    children = [
        part_job(claim.subject, Priority.BULK, generation_id, claim.id, part)
        for part in range(len(parts))
    ]
    leases.resume_after(connection, claim, children)

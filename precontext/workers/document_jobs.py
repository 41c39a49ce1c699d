"""Indexing documents. A long one is embedded by child jobs, and then published whole."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import PurePath

from precontext.inference.protocols import Vectors
from precontext.ingestion.readers import Reading, read
from precontext.ingestion.sections import Section
from precontext.schemas.passages import NewPassage
from precontext.storage import documents, index, leases, passages, scopes, staging
from precontext.storage.database import Connection
from precontext.storage.documents import PendingVersion
from precontext.storage.jobs import BATCH_SIZE, Kind, NewJob, Priority
from precontext.storage.leases import Claim
from precontext.workers import compression_jobs, summary_jobs
from precontext.workers.runtime import Commit, Indexer, Runtime


@dataclass(frozen=True, slots=True)
class _Chunked:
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
        known = staging.embedded(connection, list(claim_of))
        replaced = [version.replaces for version in versions if version.replaces]
        for scope in scopes.of_owner(connection, namespace, scopes.DOCUMENTS) if replaced else []:
            known |= passages.vectors_of_versions(connection, scope, replaced)
        return versions, known

    versions, vectors = runtime.database.read(load)
    chunked = {version.id: _chunk(indexer, version, vectors) for version in versions}
    short = [each for each in chunked.values() if not each.is_long]
    vectors |= indexer.embed(
        {digest: text for each in short for part in each.parts for digest, text in part.items()}
    )

    def commit(connection: Connection) -> None:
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
                _hand_out(connection, claim_of[version.id], document.parts)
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
        staging.clear(connection, [version.id for version in ready])
        index.add(
            connection, author, indexer.generation_id, scopes.DOCUMENTS, "version_id", new, vectors
        )

    return commit


def embed_part(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims  # A part fills a batch.
    version_id, part = claim.arguments["version"], claim.arguments["part"]
    texts = runtime.database.read(
        lambda connection: staging.texts_of_part(connection, version_id, part)
    )
    vectors = runtime.indexer(claim.author.namespace).embed(texts)
    return lambda connection: staging.store(connection, version_id, vectors)


def _read(version: PendingVersion) -> Reading:
    if version.outline is None:
        return read(version.data or version.text or "", version.format, version.encoding)
    sections, page_starts, is_code = version.outline
    sections = [Section(start, end, tuple(headings)) for start, end, headings in sections]
    return Reading(version.text or "", None, sections, page_starts, is_code)


def _chunk(indexer: Indexer, version: PendingVersion, known: Mapping[bytes, Vectors]) -> _Chunked:
    reading = _read(version)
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
    return _Chunked(version, reading, title, chunks, parts)


def _hand_out(connection: Connection, claim: Claim, parts: list[dict[bytes, str]]) -> None:
    staging.stage(connection, claim.author.namespace, claim.id, parts)
    children = [
        NewJob(
            Kind.EMBED_PART,
            claim.subject,
            Priority.BULK,
            arguments={"version": claim.id, "part": part},
        )
        for part in range(len(parts))
    ]
    leases.resume_after(connection, claim, children)

"""A reindex: rounds of small jobs work off the backlog, then the switch, then the old one goes."""

from collections.abc import Sequence

from precontext.schemas.errors import InvalidInput
from precontext.storage import (
    generations,
    index,
    leases,
    note_vectors,
    reindex_backlog,
    scopes,
    staging,
    vectors,
)
from precontext.storage.database import Connection
from precontext.storage.jobs import BATCH_SIZE, Kind, NewJob, Priority
from precontext.storage.leases import Claim
from precontext.storage.reindex_backlog import Entry
from precontext.storage.scopes import Generation
from precontext.workers import compression_jobs, rebuilding
from precontext.workers.document_jobs import part_job
from precontext.workers.rebuilding import Rebuilt
from precontext.workers.runtime import Commit, Runtime

# Enough for many workers. A namespace's size doesn't show in the ledger.
_JOBS_OF_A_ROUND = 64
_ENTRIES_OF_A_ROUND = 5_000


def reindex(runtime: Runtime, claims: list[Claim]) -> Commit:
    """Runs again after each round of its children."""
    (claim,) = claims
    namespace, database = claim.author.namespace, runtime.database
    generation = database.read(lambda db: generations.find(db, int(claim.subject)))
    if generation is None:
        raise InvalidInput(generations.CANCELLED)
    indexer = runtime.indexer_of(generation)
    database.write(lambda db: reindex_backlog.add_all(db, namespace, generation.id))
    if round_ := database.read(lambda db: _next_round(db, generation, leaving_size=BATCH_SIZE)):
        return lambda connection: leases.resume_after(connection, claim, round_)
    # Even with nothing left to embed, a model that these workers can't run must not take over.
    indexer.embedder.embed_passages(["."])
    left = database.read(lambda db: _first_portion(db, generation))
    database.write(_rebuild(runtime, claim, generation, left))

    def commit(connection: Connection) -> None:
        if not generations.hold_building(connection, namespace, generation, alone=True):
            raise InvalidInput(generations.CANCELLED)
        # Under steady chat the backlog is never empty. So what came in the last moment is
        # embedded here, while no other job can add to it.
        if not _next_round(connection, generation, leaving_size=BATCH_SIZE):
            last = _first_portion(connection, generation)
            sources = rebuilding.load(connection, namespace, generation, last)
            Rebuilt(generation, indexer, sources).store(connection, claim.author)
        if more := _next_round(connection, generation, leaving_size=0):
            leases.resume_after(connection, claim, more)
        else:
            generations.switch(connection, claim.author, generation)

    return commit


def reindex_part(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    generation = runtime.database.read(lambda db: generations.find(db, int(claim.subject)))
    if generation is None:
        return lambda connection: None
    ids = claim.arguments["entries"]
    entries = runtime.database.read(lambda db: reindex_backlog.among(db, generation.id, ids))
    return _rebuild(runtime, claim, generation, entries)


def drop_generation(runtime: Runtime, claims: list[Claim]) -> Commit:
    """One step at a time, of a generation that was replaced or cancelled."""
    (claim,) = claims
    author, generation_id = claim.author, int(claim.subject)

    def settle_notes(connection: Connection) -> bool:
        generations.lock(connection, author.namespace)
        next_one = generations.building(connection, author.namespace)
        return note_vectors.settle(
            connection, author.namespace, next_one.embedder if next_one else None
        )

    write = runtime.database.write
    if write(settle_notes) or write(lambda db: index.drop_some_of(db, generation_id)):
        return lambda connection: generations.drop_later(connection, author, generation_id)

    def commit(connection: Connection) -> None:
        compression_jobs.follow_new_chunks(connection, author, runtime.settings)
        generations.delete(connection, generation_id)

    return commit


def _rebuild(
    runtime: Runtime, claim: Claim, generation: Generation, entries: Sequence[Entry]
) -> Commit:
    namespace = claim.author.namespace
    sources = runtime.database.read(lambda db: rebuilding.load(db, namespace, generation, entries))
    rebuilt = Rebuilt(generation, runtime.indexer_of(generation), sources)

    def commit(connection: Connection) -> None:
        if generations.hold_building(connection, namespace, generation):
            rebuilt.store(connection, claim.author)

    return commit


def _next_round(connection: Connection, generation: Generation, leaving_size: int) -> list[NewJob]:
    """Long documents' parts, else the backlog, else the graphs that upkeep has yet to start."""
    subject = str(generation.id)
    if parts := staging.waiting_parts(connection, generation.id, _JOBS_OF_A_ROUND):
        return [part_job(subject, Priority.LAST, generation.id, *part) for part in parts]
    entries = reindex_backlog.first(connection, generation.id, _ENTRIES_OF_A_ROUND)
    if sum(entry.size for entry in entries) > leaving_size:
        ids = ([entry.id for entry in portion] for portion in _portions(entries))
        return [
            NewJob(Kind.REINDEX_PART, subject, Priority.LAST, arguments={"entries": each})
            for each in ids
        ]
    return [
        NewJob(Kind.TIDY_INDEX, str(scope.id), Priority.LAST)
        for scope in scopes.without_graph(connection, generation.id, vectors.GRAPH_FROM_PASSAGES)
        if vectors.needs_graph(scope)
    ][:_JOBS_OF_A_ROUND]


def _first_portion(connection: Connection, generation: Generation) -> list[Entry]:
    entries = reindex_backlog.first(connection, generation.id, _ENTRIES_OF_A_ROUND)
    return next(iter(_portions(entries)), [])


def _portions(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Of one job's size each, and no more than a round has."""
    portions: list[list[Entry]] = []
    room = 0
    for entry in entries:
        if entry.size > room:
            portions.append([])
            room = BATCH_SIZE
        portions[-1].append(entry)
        room -= entry.size
    return portions[:_JOBS_OF_A_ROUND]

"""Which code runs each kind of job."""

from precontext.storage import index
from precontext.storage.database import Connection
from precontext.storage.jobs import Kind
from precontext.storage.leases import Claim
from precontext.workers import (
    compression_jobs,
    dataset_jobs,
    document_jobs,
    erasure_jobs,
    memory_jobs,
    message_jobs,
    object_jobs,
    reindex_jobs,
    rollup_jobs,
    summary_jobs,
    usage_jobs,
)
from precontext.workers.observing import observed
from precontext.workers.runtime import Commit, Handler, Runtime


def _tidy_index(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    scope_id = int(claim.subject)
    # Outside the job's own transaction: a step is harmless to repeat, and may take a while.
    runtime.database.write(lambda connection: index.tidy(connection, scope_id))

    def commit(connection: Connection) -> None:
        if index.needs_tidying(connection, scope_id):
            index.tidy_later(connection, claim.author, scope_id)

    return commit


HANDLERS: dict[Kind, Handler] = {
    Kind.INDEX_DOCUMENT: document_jobs.index_documents,
    Kind.EMBED_PART: document_jobs.embed_part,
    Kind.SUMMARISE_DOCUMENT: summary_jobs.summarise_documents,
    Kind.SUMMARISE_PARTS: summary_jobs.summarise_parts,
    Kind.INDEX_MESSAGES: message_jobs.index_messages,
    Kind.ROLL_UP: rollup_jobs.roll_up,
    Kind.INDEX_MEMORY: memory_jobs.index_memory,
    Kind.LEARN_MARGIN: usage_jobs.learn_margin,
    Kind.TIDY_INDEX: _tidy_index,
    Kind.MOVE_OBJECT: object_jobs.move_objects,
    Kind.ERASE_OBJECT: object_jobs.erase_objects,
    Kind.LOAD_DATASET: dataset_jobs.load_dataset,
    Kind.APPEND_ROWS: dataset_jobs.append_rows,
    Kind.COMPRESS: compression_jobs.compress_passages,
    Kind.REINDEX: reindex_jobs.reindex,
    Kind.REINDEX_PART: reindex_jobs.reindex_part,
    Kind.DROP_GENERATION: reindex_jobs.drop_generation,
    Kind.ERASE_COPIES: erasure_jobs.erase_copies,
}
HANDLERS = observed(HANDLERS)

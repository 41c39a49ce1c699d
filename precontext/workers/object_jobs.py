"""Moving objects to the blob store and erasing them, however long it is out."""

import logging
from functools import partial, wraps
from tempfile import TemporaryFile
from uuid import UUID

from precontext.storage import leases, objects
from precontext.storage.blob_store import BlobStore, StoreUnavailable
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.workers.runtime import Commit, Handler, Runtime

logger = logging.getLogger(__name__)

_MOST_DOUBLINGS = 7


def outlasting_outages(handler: Handler) -> Handler:
    """While the store is out, the handler's jobs are put off and use up no attempts."""

    @wraps(handler)
    def run(runtime: Runtime, claims: list[Claim]) -> Commit:
        try:
            return handler(runtime, claims)
        except StoreUnavailable as error:
            cause = str(error)
        logger.warning("Job %d waits: %s", claims[0].id, cause)
        seconds = runtime.settings.retry_seconds * 2 ** min(claims[0].attempt - 1, _MOST_DOUBLINGS)

        def put_off(connection: Connection) -> None:
            for claim in claims:
                leases.postpone(connection, claim.id, claim.subject, seconds, cause)

        return put_off

    return run


@outlasting_outages
def move_objects(runtime: Runtime, claims: list[Claim]) -> Commit:
    store, database = BlobStore(runtime.settings), runtime.database
    for claim in claims:
        name = UUID(claim.subject)
        with TemporaryFile() as content:
            if database.read(partial(objects.copy_unmoved, name=name, target=content)):
                content.seek(0)
                store.upload(name, content)
        # Outside the job's own transaction: a worker that has lost its lease has uploaded too.
        database.write(partial(objects.finish_move, author=claim.author, name=name))
    return lambda connection: None


@outlasting_outages
def erase_objects(runtime: Runtime, claims: list[Claim]) -> Commit:
    store = BlobStore(runtime.settings)
    for claim in claims:
        store.erase(UUID(claim.subject))
    return lambda connection: None

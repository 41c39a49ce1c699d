"""Datasets as readers see them."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from precontext.schemas.datasets import DatasetInfo
from precontext.schemas.errors import JobFailed, NotFound, NotReady
from precontext.storage import progress
from precontext.storage.database import Connection, column, rows

Artifact = Literal["layout", "views", "state"]

_IDS_SUGGESTED = 20
# The newest load's job counts unless it is done, and then that of the newest append.
_JOB = """
    LEFT JOIN LATERAL (
        SELECT status, error FROM precontext.jobs
        WHERE id = ANY(ARRAY[dataset.load_job, dataset.append_job]) AND status <> 'done'
        ORDER BY status = 'failed', id LIMIT 1
    ) job ON true
"""


def artifacts(
    connection: Connection, namespace: str, dataset_ids: Sequence[str], artifact: Artifact
) -> dict[str, tuple[Any, bool]]:
    """Each one's artifact, if it has one yet, and whether writes are waiting.

    Raises NotFound for an unknown id, and JobFailed for a dataset that could never be read.
    """
    found = rows(
        connection,
        f"""
        SELECT dataset.id, dataset.{artifact}, job.status, job.error
        FROM precontext.datasets dataset {_JOB}
        WHERE dataset.namespace = %s AND dataset.id = ANY(%b::text[])
        """,
        (namespace, list(dataset_ids)),
    )
    by_id = {}
    for dataset_id, value, status, error in found:
        if value is None and status == "failed":
            raise JobFailed(f"The dataset {dataset_id!r} could not be read: {error}")
        by_id[dataset_id] = value, status not in (None, "failed")
    for dataset_id in dataset_ids:
        if dataset_id not in by_id:
            query = "SELECT id FROM precontext.datasets WHERE namespace = %s ORDER BY id LIMIT %s"
            known = column(connection, query, (namespace, _IDS_SUGGESTED))
            raise NotFound(
                f"There is no dataset {dataset_id!r} in the namespace {namespace!r}. "
                f"It has: {', '.join(known) or 'none'}."
            )
    return by_id


def ready(connection: Connection, namespace: str, dataset_id: str, artifact: Artifact) -> Any:
    value, _ = artifacts(connection, namespace, [dataset_id], artifact)[dataset_id]
    if value is None:
        raise NotReady(f"The dataset {dataset_id!r} is still being read. Wait for its job.")
    return value


def state_of(connection: Connection, key: int) -> bytes | None:
    found = column(
        connection, "SELECT state FROM precontext.datasets WHERE key = %s::bigint", (key,)
    )
    return found[0] if found else None


def list_all(connection: Connection, namespace: str) -> list[DatasetInfo]:
    query = f"""
        SELECT dataset.id, job.status, job.error, dataset.summary
        FROM precontext.datasets dataset {_JOB} WHERE dataset.namespace = %s ORDER BY dataset.id
    """
    nothing = '{"rows": 0, "columns": {}, "notes": []}'
    return [
        DatasetInfo(id, progress.public_status(status), error, **json.loads(summary or nothing))
        for id, status, error, summary in rows(connection, query, (namespace,))
    ]

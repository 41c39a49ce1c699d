"""Loading datasets and appending to them. DuckDB is imported by a worker's first such job."""

import json
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING
from uuid import UUID

from precontext import confinement
from precontext.schemas.datasets import MAX_BATCH_BYTES, Source
from precontext.storage import (
    dataset_cache,
    dataset_files,
    dataset_updates,
    datasets,
    leases,
    objects,
)
from precontext.storage.database import Connection
from precontext.storage.dataset_cache import Workspace
from precontext.storage.dataset_updates import Input, Pending, Update
from precontext.storage.leases import Claim, LeaseLost
from precontext.workers.object_jobs import outlasting_outages
from precontext.workers.runtime import Commit, Runtime

if TYPE_CHECKING:
    from precontext.datasets.state import State

_PAUSE_SECONDS = 0.2


def load_dataset(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims  # A dataset's job fills a batch.
    confinement.prepare("precontext.datasets.building")
    namespace, input_id = claim.author.namespace, claim.arguments["input"]
    with dataset_cache.workspace(runtime.settings) as space:
        path = space.folder / "input"

        def download(connection: Connection) -> Source | None:
            pending = dataset_updates.pending(connection, namespace, claim.subject)
            for each in _up_to(input_id, pending)[-1:]:
                path.unlink(missing_ok=True)
                dataset_files.download(connection, each.file, path, is_compressed=True)
                return Source.model_validate_json(each.source or "")
            return None

        source = runtime.database.read(download)
        if source is None:
            return lambda connection: None
        from precontext.datasets.building import load

        update = _update(
            runtime, claim, space, load(source, path, space.folder, runtime.settings), set()
        )

    def commit(connection: Connection) -> None:
        pending = dataset_updates.pending(connection, namespace, claim.subject, lock=True)
        if pending and (replaced := _up_to(input_id, pending)):
            _publish(connection, runtime, claim, pending.key, replaced, update)
        dataset_cache.sweep(connection, runtime.settings)

    return commit


@outlasting_outages
def append_rows(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    namespace = claim.author.namespace
    with dataset_cache.workspace(runtime.settings) as space:
        path = space.folder / "input"

        def download(connection: Connection) -> tuple[Pending | None, list[Input], bytes | None]:
            pending = dataset_updates.pending(connection, namespace, claim.subject)
            if pending is None or pending.is_loading:
                return pending, [], None
            batches = _next_batches(pending)
            path.unlink(missing_ok=True)
            for each in batches:
                dataset_files.download(connection, each.file, path, is_compressed=True)
            return pending, batches, datasets.state_of(connection, pending.key) if batches else None

        before, batches, stored = runtime.database.read(download)
        if before is None:
            return lambda connection: dataset_cache.sweep(connection, runtime.settings)
        if not batches:
            return _again(claim, _PAUSE_SECONDS) if before.is_loading else lambda connection: None
        from precontext.datasets.building import append
        from precontext.datasets.state import State

        state = State.model_validate_json(stored) if stored else None
        old_files = {part.file for part in state.table.parts} if state else set()
        state = append(state, path, space.folder, runtime.settings, _fetcher(runtime, space))
        update = _update(runtime, claim, space, state, old_files)

    def commit(connection: Connection) -> None:
        now = dataset_updates.pending(connection, namespace, claim.subject, lock=True)
        if now is None or (now.key, now.revision) != (before.key, before.revision):
            _again(claim, 0)(connection)  # Another worker, or a delete, was quicker.
            return
        _publish(connection, runtime, claim, now.key, batches, update)
        if batches[-1] != [each for each in before.inputs if not each.source][-1]:
            _again(claim, 0)(connection)
        dataset_cache.sweep(connection, runtime.settings)

    return commit


def _publish(
    connection: Connection,
    runtime: Runtime,
    claim: Claim,
    key: int,
    applied: list[Input],
    update: Update,
) -> None:
    dataset_updates.publish(connection, claim.author.namespace, key, applied, update)
    if runtime.settings.blob_url:
        objects.move_parts_later(connection, claim.author, update.new_files)


def _up_to(input_id: int, pending: Pending | None) -> list[Input]:
    """The load and the inputs that it replaces, or nothing if it was overtaken or deleted."""
    inputs = [each for each in pending.inputs if each.id <= input_id] if pending else []
    return inputs if inputs and inputs[-1].id == input_id else []


def _next_batches(pending: Pending) -> list[Input]:
    batches = [each for each in pending.inputs if not each.source]
    sizes = accumulate(each.size for each in batches)
    return [each for each, size in zip(batches, sizes, strict=True) if size <= MAX_BATCH_BYTES]


def _again(claim: Claim, seconds: float) -> Commit:
    return lambda connection: leases.postpone(connection, claim.id, claim.subject, seconds)


def _fetcher(runtime: Runtime, space: Workspace) -> Callable[[list[UUID]], None]:
    def fetch(files: list[UUID]) -> None:
        missing = [file for file in files if not space.path_of(file).exists()]
        if missing and not runtime.database.read(lambda db: space.fetch(db, missing)):
            raise LeaseLost  # The dataset has changed, so the job starts over.

    return fetch


def _update(
    runtime: Runtime, claim: Claim, space: Workspace, state: "State", old_files: set[UUID]
) -> Update:
    from precontext.datasets.state import Layout
    from precontext.datasets.views import views_of

    schema, profile = state.table, state.profile
    files = [part.file for part in schema.parts]
    new_files = [file for file in files if file not in old_files]
    for file in new_files:
        runtime.database.read(partial(space.keep, file=file))
    kinds = {column.name: profile.kind(column) for column in schema.columns}
    return Update(
        summary=json.dumps({"rows": profile.rows, "columns": kinds, "notes": schema.notes}),
        layout=Layout(table=schema, plan=state.plan).model_dump_json(),
        views=views_of(claim.subject, state).model_dump_json(),
        state=state.model_dump_json().encode(),
        is_external=schema.source.url is not None,
        files=files,
        new_files={file: dataset_files.pieces_of(space.path_of(file)) for file in new_files},
    )

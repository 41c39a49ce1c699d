"""Checks a deployment from this host, and says what to do about whatever is wrong."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from difflib import get_close_matches
from io import BytesIO
from uuid import uuid4

import psycopg
import redis

from precontext.inference.loading import load_embedder, prepare_models
from precontext.local import health
from precontext.local.database_checks import check_jobs, check_postgres, check_replica
from precontext.local.findings import Finding, ok, problem, unreachable, warning
from precontext.schemas.errors import PrecontextError, Unavailable
from precontext.settings import Settings, load_settings
from precontext.storage import objects, server_facts
from precontext.storage.blob_store import BlobStore, StoreUnavailable
from precontext.storage.database import Connection, Database
from precontext.workers import bus
from precontext.workers.streams import connect_redis

Check = Callable[[Settings, Database], Iterator[Finding]]

_REDIS_NEEDS = {
    "appendonly": ("yes", "a restart loses the bus's waiting events"),
    "maxmemory-policy": ("noeviction", "a full memory can drop the bus's waiting events"),
}
# How long the others take to notice that the worker who consumed the bus has stopped.
_HANDOVER_SECONDS = 2


def examine() -> dict[str, list[Finding]]:
    """By check. One that needs a server is left out if that server can't be used."""
    try:
        settings = load_settings()
    except PrecontextError as error:
        return {"settings": [Finding("problem", str(error))]}
    report: dict[str, list[Finding]] = {}
    with closing(Database(settings.find_database)) as database:
        for name, (check, needs) in _CHECKS.items():
            if not needs or any(finding.level == "ok" for finding in report[needs]):
                report[name] = _run(check, settings, database)
    return {name: findings for name, findings in report.items() if findings}


def _run(check: Check, settings: Settings, database: Database) -> list[Finding]:
    findings = []
    try:
        for finding in check(settings, database):
            findings.append(finding)  # One by one, to keep those before an error.
    except PrecontextError as error:
        findings.append(Finding("problem", str(error)))  # These say what to do themselves.
    except (psycopg.Error, redis.RedisError) as error:
        cause = str(error).partition("\n")[0]
        findings.append(problem(f"The server refuses: {cause}.", "Check its URL and the rights."))
    return findings


def _check_settings(settings: Settings, database: Database) -> Iterator[Finding]:
    known = {f"PRECONTEXT_{name.upper()}": name for name in Settings.model_fields}
    for variable in sorted(os.environ):
        if variable.upper().startswith("PRECONTEXT_") and variable.upper() not in known:
            (closest,) = get_close_matches(variable.upper(), known, n=1, cutoff=0)
            yield warning(f"{variable} is no setting.", f"Did you mean {closest}?")
    yield ok("They are valid.")


def _check_redis(settings: Settings, database: Database) -> Iterator[Finding]:
    url = settings.find_redis()
    if cause := health.redis_problem(url):
        yield unreachable(cause, url, "PRECONTEXT_REDIS_URL")
        return
    yield ok("Redis answers.")
    for name, (wanted, harm) in _REDIS_NEEDS.items():
        actual = None
        with suppress(redis.ResponseError):  # Managed servers often refuse CONFIG.
            actual = connect_redis(url).config_get(name).get(name)
        if actual is None:
            yield warning(f"The server doesn't tell its {name}.", f"Check that it is {wanted}.")
        elif actual != wanted:
            yield problem(f"{name} is {actual}, so {harm}.", f"Set {name} to {wanted}.")


def _check_workers(settings: Settings, database: Database) -> Iterator[Finding]:
    client, deadline = connect_redis(settings.find_redis()), time.monotonic() + _HANDOVER_SECONDS
    while not client.exists(bus.ROLE_KEY):
        if time.monotonic() > deadline:
            yield problem("No worker is alive.", "Run `precontext worker`, or `precontext up`.")
            return
        time.sleep(0.1)
    yield ok("At least one is alive.")


def _check_blob_store(settings: Settings, database: Database) -> Iterator[Finding]:
    stored = None
    with suppress(Unavailable):  # The check of PostgreSQL reports that.
        stored = database.read(objects.any_moved)
    if not (settings.blob_url or stored):
        return
    store, probe = BlobStore(settings), uuid4()
    store.upload(probe, BytesIO(b"precontext doctor"))
    try:
        store.download(probe, BytesIO())
    finally:
        store.erase(probe)

    def read_one(connection: Connection) -> None:
        if name := objects.any_moved(connection):
            with store.opened(name) as body:
                body.read(1)

    if stored:
        database.read(read_one)
    yield ok(f"{settings.blob_url} stores, reads and erases objects.")
    with suppress(StoreUnavailable):  # Not every store or key can tell.
        if store.keeps_versions():
            yield warning(
                "The bucket keeps versions, so erased files stay in it.",
                "Have a lifecycle rule expire noncurrent versions.",
            )


def _check_models(settings: Settings, database: Database) -> Iterator[Finding]:
    names = {settings.embedder}
    with suppress(Unavailable):
        names.update(database.read(server_facts.embedders_in_use))
    prepare_models(settings)
    for name in sorted(names):
        dimensions = len(load_embedder(name, settings).embed_query("Does it work?"))
        yield ok(f"{name} embeds in {dimensions} dimensions.")


_CHECKS: dict[str, tuple[Check, str | None]] = {
    "settings": (_check_settings, None),
    "postgres": (check_postgres, None),
    "replica": (check_replica, "postgres"),
    "redis": (_check_redis, None),
    "blobs": (_check_blob_store, None),
    "model": (_check_models, None),
    "workers": (_check_workers, "redis"),
    "jobs": (check_jobs, "postgres"),
}

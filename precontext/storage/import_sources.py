"""Imported documents, usage and settings. Nothing that a namespace has is ever replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from precontext.schemas import exports
from precontext.schemas.errors import NotReady
from precontext.settings import Settings
from precontext.storage import documents, events, scopes, usage
from precontext.storage.database import Connection, column, rows
from precontext.storage.jobs import Author


@dataclass(slots=True)
class Outcome:
    job_ids: list[int] = field(default_factory=list)
    added: int = 0
    unchanged: int = 0
    reasons: list[str] = field(default_factory=list)
    """One for each item that was left out."""


class OutgoingNotReady(NotReady):
    """A replacement would overtake the version that readers are to see if it fails."""

    retry_after_seconds = 0.2

    def __init__(self, id: str) -> None:
        super().__init__(f"An earlier version of {id!r} has to be processed first.")


def fingerprint_at(stage: exports.Stage, fingerprint: str) -> bytes:
    """An outgoing version gets one that only its own replacement recognises."""
    newest = bytes.fromhex(fingerprint)
    return sha256(b"outgoing" + newest).digest() if stage == "outgoing" else newest


def differs(what: str) -> str:
    return f"{what} differs from the one in the namespace, which was kept."


def index(connection: Connection, author: Author, records: Sequence[exports.Index]) -> Outcome:
    """A namespace that has an index keeps it."""
    recipe = Settings.model_construct(**records[0].model_dump(exclude={"type"}))
    scopes.first_generation(connection, author.namespace, recipe)
    return Outcome()


def seen_events(
    connection: Connection, author: Author, records: Sequence[exports.SeenEvents]
) -> Outcome:
    digests = [bytes.fromhex(digest) for record in records for digest in record.digests]
    events.mark_seen(connection, author.namespace, digests)
    return Outcome()


def put_documents(
    connection: Connection, author: Author, records: Sequence[exports.Document]
) -> Outcome:
    by_id = {record.id: record for record in records}
    known = rows(
        connection,
        """
        INSERT INTO precontext.documents AS document (namespace, id) SELECT %s, unnest(%b::text[])
        ON CONFLICT (namespace, id) DO UPDATE SET fingerprint = document.fingerprint
        RETURNING id, fingerprint, (
            SELECT status NOT IN ('done', 'failed') FROM precontext.jobs
            WHERE id = document.latest_version
        )
        """,
        (author.namespace, sorted(by_id)),
    )
    outcome = Outcome()
    for id, stored, is_unfinished in known:
        record = by_id[id]
        is_outgoing = stored == fingerprint_at("outgoing", record.fingerprint)
        if stored is None or (is_outgoing and record.stage == "incoming"):
            if is_unfinished:
                raise OutgoingNotReady(id)
            continue
        del by_id[id]
        if is_outgoing or stored.hex() == record.fingerprint:
            outcome.unchanged += 1
        else:
            outcome.reasons.append(differs(f"The document {id!r}"))
    if new := list(by_id.values()):
        outcome.job_ids = documents.put(connection, author, [each.as_write for each in new])
        outcome.added = len(new)
        _complete(connection, author.namespace, new)
    return outcome


def put_usage(connection: Connection, author: Author, records: Sequence[exports.Usage]) -> Outcome:
    query = "SELECT id FROM precontext.usage WHERE namespace = %s AND id = ANY(%b::text[])"
    known = set(column(connection, query, (author.namespace, [it.request.id for it in records])))
    new = [each.request for each in records if each.request.id not in known]
    job_ids = [job_id for each in new for job_id in usage.record(connection, author, each)]
    return Outcome(job_ids, len(new), len(known))


def _complete(connection: Connection, namespace: str, new: list[exports.Document]) -> None:
    """With its first fingerprint, a repeat of the write that made a document stays harmless."""
    fingerprints = [fingerprint_at(each.stage, each.fingerprint) for each in new]
    versions = rows(
        connection,
        """
        UPDATE precontext.documents document SET fingerprint = new.fingerprint
        FROM unnest(%b::text[], %b::bytea[]) AS new (id, fingerprint)
        WHERE document.namespace = %s AND document.id = new.id RETURNING new.id, latest_version
        """,
        ([each.id for each in new], fingerprints, namespace),
    )
    version_of = dict(versions)
    for each in new:
        if each.sections is not None:
            outline = [each.sections, [], False]
            documents.store_reading(
                connection, version_of[each.id], each.title, each.text or "", outline
            )

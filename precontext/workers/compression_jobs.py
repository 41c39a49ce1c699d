"""Compressing documents' passages, a few at a time, once they are searchable."""

import time
from collections.abc import Mapping, Sequence

from precontext.inference.loading import load_compressor
from precontext.ingestion.compression import RULES, compress
from precontext.schemas.digests import digest_of
from precontext.schemas.errors import Unavailable
from precontext.schemas.passages import NewPassage
from precontext.settings import Settings
from precontext.storage import compression, jobs
from precontext.storage.compression import Form, NewForm
from precontext.storage.database import Connection
from precontext.storage.documents import PendingVersion
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.storage.leases import Claim
from precontext.storage.passages import DocumentPassage
from precontext.text import markup
from precontext.text.tokens import tokenizer_named
from precontext.workers.runtime import Commit, Runtime

# About half a second of the model, which is how long a chat's job may have to wait.
_CHARS_OF_A_JOB = 3_000
_PASSAGES_OF_A_JOB = 100
_LEAST_SAVING = 0.05


def follow_up(
    connection: Connection,
    author: Author,
    settings: Settings,
    versions: Sequence[PendingVersion],
    passages: Mapping[int, Sequence[NewPassage]],
) -> None:
    """Call before the versions go live: each inherits the forms of its unchanged passages."""
    if not settings.compressor:
        return
    recipe = _recipe(settings)
    for version in versions:
        if version.replaces:
            known = compression.texts_by_digest(connection, version.replaces, recipe)
            inherited = [
                NewForm(each.start_char, each.end_char, digest, Form(known[digest], None, None))
                for each in passages[version.id]
                if (digest := _digest(each)) in known
            ]
            compression.store(connection, version.id, recipe, inherited)
        _compress_later(connection, author, version.id)


def follow_new_chunks(connection: Connection, author: Author, settings: Settings) -> None:
    """After a reindex. A passage that covers the same text as before keeps its form."""
    if settings.compressor:
        for version_id in compression.fit_to_chunks(connection, author.namespace):
            _compress_later(connection, author, version_id)


def catch_up(runtime: Runtime) -> None:
    """Queue the documents that were indexed without compression, or with other settings."""

    def queue(connection: Connection) -> None:
        compression.drop_other_recipes(connection, _recipe(runtime.settings))
        for namespace, version_id in compression.unfinished_versions(connection):
            _compress_later(connection, Author(namespace), version_id)

    while runtime.settings.compressor:
        try:
            runtime.database.write(queue)
            return
        except Unavailable:  # A worker may start before its database.
            time.sleep(runtime.settings.retry_seconds)


def compress_passages(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    settings, version_id = runtime.settings, int(claim.subject)
    if not settings.compressor:  # It was turned off while this job waited.
        return lambda _: None

    def load(connection: Connection) -> list[tuple[DocumentPassage, Form | None]]:
        found = compression.unfinished(connection, version_id, _PASSAGES_OF_A_JOB)
        return list(zip(found, compression.read(connection, found), strict=True))

    new, room = [], _CHARS_OF_A_JOB
    for passage, inherited in runtime.database.read(load):
        if inherited:
            text = inherited.text
        else:
            model = load_compressor(settings.compressor, settings)
            text = compress(passage.text, passage.units, model, settings.compression_threshold)
            room -= len(passage.text)
        form = _counted(passage, text)
        new.append(NewForm(passage.start_char, passage.end_char, _digest(passage), form))
        if room <= 0:
            break

    def commit(connection: Connection) -> None:
        compression.store(connection, version_id, _recipe(settings), new)
        if not compression.is_finished(connection, version_id):
            _compress_later(connection, claim.author, version_id)

    return commit


def _counted(passage: DocumentPassage, text: str | None) -> Form:
    tokenizer = tokenizer_named()
    if text is not None:
        label = markup.source_label(passage.title, passage.heading)
        tokens = tokenizer.count(markup.source_body(label, text, passage.page, is_compressed=True))
        if tokens <= (1 - _LEAST_SAVING) * passage.tokens:
            return Form(text, tokens, markup.counting_label(tokenizer))
    return Form(None, passage.tokens, passage.counted_with)


def _compress_later(connection: Connection, author: Author, version_id: int) -> None:
    jobs.add_upkeep(connection, author, NewJob(Kind.COMPRESS, str(version_id), Priority.LAST))


def _recipe(settings: Settings) -> str:
    return f"{RULES}/{settings.compression_threshold}/{settings.compressor}"


def _digest(passage: NewPassage | DocumentPassage) -> bytes:
    return digest_of(f"{passage.units}{passage.text}")

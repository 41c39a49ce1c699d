"""Precontext, the one facade."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self
from uuid import uuid4

from pydantic import TypeAdapter

from precontext.assembly.prompt import assemble
from precontext.files import with_file_read
from precontext.job import DEFAULT_TIMEOUT_SECONDS, Job, describe, wait_until
from precontext.retrieval.search import search
from precontext.schemas.budget import Budget
from precontext.schemas.documents import Format, NewDocument
from precontext.schemas.errors import InvalidInput, JobFailed, NotFound, Unavailable
from precontext.schemas.messages import ChatMessage, MessageBatch
from precontext.schemas.models import DEFAULT_MODEL
from precontext.schemas.requests import AssembleRequest, SearchMode, SearchRequest
from precontext.schemas.results import Context, Document, DocumentInfo, Hit
from precontext.schemas.validation import checking
from precontext.schemas.values import check_id, check_namespace
from precontext.settings import load_settings
from precontext.storage import conversations, jobs, message_writes, messages, scopes
from precontext.storage import documents as document_store
from precontext.storage.database import Connection, Database
from precontext.storage.jobs import Author

logger = logging.getLogger(__name__)

_DOCUMENTS = TypeAdapter(list[NewDocument])
_INDEX_SETTINGS = {"embedder", "chunk_tokens", "chunk_overlap_tokens"}


class Precontext:
    """One namespace's context engine. It connects on first use, and threads may share it.

    Keyword arguments override the PRECONTEXT_* environment variables of the same names.
    """

    def __init__(self, namespace: str | None = None, **settings: Any) -> None:
        self.settings = load_settings(**settings)
        self.namespace = check_namespace(
            self.settings.namespace if namespace is None else namespace
        )
        self._database = Database(self.settings.find_database)
        self._author = Author(self.namespace, uuid4())
        self._reported_failures: set[int] = set()
        self._redis_url = self.settings.redis_url
        self._has_own_index_settings = bool(_INDEX_SETTINGS & self.settings.model_fields_set)

    def add_document(
        self,
        id: str,
        text: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        data: bytes | None = None,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        format: Format | None = None,
        encoding: str | None = None,
    ) -> Job:
        """Add or replace a document, given as `text`, a file's `path`, or a file's `data`."""
        source = {"text": text, "path": path, "data": data, "format": format, "encoding": encoding}
        fields = with_file_read({"id": id, "title": title, "metadata": metadata} | source)
        with checking("document"):
            document = NewDocument.model_validate(fields)
        return self._write(document_store.put, [document])

    def add_documents(self, documents: Iterable[Mapping[str, Any]]) -> Job:
        """Each has the arguments of `add_document`. All are accepted, or none."""
        if isinstance(documents, str | Mapping) or not isinstance(documents, Iterable):
            raise InvalidInput('add_documents takes a list such as [{"id": "a", "text": "…"}].')
        fields = [with_file_read(document) for document in documents]
        with checking("documents"):
            checked = _DOCUMENTS.validate_python(fields)
        return self._write(document_store.put, checked)

    def add_messages(
        self, conversation: str, messages: Iterable[Any], *, user: str | None = None
    ) -> Job:
        """Append OpenAI chat messages. One with a known id and new content is an edit."""
        with checking("messages"):
            batch = MessageBatch.model_validate(
                {"conversation": conversation, "messages": messages, "user": user}
            )
        return self._write(message_writes.put, [batch])

    def delete_document(self, id: str) -> Job:
        """Like every delete, this hides the text from readers before it returns."""
        return self._write(document_store.delete, check_id(id, "document id"))

    def delete_message(self, conversation: str, id: str) -> Job:
        ids = check_id(conversation, "conversation id"), check_id(id, "message id")
        return self._write(message_writes.delete_message, *ids)

    def delete_conversation(self, id: str) -> Job:
        return self._write(message_writes.delete_conversation, check_id(id, "conversation id"))

    def delete_user(self, id: str) -> Job:
        """Erase the user's conversations and everything derived from them."""
        return self._write(message_writes.delete_user, check_id(id, "user id"))

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT_SECONDS) -> None:
        """Wait for the namespace's jobs accepted so far, and those that follow from them.

        Raises JobFailed, once for each failure, if one of those or of this client's has failed.
        """
        read = self._database.read
        until = read(jobs.horizon)
        wait_until(
            lambda: not read(lambda db: jobs.count_unfinished(db, self.namespace, until, 1)),
            timeout,
        )
        failures = read(lambda db: jobs.failures_within(db, self._author, until))
        if new := [each for each in failures if each.job_id not in self._reported_failures]:
            self._reported_failures.update(each.job_id for each in new)
            raise JobFailed(describe(new))

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        mode: SearchMode = "hybrid",
        conversation: str | None = None,
        user: str | None = None,
    ) -> list[Hit]:
        """The best passages of the documents or, given a conversation or a user, of messages."""
        scope = {"where": where, "conversation": conversation, "user": user}
        with checking("search"):
            request = SearchRequest.model_validate(
                {"query": query, "limit": limit, "mode": mode} | scope
            )
        return self._database.read(lambda db: search(db, self.namespace, request, self.settings))

    def assemble(
        self,
        query: str | None = None,
        *,
        conversation: str | None = None,
        user: str | None = None,
        system: str | None = None,
        tools: Sequence[Mapping[str, Any]] | None = None,
        where: Mapping[str, Any] | None = None,
        context: Sequence[str | Mapping[str, Any] | Hit] | None = None,
        model: str = DEFAULT_MODEL,
        budget: Budget | int | None = None,
    ) -> Context:
        """A prompt within the budget. Without a query, it goes on from the last user message."""
        scope = {"where": where, "conversation": conversation, "user": user}
        parts = {"query": query, "system": system, "tools": tools, "context": context}
        with checking("request"):
            request = AssembleRequest.model_validate({"model": model} | scope | parts)
        return self._database.read(
            lambda db: assemble(db, self.namespace, request, budget, self.settings)
        )

    def get_document(self, id: str) -> Document:
        id = check_id(id, "document id")
        document = self._database.read(lambda db: document_store.get(db, self.namespace, id))
        if document is None:
            raise NotFound(f"There is no document {id!r} in the namespace {self.namespace!r}.")
        return document

    def list_documents(self) -> list[DocumentInfo]:
        return self._database.read(lambda db: document_store.list_all(db, self.namespace))

    def messages(self, conversation: str) -> list[ChatMessage]:
        """In order, as they were added, each with its id, created_at and pinned."""
        conversation = check_id(conversation, "conversation id")

        def read(connection: Connection) -> list[ChatMessage]:
            found = conversations.find(connection, self.namespace, conversation)
            return [
                {"id": each.id, **each.body}
                | {"created_at": each.created_at.isoformat(), "pinned": each.pinned}
                for each in (messages.all_of(connection, found.key) if found else [])
            ]

        return self._database.read(read)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, write: Callable[..., list[int]], *arguments: Any) -> Job:
        if self._has_own_index_settings:
            self._offer_index_settings()
        job_ids = self._database.write(lambda db: write(db, self._author, *arguments))
        if job_ids:
            self._wake_workers()
        return Job(job_ids, self._database)

    def _offer_index_settings(self) -> None:
        """A new namespace is indexed as this client was told to, not as the workers were."""
        wanted = self.settings
        actual = self._database.write(
            lambda db: scopes.first_generation(db, self.namespace, wanted)
        )
        self._has_own_index_settings = False
        if (actual.embedder, actual.chunk_tokens) != (wanted.embedder, wanted.chunk_tokens):
            logger.warning(
                "The namespace %r keeps the index that it has: %s", self.namespace, actual
            )

    def _wake_workers(self) -> None:
        from precontext.workers.waking import (
            wake_workers,
        )  # A process that only reads skips Celery.

        try:
            self._redis_url = self._redis_url or self.settings.find_redis()
        except Unavailable:
            return  # The write is safe, and the sweeper will find its jobs.
        wake_workers(self._redis_url)

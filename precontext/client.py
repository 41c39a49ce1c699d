"""Precontext, the one facade."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from precontext.assembly.digest import conversation_summary
from precontext.assembly.overviews import document_summary
from precontext.assembly.prompt import assemble
from precontext.assembly.read_source import Readable
from precontext.assembly.tool_calls import Toolbox
from precontext.facade.datasets import DatasetMethods
from precontext.facade.indexes import IndexMethods
from precontext.facade.jobs import JobMethods
from precontext.facade.models import ModelMethods
from precontext.facade.transfer import TransferMethods
from precontext.facade.usage import UsageMethods
from precontext.files import with_file_read, with_files_read
from precontext.job import Job
from precontext.retrieval.search import search
from precontext.schemas.budget import Budget
from precontext.schemas.errors import InvalidInput, NotFound
from precontext.schemas.formats import Format
from precontext.schemas.messages import ChatMessage
from precontext.schemas.models import DEFAULT_MODEL
from precontext.schemas.requests import AssembleRequest, SearchMode, SearchRequest, SummaryRequest
from precontext.schemas.results import Context, Document, DocumentInfo, Hit, Memory
from precontext.schemas.tools import ToolResult
from precontext.schemas.validation import checking
from precontext.schemas.values import check_id
from precontext.storage import conversations, documents, messages, standing_notes
from precontext.storage.database import Connection
from precontext.telemetry.tracing import traced_methods


@traced_methods
class Precontext(
    DatasetMethods, IndexMethods, JobMethods, ModelMethods, TransferMethods, UsageMethods
):
    """One namespace's context engine. It connects on first use, and threads may share it.

    Keyword arguments override the PRECONTEXT_* environment variables of the same names. A write
    validates, stores, enqueues and returns. A delete hides its text before it returns.
    """

    def add_document(
        self,
        id: str,
        text: str | None = None,
        *,
        path: str | PathLike[str] | None = None,
        data: bytes | None = None,
        filename: str | None = None,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        format: Format | None = None,
        encoding: str | None = None,
    ) -> Job:
        """Add or replace a document, given as `text`, a file's `path`, or a file's `data`."""
        source = {"text": text, "path": path, "data": data, "filename": filename}
        details = {"title": title, "metadata": metadata, "format": format, "encoding": encoding}
        return self._submit("add_document", **with_file_read({"id": id} | source | details))

    def add_documents(self, documents: Iterable[Mapping[str, Any]]) -> Job:
        """Each has the arguments of `add_document`. All are accepted, or none."""
        if isinstance(documents, str | Mapping) or not isinstance(documents, Iterable):
            raise InvalidInput('add_documents takes a list such as [{"id": "a", "text": "…"}].')
        return self._submit("add_documents", documents=with_files_read(documents))

    def delete_document(self, id: str) -> Job:
        return self._submit("delete_document", id=id)

    def add_messages(
        self, conversation: str, messages: Iterable[Any], *, user: str | None = None
    ) -> Job:
        """Append OpenAI chat messages. One with a known id and new content is an edit."""
        return self._submit("add_messages", conversation=conversation, messages=messages, user=user)

    def delete_message(self, conversation: str, id: str) -> Job:
        return self._submit("delete_message", conversation=conversation, id=id)

    def delete_conversation(self, id: str) -> Job:
        return self._submit("delete_conversation", id=id)

    def delete_user(self, id: str) -> Job:
        """Erase the user's conversations, their memory, and everything derived from them."""
        return self._submit("delete_user", id=id)

    def pin(self, conversation: str, id: str) -> Job:
        """Keep a message in the conversation's prompts."""
        return self._submit("pin", conversation=conversation, id=id)

    def unpin(self, conversation: str, id: str) -> Job:
        return self._submit("unpin", conversation=conversation, id=id)

    def remember(self, user: str, text: str, *, id: str | None = None) -> Job:
        """Add a fact to the user's memory. One with a known id replaces the earlier."""
        return self._submit("remember", user=user, text=text, id=id)

    def forget(self, user: str, id: str) -> Job:
        return self._submit("forget", user=user, id=id)

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        mode: SearchMode = "hybrid",
        conversation: str | None = None,
        user: str | None = None,
        refresh: bool = False,
    ) -> list[Hit]:
        """The best passages of the documents or, given a conversation or a user, of messages."""
        scope = {"where": where, "conversation": conversation, "user": user, "refresh": refresh}
        with checking("search"):
            request = SearchRequest.model_validate(
                {"query": query, "limit": limit, "mode": mode} | scope
            )
        return self._database.read_replica(
            lambda db: search(db, self.namespace, request, self.settings)
        )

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
        recent: Sequence[Any] | None = None,
        other_conversations: bool = True,
        datasets: Sequence[str] | None = None,
        read_source: bool = False,
        compress: bool = False,
        model: str = DEFAULT_MODEL,
        budget: Budget | int | None = None,
        refresh: bool = False,
    ) -> Context:
        """A prompt within the budget. Without a query, it goes on from the last user message."""
        parts = {
            "query": query,
            "system": system,
            "tools": tools,
            "context": context,
            "recent": recent,
        }
        scope = {
            "where": where,
            "datasets": datasets,
            "conversation": conversation,
            "user": user,
            "other_conversations": other_conversations,
        }
        options = {
            "model": model,
            "read_source": read_source,
            "compress": compress,
            "refresh": refresh,
        }
        with checking("request"):
            request = AssembleRequest.model_validate(parts | scope | options)
        with self._head_start.on(request.query, request.refresh) as started:
            prompt = self._database.read_replica(
                lambda db: assemble(db, self.namespace, request, budget, self.settings, started)
            )
        readable = Readable(
            tuple(prompt.sources), request.where, request.conversation or "", request.datasets or []
        )
        toolbox = Toolbox(self._database, self.namespace, self.settings, readable)
        return prompt.with_tools_run_by(toolbox.answer)

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        """Run a tool over the whole namespace. A model's calls go to `Context.call_tool`."""
        return Toolbox(self._database, self.namespace, self.settings, Readable()).run(
            name, arguments
        )

    def summary(
        self, *, document: str | None = None, conversation: str | None = None, max_tokens: int = 800
    ) -> str:
        """The stored summary, in the largest size that fits."""
        with checking("request"):
            asked = SummaryRequest(
                document=document, conversation=conversation, max_tokens=max_tokens
            )
        if (id := asked.document) is not None:
            return self._database.read_replica(
                lambda db: document_summary(db, self.namespace, id, asked.max_tokens)
            )
        return self._database.read_replica(
            lambda db: conversation_summary(
                db, self.namespace, asked.conversation or "", asked.max_tokens
            )
        )

    def get_document(self, id: str) -> Document:
        id = check_id(id, "document id")
        document = self._database.read_replica(lambda db: documents.get(db, self.namespace, id))
        if document is None:
            raise NotFound(f"There is no document {id!r} in the namespace {self.namespace!r}.")
        return document

    def list_documents(self) -> list[DocumentInfo]:
        return self._database.read_replica(lambda db: documents.list_all(db, self.namespace))

    def messages(self, conversation: str) -> list[ChatMessage]:
        """In order, as they were added, each with its id, created_at and pinned."""
        conversation = check_id(conversation, "conversation id")

        def read(connection: Connection) -> list[ChatMessage]:
            found = conversations.find(connection, self.namespace, conversation)
            return messages.all_of(connection, found.key) if found else []

        return self._database.read_replica(read)

    def memories(self, user: str) -> list[Memory]:
        """What stands in the user's memory, newest first."""
        user = check_id(user, "user id")
        notes = self._database.read_replica(
            lambda db: standing_notes.memories(db, self.namespace, user)
        )
        return [
            Memory(
                note.id, note.text, note.kind, note.created_at, note.conversation, note.message_id
            )
            for note in notes
        ]

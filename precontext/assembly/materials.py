"""What one request reads from its snapshot, whatever its budget leaves room for."""

from copy import deepcopy
from datetime import UTC, datetime

from precontext.assembly import memory, read_source
from precontext.assembly.blocks import Block
from precontext.assembly.data_slot import DataSlot
from precontext.assembly.dialogue import read_dialogue
from precontext.assembly.digest import Past
from precontext.assembly.lag import measure_lag
from precontext.assembly.recall import recall
from precontext.retrieval.hybrid import Query
from precontext.retrieval.older_messages import MessageHits, Reach, recall_messages
from precontext.schemas.budget import Budget
from precontext.schemas.requests import AssembleRequest
from precontext.settings import Settings
from precontext.storage import scopes, standing_notes
from precontext.storage.database import Connection
from precontext.storage.standing_notes import StandingNote
from precontext.text.tokens import Tokenizer


class Materials:
    def __init__(
        self,
        connection: Connection,
        namespace: str,
        request: AssembleRequest,
        budget: Budget,
        tokenizer: Tokenizer,
        settings: Settings,
        query: Query | None,
    ) -> None:
        self._connection, self._namespace, self._request = connection, namespace, request
        self._tokenizer = tokenizer
        self.dialogue = dialogue = read_dialogue(
            connection, namespace, request, budget, settings.window, tokenizer
        )
        conversation = dialogue.conversation
        self.user = conversation.user if conversation else request.user
        owner = scopes.owner_of_messages(request.conversation, self.user)
        found = scopes.searchable(connection, namespace, [scopes.DOCUMENTS, owner])
        self._documents = found.get(scopes.DOCUMENTS)
        reaches_messages = conversation or (self.user and request.other_conversations)
        self._messages = found.get(owner) if reaches_messages else None
        self._query = query or Query.analysed(
            dialogue.question, dialogue.earlier_questions(), settings, request.refresh
        )
        has_older = self._messages and self._messages.scope.passage_count > len(dialogue.window)
        target = self._documents or (self._messages if has_older else None)
        if self._query and target and budget.recall:
            self._query.embed_soon(target.embedder)

        # The reads from here on overlap with the embedding.
        self.past = Past.read(connection, conversation) if conversation and budget.history else None
        self.standing = self._standing_notes(budget)
        self.data = DataSlot.read(connection, namespace, request.datasets or [], dialogue.question)
        self.lag = measure_lag(
            connection, namespace, dialogue, self.past, self.data, settings.window
        )
        self.own_tools = self.data.tools() + (
            [deepcopy(read_source.DEFINITION)] if request.read_source else []
        )

    @property
    def can_recall(self) -> bool:
        return bool(self._documents or self._messages or self._request.context)

    def matching_memory(self, standing: Block, shown_keys: set[int], room: int) -> Block:
        has_more = len(self.standing) == memory.STANDING_NOTES or len(self.standing) > len(
            standing.sources
        )
        if not (has_more and self.user and self._query):
            return Block()
        generation = self._messages or scopes.generation(self._connection, self._namespace)
        if generation is None:
            return Block()
        return memory.matching_memory(
            self._connection,
            self._namespace,
            self.user,
            self._query,
            generation.embedder,
            standing,
            shown_keys,
            room,
            self._tokenizer,
        )

    def older_messages(self, shown_keys: set[int]) -> MessageHits:
        if not (self._messages and self._query and self.data.wants_recall):
            return []
        request, dialogue = self._request, self.dialogue
        latest = dialogue.window[-1].created_at if dialogue.window else datetime.now(UTC)
        user = self.user if request.other_conversations else None
        reach = Reach(
            self._messages, dialogue.conversation, user, shown_keys, latest, request.system or ""
        )
        return recall_messages(self._connection, reach, self._query)

    def recalled(self, older: MessageHits, room: int) -> Block:
        request, conversation = self._request, self.dialogue.conversation
        return recall(
            self._connection,
            self._query if self.data.wants_recall else None,
            self.dialogue.question,
            request.context or [],
            self._documents,
            request.where,
            older,
            conversation.id if conversation else None,
            room,
            self._tokenizer,
            compress=request.compress,
        )

    def _standing_notes(self, budget: Budget) -> list[StandingNote]:
        if not (self.user and budget.memory):
            return []
        # What the window shows is left for the next checkpoint, so the prefix moves only then.
        conversation = self.dialogue.conversation
        window = (
            (conversation.key, conversation.checkpoint) if conversation and budget.history else None
        )
        return standing_notes.weightiest_memories(
            self._connection, self._namespace, self.user, memory.STANDING_NOTES, window
        )

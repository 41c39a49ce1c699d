"""A roll-up's summariser when a language model is configured."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from precontext.inference.language.loading import load_chat_model
from precontext.ingestion.rolling import ExtractiveSummariser
from precontext.ingestion.written import checkpoint
from precontext.ingestion.written.checkpoint import Checkpoint
from precontext.ingestion.written.checks import Verdict
from precontext.schemas.notes import Note, Summary
from precontext.storage import model_results, written_facts
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.storage.messages import StoredMessage
from precontext.workers.memory_jobs import WrittenFact, store_written
from precontext.workers.model_calls import ModelCalls
from precontext.workers.runtime import Runtime

_STORED = TypeAdapter(Checkpoint)
_MOST_MEMORIES = 40
_FACT_WORTH = 0.7


class CheckpointWriter(ExtractiveSummariser):
    """The model writes each leaf. Merging only chooses among lines, and so costs no call."""

    least_messages = checkpoint.MESSAGES_A_CALL

    def __init__(self, runtime: Runtime, claim: Claim, conversation: Conversation) -> None:
        self._runtime = runtime
        self._author = claim.author
        self._conversation = conversation
        self._calls = ModelCalls(runtime, claim)
        self._facts: list[WrittenFact] = []

    def summarise(self, messages: Sequence[StoredMessage]) -> Summary:
        keys = [each.key for each in messages]
        forgotten = self._runtime.database.read(lambda db: written_facts.forgotten_among(db, keys))
        told = checkpoint.to_retell(messages, forgotten)
        if not told:
            return super().summarise(messages)
        written = self._stored_or_new(messages, told)
        # A leaf that is only rebuilt has given its facts before.
        is_new = messages[0].position > self._conversation.checkpoint
        if written.facts and is_new and self._conversation.user:
            indexer = self._runtime.indexer(self._author.namespace)
            vectors = indexer.embedder.embed_passages([fact.text for fact in written.facts])
            by_key = {message.key: message for message in messages}
            for fact, vector in zip(written.facts, vectors, strict=True):
                note = Note(fact.text, fact.kind, _FACT_WORTH, False, True, vector)
                message = by_key[fact.message_key]
                self._facts.append(WrittenFact(message, note, fact.replaces, indexer.generation_id))
        return written.summary

    def store_facts(self, connection: Connection) -> None:
        """In the transaction that stores the leaves."""
        store_written(connection, self._author.namespace, self._conversation, self._facts)

    def _stored_or_new(
        self, messages: Sequence[StoredMessage], told: Sequence[StoredMessage]
    ) -> Checkpoint:
        database, key = self._runtime.database, self._conversation.key
        bodies = [(each.key, each.body) for each in messages]
        digest = self._calls.digest(checkpoint.RECIPE, bodies, [each.key for each in told])
        if stored := database.read(lambda db: model_results.of_messages(db, key, digest)):
            return _STORED.validate_python(stored)
        written, record = self._calls.attempt(
            digest, lambda: self._write(messages, told), lambda: checkpoint.extracted(messages)
        )
        # At once, so that it is still there if this attempt's commit is refused.
        as_json = _STORED.dump_json(written).decode()
        database.write(
            lambda db: model_results.put_of_messages(
                db, self._author.namespace, messages, record, as_json
            )
        )
        return written

    def _write(
        self, messages: Sequence[StoredMessage], told: Sequence[StoredMessage]
    ) -> tuple[Checkpoint, Verdict]:
        settings, read = self._runtime.settings, self._runtime.database.read
        namespace, user = self._author.namespace, self._conversation.user
        pins = read(lambda db: written_facts.pins_from(db, [each.key for each in told]))
        memories = {}
        if user:
            memories = read(
                lambda db: written_facts.replaceable(
                    db, namespace, user, messages[-1], _MOST_MEMORIES
                )
            )
        return checkpoint.write_checkpoint(
            load_chat_model(settings), messages, told, pins, memories, settings.llm_reply_tokens
        )

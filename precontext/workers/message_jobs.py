"""Indexing messages, and taking notes from them."""

from collections import defaultdict

from precontext.ingestion.notes import take_notes
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.notes import Note
from precontext.schemas.passages import NewPassage
from precontext.storage import conversations, generations, index, messages, reindex_backlog
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.storage.messages import Indexed, StoredMessage
from precontext.storage.reindex_backlog import SourceKind
from precontext.text.compaction import shorten
from precontext.text.markup import counting_label
from precontext.text.request_tokens import count_message
from precontext.text.tokens import tokenizer_named
from precontext.text.turns import as_turn
from precontext.workers.imported_notes import embed_imported
from precontext.workers.memory_jobs import store_standing
from precontext.workers.rollup_jobs import roll_up_if_due
from precontext.workers.runtime import Commit, Runtime

_LARGE_RESULT_TOKENS = 1_500
_COMPACTED_TOKENS = 1_000
_QUESTION_CHARS = 2_000


def index_messages(runtime: Runtime, claims: list[Claim]) -> Commit:
    author = claims[0].author
    indexer = runtime.indexer(author.namespace)
    keys = [key for claim in claims for key in claim.arguments["keys"]]
    pending = runtime.database.read(lambda connection: messages.unindexed(connection, keys))
    chunks = {message.key: indexer.chunker.of_message(message.body) for message, _ in pending}
    vectors = indexer.embed(
        {chunk.digest: chunk.embedded_text for each in chunks.values() for chunk in each}
    )
    notes: dict[int, list[Note]] = {message.key: [] for message, _ in pending}
    store_imported = embed_imported(runtime, indexer.embedder, [each for each, _ in pending])
    for message, previous in pending:
        if message.notes is not None:  # It was imported with those that weren't forgotten.
            continue
        own = chunks[message.key]
        vector = vectors[own[0].digest] if len(own) == 1 else None
        notes[message.key] = take_notes(indexer.embedder, message.body, vector, previous)
    indexed = [_indexed(message, notes[message.key], previous) for message, previous in pending]

    def commit(connection: Connection) -> None:
        building = generations.hold_active(connection, author.namespace, indexer.generation_id)
        locked = conversations.lock(connection, [each.message.conversation_key for each in indexed])
        marked = messages.mark_indexed(connection, indexed, counting_label(tokenizer_named()))
        current = [each.message for each in indexed if each.message.key in marked]
        by_owner: defaultdict[str, dict[int, list[NewPassage]]] = defaultdict(dict)
        for message in current:
            by_owner[locked[message.conversation_key].owner][message.key] = chunks[message.key]
        for owner, new in sorted(by_owner.items()):
            index.add(connection, author, indexer.generation_id, owner, "message_key", new, vectors)
        # After the index, whose lock on a user's scope lets one worker at a time at their memory.
        store_imported(connection)
        for message in current:
            for note in notes[message.key]:
                store_standing(
                    connection, author.namespace, locked[message.conversation_key], message, note
                )
        reindex_backlog.add(connection, author.namespace, building, SourceKind.MESSAGE, [*marked])
        roll_up_if_due(connection, author, list(locked.values()), runtime.settings.window)

    return commit


def _indexed(message: StoredMessage, notes: list[Note], previous: ChatMessage | None) -> Indexed:
    tokenizer = tokenizer_named()
    # Pins stay out of summaries, so that one that is superseded is gone from the prompt.
    for_summaries = [
        (note.text, note.kind, float(note.worth), tokenizer.count(note.text))
        for note in notes
        if not note.is_pin
    ]
    tokens, compacted = count_message(as_turn(message.body), tokenizer), None
    if message.role == "tool" and tokens > _LARGE_RESULT_TOKENS:
        question = text_of(previous)[:_QUESTION_CHARS] if previous else None
        content = shorten(text_of(message.body), _COMPACTED_TOKENS, tokenizer, question)
        compacted = message.body | {"content": content}
        tokens = count_message(as_turn(compacted), tokenizer)
    return Indexed(message, tokens, for_summaries, compacted)

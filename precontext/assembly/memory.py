"""The memory slot: standing facts in the prompt's prefix, and matches in its tail."""

from collections.abc import Collection, Iterable

from precontext.assembly.blocks import Block
from precontext.retrieval import relevance
from precontext.retrieval.hybrid import Query
from precontext.schemas.results import Source
from precontext.storage import standing_notes
from precontext.storage.database import Connection
from precontext.storage.standing_notes import StandingNote
from precontext.text import markup
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer

STANDING_NOTES = 24

_OPENING, _CLOSING = "<memory>\nWhat the user has said, oldest first:\n", "</memory>\n"
_MATCHES = 4
_LEAST_CLOSENESS = 0.3
_SHARE_FOR_STANDING = 0.6


def standing_memory(notes: Iterable[StandingNote], room: int, tokenizer: Tokenizer) -> Block:
    return _block(notes, int(room * _SHARE_FOR_STANDING), tokenizer)


def matching_memory(
    connection: Connection,
    namespace: str,
    user: str,
    query: Query,
    embedder: str,
    shown: Block,
    shown_keys: Collection[int],
    room: int,
    tokenizer: Tokenizer,
) -> Block:
    """The few that match the question, among those that the prompt doesn't have yet."""
    shown_ids = {source.memory_id for source in shown.sources}
    nearest = standing_notes.nearest_memories(
        connection, namespace, user, query.vector(embedder), 2 * _MATCHES
    )
    baseline = query.baseline(embedder)
    matches = [
        note
        for note in nearest
        if note.id not in shown_ids
        and note.message_key not in shown_keys
        and relevance.closeness(note.similarity, baseline) >= _LEAST_CLOSENESS
    ]
    return _block(matches[:_MATCHES], room, tokenizer)


def _block(best_first: Iterable[StandingNote], room: int, tokenizer: Tokenizer) -> Block:
    used = count_repeated(_OPENING, tokenizer) + count_repeated(_CLOSING, tokenizer)
    kept = []
    for note in best_first:
        line = f"{note.created_at.date().isoformat()}: {markup.escape(note.text.strip())}\n"
        tokens = count_repeated(line, tokenizer)
        if used + tokens <= room:
            used += tokens
            kept.append((note, line, tokens))
    if not kept:
        return Block()
    kept.sort(key=lambda each: (each[0].created_at, each[0].key))
    sources = [
        Source(
            "memory",
            "memory",
            tokens,
            conversation=note.conversation,
            message_id=note.message_id,
            memory_id=note.id,
            created_at=note.created_at,
        )
        for note, _, tokens in kept
    ]
    return Block("".join([_OPENING, *(line for _, line, _ in kept), _CLOSING]), used, sources)

"""The recall slot: the caller's own passages, then documents and older messages."""

from collections.abc import Sequence

from precontext.assembly.blocks import Block
from precontext.assembly.compressed import with_compressed_forms
from precontext.assembly.excerpts import Excerpt
from precontext.assembly.older_turns import pack_messages
from precontext.assembly.overviews import overviews
from precontext.assembly.packing import pack
from precontext.retrieval.documents import Where, read_hits, relevant_passages
from precontext.retrieval.hybrid import Query
from precontext.retrieval.older_messages import MessageHits
from precontext.schemas.requests import OwnPassage
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer

_OPENING, _CLOSING = "<recall>\n", "</recall>\n"
_SHARE_FOR_MESSAGES = 0.4
_TOKENS_OF_A_SMALL_PIECE = 40
_MOST_PASSAGES = 12
_TOKENS_OF_A_LARGE_PIECE = 300


def recall(
    connection: Connection,
    query: Query | None,
    question: str,
    own: Sequence[OwnPassage],
    documents: SearchableScope | None,
    where: Where,
    messages: MessageHits,
    conversation: str | None,
    room: int,
    tokenizer: Tokenizer,
    *,
    compress: bool = False,
) -> Block:
    """Without a query, nothing is looked up, but the caller's passages still go in."""
    frame = count_repeated(_OPENING, tokenizer) + count_repeated(_CLOSING, tokenizer)
    room -= frame
    if room <= 0:
        return Block()
    weights = dict.fromkeys(query.terms, 1.0) if query and own else {}
    block = pack(
        [Excerpt.of_caller(each, weights, tokenizer) for each in own if each.text.strip()],
        room,
        tokenizer,
    )
    if query and room - block.tokens >= _TOKENS_OF_A_SMALL_PIECE // 2:
        room -= block.tokens
        reserved = min(
            sum(passage.tokens + 8 for passage, _ in messages), int(room * _SHARE_FOR_MESSAGES)
        )
        found = Block()
        if documents:
            left, cited = room - reserved, len(block.sources)
            found = overviews(connection, documents, query, question, where, left, tokenizer, cited)
            left, cited = left - found.tokens, cited + len(found.sources)
            whole = {source.document_id for source in found.sources if not source.shortened}
            excerpts = _excerpts(connection, documents, query, where, left, tokenizer)
            excerpts = [each for each in excerpts if each.document_id not in whole]
            if compress:
                excerpts, note = with_compressed_forms(connection, excerpts, tokenizer)
                block += Block(compression=note)
            found += pack(excerpts, left, tokenizer, cited + 1)
        block += found + pack_messages(messages, room - found.tokens, conversation, tokenizer)
    return Block(_OPENING, frame) + block + Block(_CLOSING) if block else block


def _excerpts(
    connection: Connection,
    documents: SearchableScope,
    query: Query,
    where: Where,
    room: int,
    tokenizer: Tokenizer,
) -> list[Excerpt]:
    relevant = relevant_passages(connection, documents, query, where)
    # Past a point, more room is better spent on more of each passage than on more passages.
    wanted = max(
        min(room // _TOKENS_OF_A_SMALL_PIECE + 2, _MOST_PASSAGES), room // _TOKENS_OF_A_LARGE_PIECE
    )
    hits = read_hits(connection, documents, query, relevant.ranking[:wanted])
    return [Excerpt.of_document(passage, score, relevant.idf, tokenizer) for passage, score in hits]

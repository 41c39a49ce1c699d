"""Indexing messages."""

from collections import defaultdict

from precontext.schemas.passages import NewPassage
from precontext.storage import conversations, index, messages
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.text.markup import counting_label
from precontext.text.request_tokens import count_message
from precontext.text.tokens import tokenizer_named
from precontext.text.turns import as_turn
from precontext.workers.runtime import Commit, Runtime


def index_messages(runtime: Runtime, claims: list[Claim]) -> Commit:
    author = claims[0].author
    indexer = runtime.indexer(author.namespace)
    tokenizer = tokenizer_named()
    keys = [key for claim in claims for key in claim.arguments["keys"]]
    pending = runtime.database.read(lambda connection: messages.unindexed(connection, keys))
    tokens = {each.key: count_message(as_turn(each.body), tokenizer) for each in pending}
    chunks = {each.key: indexer.chunker.of_message(each.body) for each in pending}
    vectors = indexer.embed(
        {chunk.digest: chunk.embedded_text for each in chunks.values() for chunk in each}
    )

    def commit(connection: Connection) -> None:
        locked = conversations.lock(connection, [each.conversation_key for each in pending])
        current = messages.mark_indexed(connection, pending, tokens, counting_label(tokenizer))
        by_owner: defaultdict[str, dict[int, list[NewPassage]]] = defaultdict(dict)
        for message in pending:
            if message.key in current:
                by_owner[locked[message.conversation_key].owner][message.key] = chunks[message.key]
        for owner, new in sorted(by_owner.items()):
            index.add(connection, author, indexer.generation_id, owner, "message_key", new, vectors)

    return commit

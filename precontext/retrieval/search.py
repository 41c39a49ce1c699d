"""`search`: ranked passages of a namespace's documents, or of one owner's messages."""

from precontext.retrieval import reranking
from precontext.retrieval.documents import search_documents
from precontext.retrieval.hybrid import Query, rank
from precontext.schemas.requests import SearchRequest
from precontext.schemas.results import Hit
from precontext.settings import Settings
from precontext.storage import conversations, message_passages, scopes
from precontext.storage.database import Connection


def search(
    connection: Connection, namespace: str, request: SearchRequest, settings: Settings
) -> list[Hit]:
    query = Query(request.query, settings, request.refresh)
    if request.conversation or request.user:
        return _in_messages(connection, namespace, request, query)
    target = scopes.searchable(connection, namespace, [scopes.DOCUMENTS]).get(scopes.DOCUMENTS)
    if target is None:
        return []
    hits = search_documents(connection, target, query, request.where, request.limit, request.mode)
    return [
        Hit(
            passage.text,
            score,
            passage.start_char,
            passage.end_char,
            document_id=passage.document_id,
            title=passage.title,
            heading=passage.heading,
            page=passage.page,
            metadata=passage.metadata,
        )
        for passage, score in hits
    ]


def _in_messages(
    connection: Connection, namespace: str, request: SearchRequest, query: Query
) -> list[Hit]:
    conversation = None
    owner = scopes.owner_of_messages(None, request.user)
    if request.conversation:
        conversation = conversations.find(connection, namespace, request.conversation)
        if conversation is None:
            return []
        conversation.check_user(request.user)
        owner = conversation.owner
    target = scopes.searchable(connection, namespace, [owner]).get(owner)
    if target is None:
        return []
    among = None
    if conversation and conversation.user:
        among = message_passages.numbers_in_conversation(connection, target.scope, conversation.key)
    depth = reranking.depth(query, request.limit)
    ranking = rank(connection, target, query, depth, request.mode, among)
    scores = dict(reranking.of_messages(connection, target, query, ranking)[: request.limit])
    found = message_passages.read(connection, target.scope.id, list(scores))
    return [
        Hit(
            passage.text,
            scores[passage.number],
            passage.start_char,
            passage.end_char,
            conversation=passage.conversation,
            message_id=passage.message_id,
        )
        for passage in map(found.__getitem__, scores)
    ]

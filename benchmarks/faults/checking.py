"""Compares a namespace that is at rest with its models. Each check yields what is wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.faults.model import markers_in
from benchmarks.faults.tenant import Tenant
from precontext.storage import postings, scopes, vectors
from precontext.storage.database import Connection, Database, column, rows
from precontext.text.terms import passage_terms

_TOTALS = [{"op": "count"}, {"op": "sum", "column": "amount"}]

# Each finds the rows that break a rule.
_RULES = {
    "A job is not done": """
        SELECT kind, status, error FROM precontext.jobs WHERE namespace = %s AND status <> 'done'
    """,
    "A passage is stored twice": """
        SELECT version_id, message_key, start_char FROM precontext.passages WHERE namespace = %s
        GROUP BY 1, 2, 3 HAVING count(*) > 1
    """,
    "A pin or memory is stored twice": """
        SELECT message_key, user_id, text FROM precontext.standing_notes WHERE namespace = %s
        GROUP BY 1, 2, 3 HAVING count(*) > 1
    """,
    "A memory is not indexed": """
        SELECT text FROM precontext.standing_notes
        WHERE namespace = %s AND message_key IS NULL AND embedding IS NULL
    """,
    "A version is stale, or has no summary": """
        SELECT document_id FROM precontext.document_versions version
        WHERE namespace = %s AND NOT EXISTS (
            SELECT FROM precontext.document_summaries WHERE version_id = version.id
        )
    """,
    "Staged text is left": "SELECT version_id FROM precontext.staged_vectors WHERE namespace = %s",
    "Removed passages are left": "SELECT number FROM precontext.dead_passages WHERE namespace = %s",
    "A summary miscounts the messages in its range": """
        SELECT conversation_key, level, position FROM precontext.summary_nodes node
        WHERE namespace = %s AND (summary->>1)::integer IS DISTINCT FROM (
            SELECT count(*) FROM precontext.messages WHERE conversation_key = node.conversation_key
                AND (created_at, key) > (after_at, after_key)
                AND (created_at, key) <= (until_at, until_key)
        )
    """,
    "A message is not in exactly one summary, or the window": """
        SELECT message.id FROM precontext.messages message
        JOIN precontext.conversations conversation ON conversation.key = conversation_key
        WHERE message.namespace = %s
            AND ((created_at, message.key) <= (folded_at, folded_key))::integer <> (
                SELECT count(*) FROM precontext.summary_nodes node
                WHERE node.conversation_key = conversation.key AND level = 0
                    AND (created_at, message.key) > (after_at, after_key)
                    AND (created_at, message.key) <= (until_at, until_key)
            )
    """,
    "A conversation miscounts what its summary covers": """
        SELECT id FROM precontext.conversations conversation WHERE namespace = %s AND (
            (leaf_count > 0 AND summary IS NULL) OR folded_count <> (
                SELECT count(*) FROM precontext.messages WHERE conversation_key = conversation.key
                    AND (created_at, key) <= (folded_at, folded_key)
            )
        )
    """,
}


def problems_of(tenant: Tenant) -> list[str]:
    database = Database(tenant.pc.settings.find_database)
    try:
        found = database.read(lambda db: [*_rules(db, tenant), *_stored(db, tenant)])
    finally:
        database.close()
    found += [*_documents(tenant), *_conversations(tenant), *_datasets(tenant), *tenant.problems]
    return [f"{tenant.pc.namespace}: {problem}" for problem in found]


def _differs(what: str, actual: object, expected: object) -> Iterator[str]:
    if isinstance(actual, set) and isinstance(expected, set) and actual != expected:
        lost, extra = sorted(expected - actual), sorted(actual - expected)
        yield f"{what}: lost {lost[:5]}, extra {extra[:5]}"
    elif actual != expected:
        yield f"{what}: {str(actual)[-300:]} should be {str(expected)[-300:]}"


def _documents(tenant: Tenant) -> Iterator[str]:
    pc = tenant.pc
    texts = {id: text for model in tenant.models for id, text in model.documents.items()}
    listed = {each.id for each in pc.list_documents()}
    yield from _differs("Documents", listed, set(texts))
    for id in listed & set(texts):
        yield from _differs(f"Document {id}", pc.get_document(id).text, texts[id])
        hits = pc.search(max(markers_in(texts[id])), mode="keyword")
        yield from _differs(f"Search for {id}", {hit.document_id for hit in hits}, {id})


def _conversations(tenant: Tenant) -> Iterator[str]:
    pc = tenant.pc
    for model in tenant.models:
        for id, conversation in model.conversations.items():
            expected = [message["content"] for message in conversation.messages.values()]
            yield from _differs(id, [each["content"] for each in pc.messages(id)], expected)
            context = pc.assemble("What did we say?", conversation=id)
            tenant.check_shown(str(context.messages), model.hidden)
            if context.lag:
                yield f"{id} is behind: {context.lag}"
        for user, text in model.memories.items():
            facts = [each.text for each in pc.memories(user) if each.message_id is None]
            yield from _differs(f"Memory of {user}", facts, [text])


def _datasets(tenant: Tenant) -> Iterator[str]:
    tables = {id: table for model in tenant.models for id, table in model.datasets.items()}
    listed = {each.id for each in tenant.pc.list_datasets()}
    yield from _differs("Datasets", listed, set(tables))
    for id in listed & set(tables):
        totals = tenant.pc.call_tool("aggregate_query", {"dataset": id, "metrics": _TOTALS})
        yield from _differs(f"Totals of {id}", totals.rows, [[len(tables[id]), sum(tables[id])]])


def _rules(connection: Connection, tenant: Tenant) -> Iterator[str]:
    for rule, query in _RULES.items():
        if broken := rows(connection, query, (tenant.pc.namespace,)):
            yield f"{rule}: {len(broken)}, such as {broken[0]}"


def _stored(connection: Connection, tenant: Tenant) -> Iterator[str]:
    def values(name: str, table: str) -> list:
        query = f"SELECT {name} FROM precontext.{table} WHERE namespace = %s AND {name} IS NOT NULL"
        return column(connection, query, (tenant.pc.namespace,))

    indexed, remembered = set(), set()
    for model in tenant.models:
        indexed |= markers_in(model.documents.values())
        remembered |= markers_in(model.memories.values())
        for conversation in model.conversations.values():
            indexed |= markers_in(each["content"] for each in conversation.messages.values())
    yield from _differs("Passages", markers_in(values("text", "passages")), indexed)
    for name, table in [
        ("body::text", "messages"),
        ("text", "standing_notes"),
        ("summary::text", "summary_nodes"),
        ("summary::text", "conversations"),
        ("content::text", "document_summaries"),
    ]:
        outdated = markers_in(values(name, table)) - indexed - remembered
        yield from _differs(f"Old text in {table}", outdated, set())
    for scope_id in values("id", "scopes"):
        yield from _scope(connection, scopes.find(connection, scope_id))


def _scope(connection: Connection, scope: scopes.Scope) -> Iterator[str]:
    """Works postings and statistics out again from the passages."""
    query = "SELECT number, text FROM precontext.passages WHERE scope_id = %s::bigint"
    terms = {number: passage_terms(text) for number, text in rows(connection, query, (scope.id,))}
    totals = (len(terms), sum(map(len, terms.values())))
    yield from _differs("Statistics", (scope.passage_count, scope.term_count), totals)

    expected = defaultdict(list)
    for number, own in sorted(terms.items()):
        for term, frequency in Counter(own).items():
            expected[term].append((number, frequency, len(own)))
    query = """
        SELECT term, string_agg(block, '') FROM precontext.postings
        WHERE scope_id = %s::bigint GROUP BY term
    """
    blocks = dict(rows(connection, query, (scope.id,)))
    for term in blocks.keys() | expected.keys():
        entries = sorted(np.frombuffer(blocks.get(term, b""), postings.ENTRY).tolist())
        yield from _differs(f"Postings of {term}", entries, expected[term])

    query = f"SELECT number, embedding FROM {vectors.table_of(scope)} WHERE scope_id = %s::bigint"
    embeddings = dict(rows(connection, query, (scope.id,)))
    yield from _differs("Vectors", set(embeddings), set(terms))
    if not np.allclose(
        sum(map(vectors.to_numpy, embeddings.values())), scope.vector_sum, atol=0.01
    ):
        yield f"The sum of scope {scope.id}'s vectors is off."

"""Documents' summaries, for those who ask for one, and for questions about a whole document."""

from precontext.assembly.blocks import Block, counted
from precontext.retrieval.documents import Where, read_hits, relevant_passages
from precontext.retrieval.hybrid import Query
from precontext.schemas.errors import JobFailed, NotFound, NotReady
from precontext.schemas.results import Source
from precontext.storage import document_summaries, documents
from precontext.storage.database import Connection
from precontext.storage.document_summaries import Overview
from precontext.storage.scopes import SearchableScope
from precontext.text import markup
from precontext.text.boundaries import opening
from precontext.text.request_tokens import count_repeated
from precontext.text.summary_requests import Subject, subject_of_summary
from precontext.text.terms import passage_terms, query_terms
from precontext.text.tokens import Tokenizer, tokenizer_named

_A_FEW = 5
_NAMES_COMPARED = 20
_SHARE_OF_A_NAME = 0.7
_SHORT_DOCUMENT_CHARS = 1_500
_SHORTEST_TOKENS = 8


def document_summary(
    connection: Connection, namespace: str, document_id: str, max_tokens: int
) -> str:
    """The largest size that fits, or the start of the smallest."""
    found = document_summaries.overviews(connection, namespace, [document_id], 0)
    if found and (sizes := found[0].sizes) is not None:
        fitting = [size.text for size in sizes if size.tokens <= max_tokens]
        smallest = sizes[0].text if sizes else ""
        return fitting[-1] if fitting else opening(smallest, max_tokens, tokenizer_named().count)
    if found:
        cause = document_summaries.failure(connection, namespace, found[0].version_id)
    elif document := documents.get(connection, namespace, document_id):
        cause = document.error if document.status == "failed" else None
    else:
        raise NotFound(f"There is no document {document_id!r} in the namespace {namespace!r}.")
    if cause:
        raise JobFailed(f"{document_id!r} has no summary. Add it again to retry. Cause: {cause}")
    raise NotReady(f"The summary of {document_id!r} isn't made yet. Call `wait()` on the client.")


def overviews(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    question: str,
    where: Where,
    room: int,
    tokenizer: Tokenizer,
    cited: int,
) -> Block:
    """Empty unless the question is about whole documents. `cited` sources come before these."""
    subject = subject_of_summary(question)
    meant = _meant(connection, target, query, question, where, subject) if subject else []
    block = Block()
    if not meant:
        return block
    namespace = target.scope.namespace
    found = document_summaries.overviews(connection, namespace, meant, _SHORT_DOCUMENT_CHARS)
    for position, overview in enumerate(found):
        share = (room - block.tokens) // (len(found) - position)
        block += _piece(overview, share, cited + len(block.sources) + 1, tokenizer)
    summarised = sum(source.kind == "overview" for source in block.sources)
    return block + Block(compression=counted(summarised, "documents summarised"))


def _meant(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    question: str,
    where: Where,
    subject: Subject,
) -> list[str]:
    """By name, or as the only ones that there are, or else by what they say."""
    namespace = target.scope.namespace
    by_name = _by_name(connection, namespace, where, subject)
    if 0 < len(by_name) <= _A_FEW:
        return by_name
    if not subject.topic:
        admitted = document_summaries.named(connection, namespace, where, [], _A_FEW + 1)
        if len(admitted) <= (1 if subject.name else _A_FEW):
            return list(admitted)
        if not subject.name and query.text == question:
            return []  # No earlier question tells which of the many is meant.
    relevant = relevant_passages(connection, target, query, where)
    best = relevant.ranking[:1] or ([] if subject.topic else relevant.best_regardless)
    return [
        passage.document_id
        for passage, _ in read_hits(connection, target, query, best)
        # A topic that a document opens with is its subject. Any other is only a part of it.
        if subject.is_a_document
        or not subject.name
        or (not passage.start_char and _share(subject.name, passage.text[:200]) == 1)
    ]


def _by_name(connection: Connection, namespace: str, where: Where, subject: Subject) -> list[str]:
    if not (terms := query_terms(subject.name)):
        return []
    # A stem may end otherwise than its word does: policy, polici.
    words = [term.removesuffix("i") or term for term in terms] + subject.name.lower().split()
    names = document_summaries.named(connection, namespace, where, words, _NAMES_COMPARED)
    if exact := [id for id in names if id.casefold() == subject.name.casefold()]:
        return exact
    for wanted in filter(None, (subject.name, subject.topic * subject.is_a_document)):
        shares = {id: _share(wanted, name) for id, name in names.items()}
        if (best := max(shares.values(), default=0)) >= _SHARE_OF_A_NAME:
            return [id for id in shares if shares[id] == best]
    return []


def _share(name: str, text: str) -> float:
    terms = query_terms(name)
    return len(set(terms) & set(passage_terms(text))) / max(1, len(terms))


def _piece(overview: Overview, room: int, citation: int, tokenizer: Tokenizer) -> Block:
    """A short document is its own best summary, and one without a summary shows its opening."""
    tag = markup.source_opening(citation)
    tag_tokens, name = count_repeated(tag, tokenizer), overview.title or overview.document_id

    def body(text: str, is_summary: bool) -> str:
        is_cut = not is_summary and len(text) < overview.length
        return markup.source_body(name + " (summary)" * is_summary, text, is_excerpt=is_cut)

    def tokens(text: str, is_summary: bool) -> int:
        return tag_tokens + tokenizer.count(body(text, is_summary))

    choices = [(size.text, True) for size in reversed(overview.sizes or []) if size.tokens < room]
    if overview.length <= _SHORT_DOCUMENT_CHARS:
        choices.insert(0, (overview.opening, False))
    text, is_summary = next(
        (choice for choice in choices if tokens(*choice) <= room), ("", bool(overview.sizes))
    )
    if not text:
        longer = overview.sizes[0].text if overview.sizes else overview.opening
        text = opening(longer, room, lambda start: tokens(start, is_summary))
        if tokenizer.count(text) < _SHORTEST_TOKENS:
            return Block()
    source = Source(
        "recall",
        "overview" if is_summary else "document",
        tokens(text, is_summary),
        citation=citation,
        shortened=is_summary or len(text) < overview.length,
        document_id=overview.document_id,
        title=overview.title,
        metadata=overview.metadata,
        start_char=0,
        end_char=overview.length if is_summary else len(text),
    )
    return Block(tag + body(text, is_summary), source.tokens, [source])

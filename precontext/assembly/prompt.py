"""`assemble`: reads the pieces of a prompt on one snapshot, and puts them in order."""

from collections.abc import Iterator
from itertools import chain

from precontext.assembly import recall
from precontext.assembly.allocation import allocate
from precontext.assembly.dialogue import Dialogue, read_dialogue
from precontext.assembly.exchanges import Exchange, Turn
from precontext.assembly.window import fit_window
from precontext.retrieval.hybrid import Query, rank
from precontext.schemas.budget import INPUT_PERCENT_OF_WINDOW, SLOTS, Budget, SlotName
from precontext.schemas.messages import ChatMessage
from precontext.schemas.models import profile_of
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.results import Context, Lag, Slot, Source
from precontext.settings import Settings
from precontext.storage import jobs, messages, passages, scopes
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope
from precontext.text.request_tokens import count_message, count_repeated, count_tools
from precontext.text.tokens import Tokenizer, tokenizer_named
from precontext.text.turns import prefixed

_RECALL_OPENING, _RECALL_CLOSING = "<recall>\n", "</recall>\n\n"
_FIRST_FETCH = 8
_LAG_COUNTED_UP_TO = 1_000


def assemble(
    connection: Connection,
    namespace: str,
    request: AssembleRequest,
    given_budget: Budget | int | None,
    settings: Settings,
) -> Context:
    profile = profile_of(request.model)
    tokenizer = tokenizer_named(profile.tokenizer)
    budget = _as_budget(given_budget, profile.window_tokens)
    dialogue = read_dialogue(connection, namespace, request, tokenizer)
    documents = scopes.searchable(connection, namespace, [scopes.DOCUMENTS]).get(scopes.DOCUMENTS)

    system = [{"role": "system", "content": request.system}] if request.system else []
    used: dict[SlotName, int] = dict.fromkeys(SLOTS, 0)
    used["task"] = profile.request_tokens + dialogue.task.tokens
    used["system"] = count_tools(request.tools, profile)
    if request.system:
        used["system"] += count_message({"role": "system"}, tokenizer)
        used["system"] += count_repeated(request.system, tokenizer)
    is_usable: dict[SlotName, object] = {
        "recall": documents or request.context,
        "history": dialogue.exchanges,
        "tool": any(exchange.results for exchange in dialogue.exchanges),
    }
    allowed = allocate(
        *(budget, used["task"], used["system"], [slot for slot in is_usable if is_usable[slot]]),
        share_unused=not isinstance(given_budget, Budget | None),
    )

    window = fit_window(dialogue.exchanges, allowed["history"], allowed["tool"], tokenizer)
    sources = list(_window_sources(window, request.conversation))
    used["history"] = sum(exchange.lead.tokens for exchange in window)
    used["tool"] = sum(result.tokens for exchange in window for result in exchange.results)

    # Recall differs with every question anyway, so it may take what the others have left.
    allowed["recall"] = min(
        max(allowed["recall"], budget.recall), budget.total - sum(used.values())
    )
    task = dialogue.task.message
    if is_usable["recall"] and allowed["recall"]:
        query = Query(dialogue.question, settings)
        candidates = chain(
            recall.own_candidates(request.context or [], tokenizer),
            _from_documents(connection, documents, query, request, tokenizer),
        )
        frame = _recall_frame_tokens(dialogue.task, tokenizer)
        if pieces := recall.pack(candidates, allowed["recall"] - frame, query, tokenizer):
            block = _RECALL_OPENING + "".join(text for text, _ in pieces) + _RECALL_CLOSING
            task = task | {"content": prefixed(task["content"], block)}
            sources += [source for _, source in pieces]
            used["recall"] = frame + sum(source.tokens for _, source in pieces)

    compression = _compression(sources, len(dialogue.exchanges) - len(window))
    return Context(
        messages=[*system, *_in_order(window, dialogue, task)],
        tools=request.tools or [],
        tokens=sum(used.values()),
        budget=budget.total,
        model=request.model,
        slots={slot: Slot(allowed[slot], used[slot], compression[slot]) for slot in SLOTS},
        sources=sources,
        lag=_lag(connection, namespace, dialogue),
    )


def _as_budget(given: Budget | int | None, window_tokens: int | None) -> Budget:
    if isinstance(given, Budget):
        return given
    if given is not None:
        return Budget.scaled_to(given)
    if window_tokens and (total := window_tokens * INPUT_PERCENT_OF_WINDOW // 100) < Budget().total:
        return Budget.scaled_to(total)
    return Budget()


def _from_documents(
    connection: Connection,
    documents: SearchableScope | None,
    query: Query,
    request: AssembleRequest,
    tokenizer: Tokenizer,
) -> Iterator[recall.Candidate]:
    if documents is None or not query.text.strip():
        return
    among = passages.numbers_where(connection, documents.scope, request.where)
    ranking = rank(connection, documents, query, among=among)
    # Most budgets are full after a few passages, so the others' text is read only on demand.
    for part in filter(None, (ranking[:_FIRST_FETCH], ranking[_FIRST_FETCH:])):
        for passage, score in passages.of_documents(connection, documents.scope.id, part):
            yield recall.document_candidate(passage, score, tokenizer)


def _recall_frame_tokens(task: Turn, tokenizer: Tokenizer) -> int:
    # The closing tag is counted with the question, whose first characters may join its last token.
    closed = task.rewritten(tokenizer, content=prefixed(task.message["content"], _RECALL_CLOSING))
    return count_repeated(_RECALL_OPENING, tokenizer) + closed.tokens - task.tokens


def _in_order(window: list[Exchange], dialogue: Dialogue, task: ChatMessage) -> list[ChatMessage]:
    before: list[ChatMessage] = []
    after: list[ChatMessage] = []
    for exchange in window:
        stored = exchange.lead.stored
        side = after if stored and stored.key in dialogue.keys_after_task else before
        side += [turn.message for turn in exchange.turns]
    return [*before, task, *after]


def _window_sources(window: list[Exchange], conversation: str | None) -> Iterator[Source]:
    for turn in (turn for exchange in window for turn in exchange.turns):
        if turn.stored:
            yield Source(
                *("tool" if turn.message["role"] == "tool" else "history", "message", turn.tokens),
                shortened=turn.shortened,
                conversation=conversation,
                message_id=turn.stored.id,
                created_at=turn.stored.created_at,
            )


def _compression(sources: list[Source], turns_left_out: int) -> dict[SlotName, tuple[str, ...]]:
    applied: dict[SlotName, tuple[str, ...]] = {}
    for slot in SLOTS:
        shortened = sum(source.shortened for source in sources if source.slot == slot)
        applied[slot] = (f"{shortened} shortened",) if shortened else ()
    if turns_left_out:
        applied["history"] += (f"{turns_left_out} turns left out",)
    return applied


def _lag(connection: Connection, namespace: str, dialogue: Dialogue) -> Lag:
    conversation = dialogue.conversation
    return Lag(
        documents=jobs.count_unindexed_documents(connection, namespace, _LAG_COUNTED_UP_TO),
        messages=messages.count_unindexed(connection, conversation.key) if conversation else 0,
    )

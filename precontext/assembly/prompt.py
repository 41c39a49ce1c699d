"""`assemble`: reads the pieces of a prompt on one snapshot, and puts them in order.

The order follows how often a part changes, since providers cache by prefix: system, standing
memory, summary and pins, recent turns, and last what the question recalls, with the question.
"""

import time
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

from precontext.assembly import memory, read_source
from precontext.assembly.allocation import allocate, as_budget
from precontext.assembly.blocks import Block
from precontext.assembly.breakpoints import breakpoints, cache_key
from precontext.assembly.dialogue import read_dialogue
from precontext.assembly.digest import Past
from precontext.assembly.history import History, fit_history, shown_keys
from precontext.assembly.lag import measure_lag
from precontext.assembly.recall import recall
from precontext.assembly.recounting import recounted_within
from precontext.assembly.window import WindowFitter
from precontext.retrieval.hybrid import Query
from precontext.retrieval.older_messages import Reach
from precontext.schemas.budget import SLOTS, Budget, SlotName
from precontext.schemas.caching import CachePrefix
from precontext.schemas.messages import ChatMessage
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.results import Context, Slot
from precontext.schemas.usage import Margin
from precontext.settings import Settings
from precontext.storage import scopes, standing_notes, usage
from precontext.storage.database import Connection
from precontext.storage.standing_notes import StandingNote
from precontext.text.request_tokens import count_message, count_repeated, count_tools
from precontext.text.tokens import tokenizer_for
from precontext.text.turns import prefixed


def assemble(
    connection: Connection,
    namespace: str,
    request: AssembleRequest,
    budget: Budget | int | None,
    settings: Settings,
) -> Context:
    assembly = _Assembly(connection, namespace, request, budget, settings)
    limit = int(assembly.budget.total / assembly.margin.factor)
    if assembly.tokenizer.adds_up:
        return assembly.context(limit)
    return recounted_within(limit, assembly.context)


class _Assembly:
    def __init__(
        self,
        connection: Connection,
        namespace: str,
        request: AssembleRequest,
        budget: Budget | int | None,
        settings: Settings,
    ) -> None:
        self.connection, self.namespace, self.request = connection, namespace, request
        self.settings = settings
        self.started = time.perf_counter()
        self.tokenizer = tokenizer_for(request.model)
        self.profile = self.tokenizer.profile
        self.is_estimate = self.profile.estimate is not None
        self.margin = (
            usage.margin(connection, namespace, request.model) if self.is_estimate else Margin()
        )
        self.budget = as_budget(budget, self.profile.window_tokens)
        self.shares_unused = not isinstance(budget, Budget | None)
        self.framing = count_message({"role": "user"}, self.tokenizer)

        self.dialogue = read_dialogue(
            connection, namespace, request, self.budget, settings.window, self.tokenizer
        )
        self.conversation = conversation = self.dialogue.conversation
        self.user = conversation.user if conversation else request.user
        owner = scopes.owner_of_messages(request.conversation, self.user)
        found = scopes.searchable(connection, namespace, [scopes.DOCUMENTS, owner])
        self.documents = found.get(scopes.DOCUMENTS)
        reaches_messages = conversation or (self.user and request.other_conversations)
        self.messages = found.get(owner) if reaches_messages else None
        self.query = Query.analysed(
            self.dialogue.question, self.dialogue.earlier_questions(), settings, request.refresh
        )
        has_older = self.messages and self.messages.scope.passage_count > len(self.dialogue.window)
        target = self.documents or (self.messages if has_older else None)
        if self.query and target and self.budget.recall:
            self.query.embed_soon(target.embedder)
        self.past = (
            Past.read(connection, conversation) if conversation and self.budget.history else None
        )
        self.lag = measure_lag(
            self.connection, self.namespace, self.dialogue, self.past, self.settings.window
        )
        self.standing = self._standing_notes()
        self.tools = [
            *(request.tools or []),
            *([deepcopy(read_source.DEFINITION)] if request.read_source else []),
        ]

    def context(self, limit: int) -> Context:
        """Only what is never cut may pass `limit`, and nothing the budget."""
        self.used: dict[SlotName, int] = dict.fromkeys(SLOTS, 0)
        used, tokenizer = self.used, self.tokenizer
        allowed = self._allocate(limit)
        standing = memory.standing_memory(
            self.standing, allowed["memory"] - self.framing, tokenizer
        )
        used["memory"] = standing.tokens + self.framing * bool(standing)
        history = fit_history(
            self.dialogue,
            self.past,
            standing.text,
            allowed["history"],
            0 if standing else self.framing,
            WindowFitter(allowed["tool"], tokenizer, self.request.read_source),
        )
        used["history"], used["tool"] = history.tokens_in("history"), history.tokens_in("tool")
        head_tokens = used["memory"] + history.digest.tokens

        shown = shown_keys(history.window, self.dialogue)
        seam_tokens = self._seam_tokens()
        spare = max(seam_tokens, 0)
        matches = self._matching_memory(standing, shown, allowed["memory"] - used["memory"] - spare)
        used["memory"] += matches.tokens
        # Recall differs with every question anyway, so it may take what the others have left.
        left = self.total - sum(used.values())
        allowed["recall"] = min(max(allowed["recall"], self.budget.recall), left)
        recalled = self._recall(shown, allowed["recall"] - spare)
        used["recall"] = recalled.tokens
        task = self.dialogue.task.message
        if tail := matches + recalled:
            task = task | {"content": prefixed(task["content"], tail.text + "\n")}
            used["recall" if recalled else "memory"] += seam_tokens

        compression = {
            "recall": recalled.compression,
            "history": history.compression("history"),
            "tool": history.compression("tool"),
        }
        messages = self._in_order(standing + history.digest, history, task)
        whole = sum(turn.tokens for each in self.dialogue.exchanges for turn in each.turns)
        left_out = max(0, whole - sum(turn.tokens for turn in history.turns))
        return Context(
            messages=messages,
            tools=self.tools,
            tokens=sum(used.values()),
            budget=self.budget.total,
            model=self.request.model,
            slots={
                slot: Slot(allowed[slot], used[slot], compression.get(slot, ())) for slot in SLOTS
            },
            sources=[
                *standing.sources,
                *history.sources(self.request.conversation),
                *matches.sources,
                *recalled.sources,
            ],
            lag=self.lag,
            prefix=self._prefix(messages, task, history, head_tokens),
            is_estimate=self.is_estimate,
            margin=self.margin,
            uncompressed_tokens=sum(used.values()) + left_out,
            assembly_seconds=time.perf_counter() - self.started,
        )

    def _prefix(
        self, messages: list[ChatMessage], task: ChatMessage, history: History, head_tokens: int
    ) -> CachePrefix:
        position = next(index for index, each in enumerate(messages) if each is task)
        turns = history.turns[: position - bool(self.request.system) - bool(head_tokens)]
        return CachePrefix(
            position,
            self.used["system"] + head_tokens + sum(turn.tokens for turn in turns),
            self.profile.cache_min_tokens,
            breakpoints(messages, position, bool(self.tools), bool(head_tokens)),
            cache_key(self.namespace, self.request.conversation, self.user),
        )

    def _standing_notes(self) -> list[StandingNote]:
        if not (self.user and self.budget.memory):
            return []
        # What the window shows is left for the next checkpoint, so the prefix moves only then.
        conversation = self.conversation
        window = (
            (conversation.key, conversation.checkpoint)
            if conversation and self.budget.history
            else None
        )
        return standing_notes.weightiest_memories(
            self.connection, self.namespace, self.user, memory.STANDING_NOTES, window
        )

    def _allocate(self, limit: int) -> dict[SlotName, int]:
        request, exchanges = self.request, self.dialogue.exchanges
        self.used["task"] = self.profile.framing.request + self.dialogue.task.tokens
        self.used["system"] = count_tools(self.tools, self.tokenizer, bool(request.system))
        if request.system:
            self.used["system"] += self.framing + count_repeated(request.system, self.tokenizer)
        is_usable: dict[SlotName, object] = {
            "memory": self.standing,
            "recall": self.documents or self.messages or request.context,
            "history": self.conversation or exchanges,
            "tool": any(exchange.results for exchange in exchanges),
        }
        usable = [slot for slot in is_usable if is_usable[slot]]
        never_cut = self.used["task"] + self.used["system"]
        self.total = max(limit, min(never_cut, self.budget.total))
        return allocate(
            replace(self.budget, total=self.total),
            self.used["task"],
            self.used["system"],
            usable,
            share_unused=self.shares_unused,
        )

    def _matching_memory(self, standing: Block, shown: set[int], room: int) -> Block:
        has_more = (
            len(standing.sources) < len(self.standing)
            or len(self.standing) == memory.STANDING_NOTES
        )
        if not (has_more and self.user and self.query):
            return Block()
        generation = self.messages or scopes.generation(self.connection, self.namespace)
        if generation is None:
            return Block()
        return memory.matching_memory(
            self.connection,
            self.namespace,
            self.user,
            self.query,
            generation.embedder,
            standing,
            shown,
            room,
            self.tokenizer,
        )

    def _recall(self, shown: set[int], room: int) -> Block:
        request, reach = self.request, None
        if self.messages:
            window = self.dialogue.window
            latest = window[-1].created_at if window else datetime.now(UTC)
            user = self.user if request.other_conversations else None
            reach = Reach(
                self.messages, self.conversation, user, shown, latest, request.system or ""
            )
        return recall(
            self.connection,
            self.query,
            self.dialogue.question,
            request.context or [],
            self.documents,
            request.where,
            reach,
            room,
            self.tokenizer,
        )

    def _seam_tokens(self) -> int:
        """What the blank line costs. The question's start may join a closing tag's last token."""
        task = self.dialogue.task
        joined = task.rewritten(self.tokenizer, content=prefixed(task.message["content"], ">\n\n"))
        return joined.tokens - task.tokens - count_repeated(">\n", self.tokenizer)

    def _in_order(self, prefix: Block, history: History, task: ChatMessage) -> list[ChatMessage]:
        before: list[ChatMessage] = []
        after: list[ChatMessage] = []
        if self.request.system:
            before.append({"role": "system", "content": self.request.system})
        if prefix:
            before.append({"role": "user", "content": prefix.text})
        for exchange in history.window:
            stored = exchange.lead.stored
            side = after if stored and stored.key in self.dialogue.keys_after_task else before
            side += [turn.message for turn in exchange.turns]
        return [*before, task, *after]

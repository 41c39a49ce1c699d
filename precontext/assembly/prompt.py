"""`assemble`: lays the pieces of a prompt out within its budget.

The order follows how often a part changes, since providers cache by prefix: system, standing
memory, profiles, summary and pins, recent turns, and last what the question brings, with it.
"""

import time
from dataclasses import replace

from precontext.assembly import memory
from precontext.assembly.allocation import allocate, as_budget
from precontext.assembly.blocks import Block
from precontext.assembly.breakpoints import breakpoints, cache_key
from precontext.assembly.datasets import ANSWER_NOW, MAX_TOOL_ROUNDS
from precontext.assembly.history import History, fit_history, shown_keys
from precontext.assembly.materials import Materials
from precontext.assembly.recounting import recounted_within
from precontext.assembly.window import WindowFitter
from precontext.retrieval.hybrid import Query
from precontext.schemas.budget import SLOTS, Budget, SlotName
from precontext.schemas.caching import CachePrefix
from precontext.schemas.messages import ChatMessage
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.results import Context, Points, Slot, Source
from precontext.schemas.usage import Margin
from precontext.settings import Settings
from precontext.storage import usage
from precontext.storage.database import Connection
from precontext.text.request_tokens import count_message, count_repeated, count_tools
from precontext.text.tokens import Tokenizer, tokenizer_for
from precontext.text.turns import prefixed


def assemble(
    connection: Connection,
    namespace: str,
    request: AssembleRequest,
    given_budget: Budget | int | None,
    settings: Settings,
    query: Query | None = None,
) -> Context:
    """`query` is the request's own, if the caller has already started on it."""
    started = time.perf_counter()
    tokenizer = tokenizer_for(request.model)
    budget = as_budget(given_budget, tokenizer.profile.window_tokens)
    materials = Materials(connection, namespace, request, budget, tokenizer, settings, query)
    is_estimate = tokenizer.profile.estimate is not None
    margin = usage.margin(connection, namespace, request.model) if is_estimate else Margin()
    shares_unused = not isinstance(given_budget, Budget | None)

    def within(limit: int) -> Context:
        layout = _Layout(materials, request, budget, limit, shares_unused, tokenizer)
        return Context(
            messages=layout.messages,
            tools=layout.tools,
            tokens=sum(layout.used.values()),
            budget=budget.total,
            model=request.model,
            slots=layout.slots(),
            sources=layout.sources(),
            lag=materials.lag,
            points=layout.points,
            prefix=layout.cache_prefix(cache_key(namespace, request.conversation, materials.user)),
            is_estimate=is_estimate,
            margin=margin,
            uncompressed_tokens=sum(layout.used.values()) + layout.tokens_left_out(),
            assembly_seconds=time.perf_counter() - started,
        )

    limit = int(budget.total / margin.factor)
    return within(limit) if tokenizer.adds_up else recounted_within(limit, within)


class _Layout:
    """Only what is never cut may pass `limit`, and nothing the budget."""

    def __init__(
        self,
        materials: Materials,
        request: AssembleRequest,
        budget: Budget,
        limit: int,
        shares_unused: bool,
        tokenizer: Tokenizer,
    ) -> None:
        self._materials, self._request, self._tokenizer = materials, request, tokenizer
        self._dialogue = materials.dialogue
        self._framing = count_message({"role": "user"}, tokenizer)
        self._blocks: dict[SlotName, Block] = dict.fromkeys(SLOTS, Block())
        self.used: dict[SlotName, int] = dict.fromkeys(SLOTS, 0)
        self.tools = [*(request.tools or []), *materials.own_tools]
        self._closing = self._closing_request()
        self._count_what_is_never_cut()
        total = max(limit, min(self.used["task"] + self.used["system"], budget.total))
        self._budget = replace(budget, total=total)
        self._loop_tokens = self._least_for_the_loop()
        self._allowed = self._allocate(shares_unused)
        self._head, self._history = self._fill_head()
        tail, self.points = self._fill_tail()
        self._task = self._dialogue.task.message
        if tail:
            self._task = self._task | {"content": prefixed(self._task["content"], tail.text + "\n")}
        self._before, after = self._around_the_task()
        self.messages = [*self._before, self._task, *after, *self._closing]

    def slots(self) -> dict[SlotName, Slot]:
        of_turns: dict[SlotName, tuple[str, ...]] = {
            slot: self._history.compression(slot) for slot in SLOTS if slot in ("history", "tool")
        }
        return {
            slot: Slot(
                self._allowed[slot],
                self.used[slot],
                self._blocks[slot].compression + of_turns.get(slot, ()),
            )
            for slot in SLOTS
        }

    def sources(self) -> list[Source]:
        turns = self._history.sources(self._request.conversation)
        return [
            *self._blocks["memory"].sources,
            *turns,
            *self._blocks["tool"].sources,
            *self._blocks["recall"].sources,
        ]

    def cache_prefix(self, key: str) -> CachePrefix:
        position, has_head = len(self._before), bool(self._head)
        turns = self._history.turns[: position - bool(self._request.system) - has_head]
        return CachePrefix(
            position,
            self.used["system"] + self._head.tokens + sum(turn.tokens for turn in turns),
            self._tokenizer.profile.cache_min_tokens,
            breakpoints(self.messages, position, bool(self.tools), has_head),
            key,
        )

    def tokens_left_out(self) -> int:
        whole = sum(turn.tokens for each in self._dialogue.exchanges for turn in each.turns)
        return max(0, whole - sum(turn.tokens for turn in self._history.turns))

    def _closing_request(self) -> list[ChatMessage]:
        """A model that keeps calling our tools is asked for its answer."""
        exchanges = self._dialogue.exchanges
        is_endless = (
            sum(each.is_in_loop for each in exchanges) >= MAX_TOOL_ROUNDS
            and exchanges[-1].is_in_loop
        )
        return (
            [{"role": "user", "content": ANSWER_NOW}]
            if is_endless and self._materials.own_tools
            else []
        )

    def _count_what_is_never_cut(self) -> None:
        tokenizer, system = self._tokenizer, self._request.system
        self.used["task"] = tokenizer.profile.framing.request + self._dialogue.task.tokens
        self.used["task"] += sum(count_message(message, tokenizer) for message in self._closing)
        self.used["system"] = count_tools(self.tools, tokenizer, bool(system))
        if system:
            self.used["system"] += self._framing + count_repeated(system, tokenizer)

    def _least_for_the_loop(self) -> int:
        """Without its latest calls and their results, a model would make them again."""
        exchanges = self._dialogue.exchanges
        latest = next((each for each in reversed(exchanges) if each.is_in_loop), None)
        if latest is None:
            return 0
        least = WindowFitter(0, self._tokenizer, self._request.read_source).least_tokens(latest)
        return min(least, max(0, self._budget.total - self.used["task"] - self.used["system"]))

    def _allocate(self, shares_unused: bool) -> dict[SlotName, int]:
        task, system, usable = self.used["task"], self.used["system"], self._usable()
        allowed = allocate(self._budget, task, system, usable, share_unused=shares_unused)
        if allowed["tool"] < self._loop_tokens:
            rest = replace(self._budget, total=self._budget.total - self._loop_tokens)
            allowed = allocate(rest, task, system, usable, share_unused=shares_unused)
            allowed["tool"] += self._loop_tokens
        return allowed

    def _usable(self) -> list[SlotName]:
        materials, exchanges = self._materials, self._dialogue.exchanges
        is_usable: dict[SlotName, object] = {
            "memory": materials.standing,
            "recall": materials.can_recall,
            "history": self._dialogue.conversation or exchanges,
            "tool": materials.data.datasets or any(each.results for each in exchanges),
        }
        return [slot for slot in is_usable if is_usable[slot]]

    def _room(self, slot: SlotName) -> int:
        return self._allowed[slot] - self.used[slot]

    def _take(self, slot: SlotName, block: Block, extra_tokens: int) -> Block:
        """`extra_tokens` is what the first block of the head or the tail costs beyond itself."""
        block += Block(tokens=extra_tokens * bool(block))
        self._blocks[slot] += block
        self.used[slot] += block.tokens
        return block

    def _fill_head(self) -> tuple[Block, History]:
        """Nothing here depends on the question."""
        materials, tokenizer, framing = self._materials, self._tokenizer, self._framing
        standing = memory.standing_memory(
            materials.standing, self._room("memory") - framing, tokenizer
        )
        head = self._take("memory", standing, framing)
        framing *= not head
        head += self._take("tool", self._profiles(self._room("tool") - framing), framing)
        framing *= not head
        # The chart's room is set aside first, so that it stays the same through a tool loop.
        self._chart_room = materials.data.chart_room(self._room("tool") - self._loop_tokens)
        fitter = WindowFitter(
            self._room("tool") - self._chart_room, tokenizer, self._request.read_source
        )
        history = fit_history(
            self._dialogue, materials.past, standing.text, self._room("history"), framing, fitter
        )
        self.used["history"] += history.tokens_in("history")
        self.used["tool"] += history.tokens_in("tool")
        return head + history.digest, history

    def _profiles(self, room: int) -> Block:
        """They leave half for a chart and results, unless none of them fits into the other."""
        data, room = self._materials.data, room - self._loop_tokens
        if data.has_charts or any(each.results for each in self._dialogue.exchanges):
            return data.profiles(room // 2, self._tokenizer) or data.profiles(room, self._tokenizer)
        return data.profiles(room, self._tokenizer)

    def _fill_tail(self) -> tuple[Block, dict[str, Points]]:
        materials, history = self._materials, self._history
        shown = shown_keys(history.window, self._dialogue) | history.pinned_keys
        seam = self._seam_tokens()
        # Before memory, which would wait for the query's vector with nothing else to read.
        older = materials.older_messages(shown) if self._budget.recall else []
        matches = materials.matching_memory(
            self._blocks["memory"], shown, self._room("memory") - max(seam, 0)
        )
        tail = self._take("memory", matches, seam)
        seam *= not tail
        chart, points = materials.data.tail(self._chart_room - max(seam, 0), self._tokenizer)
        tail += self._take("tool", chart, seam)
        seam *= not tail
        # Recall differs with every question anyway, so it may take what the others have left.
        left = self._budget.total - sum(self.used.values())
        self._allowed["recall"] = min(max(self._allowed["recall"], self._budget.recall), left)
        recalled = materials.recalled(older, self._room("recall") - max(seam, 0))
        return tail + self._take("recall", recalled, seam), points

    def _seam_tokens(self) -> int:
        """What the blank line costs. The question's start may join a closing tag's last token."""
        task, tokenizer = self._dialogue.task, self._tokenizer
        joined = task.rewritten(tokenizer, content=prefixed(task.message["content"], ">\n\n"))
        return joined.tokens - task.tokens - count_repeated(">\n", tokenizer)

    def _around_the_task(self) -> tuple[list[ChatMessage], list[ChatMessage]]:
        before: list[ChatMessage] = []
        after: list[ChatMessage] = []
        if self._request.system:
            before.append({"role": "system", "content": self._request.system})
        if self._head:
            before.append({"role": "user", "content": self._head.text})
        for exchange in self._history.window:
            stored = exchange.lead.stored
            side = after if stored and stored.key in self._dialogue.keys_after_task else before
            side += [turn.message for turn in exchange.turns]
        return before, after

"""One namespace's backend: it writes through the library and the bus, and checks what it reads."""

import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from uuid import uuid4

import redis

from benchmarks.faults.model import Model, Write, markers_in
from precontext import OutcomeUnknown, Precontext, Unavailable, count_tokens
from precontext.settings import Settings
from precontext.workers.streams import stream_of

_PATIENCE_SECONDS = 180
_READ_SHARE, _BUS_SHARE, _TWICE_SHARE = 0.25, 0.35, 0.15
_QUESTIONS = ["Which parcel left the depot?", "What am I allergic to?", "哪个订单已经发货？"]


def patiently(call: Callable):
    """Repeat a call that had no effect, as a backend would."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return call()
        except (Unavailable, redis.ConnectionError) as error:
            if isinstance(error, OutcomeUnknown) or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Publisher:
    """Keeps events until they are stored, and sends them again if Redis may have lost any."""

    def __init__(self, settings: Settings, namespace: str) -> None:
        # One connection and no retry, so that a restart can't pass unnoticed.
        self._redis = redis.Redis.from_url(
            settings.find_redis(), single_connection_client=True, retry=None
        )
        self._stream = stream_of(namespace)
        self._outbox: list[str] = []
        self._is_in_step = False

    def publish(self, write: Write, times: int = 1) -> None:
        event = {"specversion": "1.0", "id": uuid4().hex, "source": "faults"}
        event |= {"type": f"precontext.{write.method}", "data": write.arguments}
        for _ in range(times):
            self._outbox.append(json.dumps(event))
            self._exchange(self._outbox[-1:])

    def is_stored(self) -> bool:
        self._exchange([])
        return not self._outbox

    def _exchange(self, new: list[str]) -> None:
        was_in_step, self._is_in_step = self._is_in_step, False
        # Without Redis the outbox keeps them.
        with suppress(redis.ConnectionError, redis.TimeoutError, redis.ResponseError):
            for position, event in enumerate(new if was_in_step else self._outbox):
                may_create = not was_in_step and position == 0
                if not self._redis.xadd(self._stream, {"event": event}, nomkstream=not may_create):
                    return  # A flush took the stream.
            # This too fails if there is no stream.
            if not self._redis.xinfo_stream(self._stream)["length"]:
                self._outbox.clear()
            self._is_in_step = True


class Tenant:
    """Nothing orders a library write against a bus event, so each way has its own data."""

    def __init__(self, settings: Settings, namespace: str, seed: int) -> None:
        self.pc = Precontext(namespace, home=settings.home)
        self.models = [Model(f"{namespace}{way}", seed) for way in ("lib", "bus")]
        self.publisher = Publisher(settings, namespace)
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        self._random = random.Random(f"{namespace} {seed}")
        self.turn = threading.Lock()
        """Held through an operation, while the model is ahead of the database."""

    def operate(self, count: int, per_second: float) -> None:
        started = time.monotonic()
        for done in range(count):
            time.sleep(max(0, started + done / per_second - time.monotonic()))
            with self.turn:
                self._operate()

    def _operate(self) -> None:
        direct, published = self.models
        if self._random.random() < _READ_SHARE:
            patiently(partial(self.read, self._random.getrandbits(32)))
            self.counts["reads"] += 1
        elif self._random.random() < _BUS_SHARE:
            times = 1 + (self._random.random() < _TWICE_SHARE)
            self.publisher.publish(published.next_write(), times)
            self.counts["bus events"] += 1
        else:
            self._write(direct.next_write())
            self.counts["library writes"] += 1

    def settle(self, timeout_seconds: float) -> None:
        deadline = time.monotonic() + timeout_seconds
        while not self.publisher.is_stored() and time.monotonic() < deadline:
            time.sleep(0.05)
        patiently(lambda: self.pc.wait(timeout_seconds))

    def read(self, seed: int) -> None:
        """Asks for what was deleted, among other things."""
        chance, direct = random.Random(seed), self.models[0]
        hidden = direct.hidden
        question = f"{chance.choice(_QUESTIONS)} {chance.choice(sorted(hidden) or [''])}"
        conversation = chance.choice([*direct.conversations, None])
        if chance.random() < 0.3:
            hits = self.pc.search(question, conversation=conversation)
            self.check_shown(" ".join(hit.text for hit in hits), hidden)
            return
        budget = chance.choice([300, 800, 4_000])
        context = self.pc.assemble(question, conversation=conversation, budget=budget)
        if (tokens := count_tokens(context.messages, context.tools or None)) > budget:
            self.problems.append(f"A prompt has {tokens} tokens, over its budget of {budget}.")
        shown = json.dumps(context.messages, ensure_ascii=False)
        self.check_shown("".join(shown.rsplit(question, 1)), hidden)

    def check_shown(self, text: str, hidden: set[str]) -> None:
        for marker in markers_in(text):
            if marker in hidden:
                self.problems.append(f"{marker} was shown after its delete.")
            if not any(model.owns(marker) for model in self.models):
                self.problems.append(f"{marker} was shown in {self.pc.namespace}.")

    def _write(self, write: Write) -> None:
        method = getattr(self.pc, write.method)
        try:
            patiently(lambda: method(**write.arguments))
        except OutcomeUnknown:
            self.counts["writes whose outcome stayed unknown"] += 1
            self._write(write.abandon() if write.abandon else write)

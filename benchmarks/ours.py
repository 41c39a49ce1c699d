"""precontext's side of the speed benchmark."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

from benchmarks.data import timed_ms
from benchmarks.systems import INSTRUCTIONS, RECALL_TOKENS, Collection, System
from precontext import Budget, Precontext
from precontext.inference.loading import load_embedder
from precontext.schemas.errors import WaitTimeout
from precontext.settings import Settings

_BUDGET = Budget(recall=RECALL_TOKENS, history=0, memory=0)


class Ours(System):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.find_database())
        self._home = settings.home
        self._embedder = load_embedder(settings.embedder, settings)

    def open(self, collection: Collection) -> None:
        self.collection = collection
        self._conversation = "chat" if collection.is_conversation else None
        namespace = uuid4().hex if collection.is_conversation else collection.name
        self._pc = Precontext(namespace, home=self._home)
        if not collection.is_conversation:
            # A kept stack has them from its last run.
            kept = {document.id for document in self._pc.list_documents()}
            for id in kept.intersection(record["id"] for record in collection.timed):
                self._pc.delete_document(id)
            self._pc.add_documents(collection.loaded)
            self._pc.wait(timeout=None)

    def write(self, records: list[dict]) -> None:
        if self._conversation:
            jobs = [self._pc.add_messages(self._conversation, [each], user="u") for each in records]
            job = replace(jobs[0], ids=[id for each in jobs for id in each.ids])
        else:
            job = self._pc.add_documents(records)
        _promptly(job.wait)

    def settle(self) -> None:
        _promptly(self._pc.wait)

    def request(self, question: str) -> list[str]:
        context = self._pc.assemble(
            question, conversation=self._conversation, system=INSTRUCTIONS, budget=_BUDGET
        )
        return [message["content"] for message in context.messages]

    def ranked_ids(self, question: str) -> list[str]:
        return [] if self._conversation else ranked_ids(self._pc, question)

    def embed(self, question: str) -> object:
        return self._embedder.embed_query(question)

    def write_milliseconds(self, texts: list[str]) -> dict[str, list[float]]:
        """How long each call keeps its caller waiting."""
        pc = Precontext(uuid4().hex, home=self._home)
        messages = [[{"role": "user", "content": text[:200]}] for text in texts]
        times = {
            "add_messages": [timed_ms(pc.add_messages, "chat", each) for each in messages],
            "add_document": [timed_ms(pc.add_document, *each) for each in enumerate(texts)],
        }
        pc.wait()
        return times


def ranked_ids(pc: Precontext, question: str) -> list[str]:
    return [hit.document_id for hit in pc.search(question, limit=10)]


def _promptly(wait: Callable[[float], None]) -> None:
    """One long wait would look less and less often, and so notice the end late."""
    while True:
        with suppress(WaitTimeout):
            return wait(0.05)

"""A document's summariser when a language model is configured."""

from collections.abc import Callable, Sequence

from precontext.inference.language.loading import load_chat_model
from precontext.ingestion.document_summaries.extractive import SentencePicker
from precontext.ingestion.written import documents
from precontext.ingestion.written.checks import Verdict
from precontext.schemas.document_summaries import SIZES, Part, Partial
from precontext.storage import model_results
from precontext.storage.leases import Claim
from precontext.text.tokens import tokenizer_named
from precontext.workers.model_calls import ModelCalls
from precontext.workers.runtime import Runtime

# A part this short is no longer than its summary would be.
_SHORT_PART_TOKENS = 600


class DocumentWriter:
    """Where the model's text can't be kept, that one step picks sentences instead."""

    part_bytes = 12_000
    job_bytes = 0

    def __init__(self, runtime: Runtime, claim: Claim) -> None:
        self.name = f"written/{documents.RECIPE}/{runtime.settings.llm_model}"
        self.step_digest = ""
        self._runtime = runtime
        self._claim = claim
        self._calls = ModelCalls(runtime, claim)
        self._picker = SentencePicker()

    def summarise(self, part: Part) -> Partial:
        if part.is_code:  # A retelling of code shares too few words with it to be checked.
            return self._picker.summarise(part)
        if tokenizer_named().count(part.text) <= _SHORT_PART_TOKENS:
            return Partial.of_text(part.text)
        texts = self._ask(documents.condense, " > ".join(part.headings), [part.text])
        return Partial.of_text(texts[0]) if texts else self._picker.summarise(part)

    def merge(self, partials: Sequence[Partial]) -> Partial:
        texts = self._ask(documents.condense, "", [each.text for each in partials])
        return Partial.of_text(texts[0]) if texts else self._picker.merge(self._picked(partials))

    def write(self, title: str | None, partials: Sequence[Partial]) -> Sequence[str]:
        passages, texts = [each.text for each in partials], []
        if sum(map(tokenizer_named().count, passages)) > SIZES[0]:
            texts = self._ask(documents.finish, title or "", passages)
        return texts or self._picker.write(title, self._picked(partials))

    def _ask(
        self, step: Callable[..., tuple[list[str], Verdict]], heading: str, passages: list[str]
    ) -> list[str]:
        settings, claim = self._runtime.settings, self._claim
        model = load_chat_model(settings)
        digest = self.step_digest.encode()
        texts, record = self._calls.attempt(
            digest, lambda: step(model, heading, passages, settings.llm_reply_tokens), list[str]
        )
        self._runtime.database.write(
            lambda db: model_results.put_of_document(
                db, claim.author.namespace, claim.arguments["version"], record
            )
        )
        return texts

    def _picked(self, partials: Sequence[Partial]) -> list[Partial]:
        """The picker needs single sentences, and counts of their words."""
        return [
            each if each.word_counts else self._picker.summarise(Part(each.text))
            for each in partials
        ]

"""The facade's methods that concern a language model."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from precontext.facade.base import ClientBase
from precontext.inference.language.metering import metering
from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.schemas.language import CallUsage, ModelStatus, Structured, StructuredRequest
from precontext.schemas.validation import checking
from precontext.schemas.values import check_id
from precontext.storage import model_results

logger = logging.getLogger(__name__)


class ModelMethods(ClientBase):
    def structured(
        self,
        messages: str | Sequence[Mapping[str, Any]],
        schema: Mapping[str, Any] | type[BaseModel],
        *,
        repairs: int = 1,
        samples: int = 1,
        max_tokens: int | None = None,
    ) -> Structured:
        """Ask the configured model for an answer that fits a JSON Schema or a pydantic model.

        With several samples, the commonest valid answer wins. If none is valid even after its
        repairs, the result has only text. Raises ModelError if there is no reply at all.
        """
        # The SDK is slow to import, and most clients never need it.
        from precontext.inference.language.loading import load_chat_model
        from precontext.inference.language.structured import Shape, ask

        limit = self.settings.llm_reply_tokens if max_tokens is None else max_tokens
        with checking("request"):
            asked = StructuredRequest.model_validate(
                {"messages": messages, "repairs": repairs, "samples": samples, "max_tokens": limit}
            )
        shape, model = Shape(schema), load_chat_model(self.settings)
        with metering() as spent:
            try:
                return ask(
                    model,
                    asked.messages,
                    shape,
                    asked.max_tokens,
                    repairs=asked.repairs,
                    samples=asked.samples,
                )
            finally:
                self._record_spending(spent)

    def model_status(
        self, *, conversation: str | None = None, document: str | None = None
    ) -> ModelStatus:
        """How the model's summaries fared in the checks, and what has been spent on calls."""
        if conversation is not None and document is not None:
            raise InvalidInput("model_status takes a conversation or a document, not both.")
        conversation = None if conversation is None else check_id(conversation, "conversation id")
        document = None if document is None else check_id(document, "document id")
        return self._database.read(
            lambda db: model_results.status(db, self.namespace, conversation, document)
        )

    def _record_spending(self, spent: list[CallUsage]) -> None:
        """An answer that was paid for is not thrown away for want of a database."""
        try:
            self._database.write(lambda db: model_results.add_usage(db, self.namespace, spent))
        except Unavailable as error:
            logger.warning("The model's usage was not recorded: %s", error)

"""The arguments of writes, which the library and the bus share."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, model_validator

from precontext.schemas.digests import digest_of
from precontext.schemas.documents import NewDocument
from precontext.schemas.values import Id, Text, at_most, check_batch, up_to

MAX_MEMORY_CHARS = 2_000
MAX_BATCH_DOCUMENTS = 100_000


class _Write(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DocumentBatch(_Write):
    documents: Annotated[list[NewDocument], up_to(MAX_BATCH_DOCUMENTS)]

    @model_validator(mode="after")
    def _fits(self) -> Self:
        check_batch(each.size + len(each.metadata_json) for each in self.documents)
        return self


class ById(_Write):
    id: Id


class MessageReference(_Write):
    conversation: Id
    id: Id


class MemoryReference(_Write):
    user: Id
    id: Id


class NewMemory(_Write):
    user: Id
    text: Annotated[Text, at_most(MAX_MEMORY_CHARS)]
    id: Id | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.text.strip():
            raise ValueError("the text is empty")
        return self

    @property
    def memory_id(self) -> str:
        """Without an id of its own, a repeat of the same text is the same memory."""
        return self.id or digest_of(self.text, 8).hex()

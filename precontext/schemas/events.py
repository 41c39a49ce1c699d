"""The envelope of a bus event: a CloudEvent in JSON."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator

from precontext.schemas.digests import digest_of

TYPE_PREFIX = "precontext."
MAX_EVENT_BYTES = 150_000_000


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    specversion: Literal["1.0"]
    id: str = Field(min_length=1)
    source: str = Field(min_length=1)
    type: str
    time: AwareDatetime | None = None
    data: dict[str, Any]

    @field_validator("time")
    @classmethod
    def _real(cls, time: datetime | None) -> datetime | None:
        """Some languages write an unset time as the year 1."""
        return time if time and 1000 < time.year < 9999 else None

    @property
    def digest(self) -> bytes:
        """Events with the same source and id are the same event."""
        return digest_of(json.dumps([self.source, self.id]))

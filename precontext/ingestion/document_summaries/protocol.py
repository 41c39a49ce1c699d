"""What summarises documents."""

from collections.abc import Sequence
from typing import Protocol

from precontext.schemas.document_summaries import Part, Partial

PARTIAL_TOKENS = 1_200
"""A longer partial summary is cut to this, so a reduce step ends even if nothing shrinks."""
MOST_PARTIALS = 12
"""What one call of `merge` or `write` is given at most."""


class DocumentSummariser(Protocol):
    """Results are stored by a hash of `name` and their input, so they depend on nothing else.

    An exception fails the job, and its retry makes only the calls that have no stored result.
    """

    @property
    def name(self) -> str:
        """With a version that changes whenever the results would."""

    @property
    def part_bytes(self) -> int:
        """The most UTF-8 bytes in a part. Parts average about half of it."""

    @property
    def job_bytes(self) -> int:
        """How much text one job takes on. With 0, every call has a job of its own."""

    def summarise(self, part: Part) -> Partial:
        """The map step."""

    def merge(self, partials: Sequence[Partial]) -> Partial:
        """The reduce step: one summary of consecutive ones."""

    def write(self, title: str | None, partials: Sequence[Partial]) -> Sequence[str]:
        """The last reduce step: the document's summary, in some or all of SIZES.

        The texts may come in any order. One that passes the largest size is cut to it, and if
        none is as short as one line, the start of the shortest serves as that.
        """

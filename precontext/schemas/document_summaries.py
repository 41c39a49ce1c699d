"""What a document's summary is made of, on its way up from the parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

SIZES = (40, 70, 100, 150, 200, 300, 500, 800)
"""In tokens. The first is one line."""


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a document's text, with the headings above its start."""

    text: str
    headings: tuple[str, ...] = ()
    is_code: bool = False
    defines: tuple[str, ...] = ()
    """In code, the functions and classes that start here."""


class Point(NamedTuple):
    """A sentence that was picked, or text that a model wrote."""

    text: str
    worth: float = 1.0
    heading: str = ""
    is_spoken: bool = False
    """If so, the heading is its speaker."""


@dataclass(frozen=True, slots=True)
class Partial:
    """The summary of one part, or of consecutive ones. It is stored as JSON."""

    points: tuple[Point, ...] = ()
    """In the document's order."""
    word_counts: Mapping[str, int] = field(default_factory=dict)
    """Of the text that it stands for, if the summariser has a use for them."""

    @classmethod
    def of_text(cls, text: str) -> Self:
        return cls((Point(text),))

    @property
    def text(self) -> str:
        return "\n".join(point.text for point in self.points)


class Size(NamedTuple):
    """One size of a document's finished summary."""

    text: str
    tokens: int

"""What each part of a prompt hands back."""

from dataclasses import dataclass, field

from precontext.schemas.results import Source


@dataclass(frozen=True, slots=True)
class Block:
    """Text that starts and ends where tokenizers split, so that blocks' counts add up."""

    text: str = ""
    tokens: int = 0
    sources: list[Source] = field(default_factory=list)
    compression: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text)

    def __add__(self, other: "Block") -> "Block":
        return Block(
            self.text + other.text,
            self.tokens + other.tokens,
            self.sources + other.sources,
            self.compression + other.compression,
        )


def counted(count: int, what: str) -> tuple[str, ...]:
    """A note on compression, if there was any."""
    return (f"{count} {what}",) if count else ()

"""Packs passages into a number of tokens, stepping them down so that more sources fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from precontext.assembly.blocks import Block, counted
from precontext.assembly.excerpts import Excerpt
from precontext.schemas.results import Source
from precontext.text import markup
from precontext.text.boundaries import Span
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer

# The sizes below whole, in tokens of text, and how much of a passage's use each keeps.
_STEPS = ((15, 0.6), (70, 0.82), (200, 0.93))
# How fast the chance of being the needed passage falls with rank, besides with score.
_RANK_DECAY = 0.6
# The best passage gets up to this share before the others get any.
_SHARE_FOR_THE_BEST = 0.3
_OPENING_TOKENS = 5
_SMALLEST_PIECE_TOKENS = 16
_SHORTEST_LINE_TOKENS = 11
_REPEATED_SHARE = 0.6


@dataclass(slots=True, eq=False)
class _Piece:
    excerpt: Excerpt
    start_char: int
    text: str
    body: str
    tokens: int
    """Of the body."""
    is_whole: bool
    cites_another: bool
    is_compressed: bool = False


def pack(
    excerpts: Sequence[Excerpt], room: int, tokenizer: Tokenizer, first_citation: int = 1
) -> Block:
    """Excerpts come best first, and keep that order."""
    packer = _Packer(room, tokenizer, first_citation)
    distinct = _without_copies(excerpts)
    planned = _plan(distinct, room)
    for excerpt, size in zip(distinct, planned, strict=True):
        if size:
            packer.add(excerpt, size)
    return packer.block(len(distinct) - sum(map(bool, planned)))


def _without_copies(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """The same text under another title says something else: that it holds there too."""
    distinct: dict[tuple[str, str], Excerpt] = {}
    for excerpt in excerpts:
        distinct.setdefault((excerpt.label, excerpt.text), excerpt)
    return list(distinct.values())


def _plan(excerpts: Sequence[Excerpt], room: float) -> list[float]:
    """Tokens of text for each: every step up is taken in order of its use for its cost."""
    steps = []
    for rank, excerpt in enumerate(excerpts):
        chance = (excerpt.score or 1) * (rank + 1) ** -_RANK_DECAY
        text_tokens = len(excerpt.text) / excerpt.chars_per_token + 1
        sizes = [
            (size, use, excerpt.estimate(size)) for size, use in _STEPS if 1.3 * size < text_tokens
        ]
        last_use = last_cost = 0.0
        worth = float("inf")
        for size, use, cost in [*sizes, (float("inf"), 1, excerpt.whole_tokens + _OPENING_TOKENS)]:
            if rank or cost > room * _SHARE_FOR_THE_BEST:
                worth = min(worth, chance * (use - last_use) / max(1, cost - last_cost))
            steps.append((-worth, rank, size, cost))
            last_use, last_cost = use, cost
    planned, costs = [0.0] * len(excerpts), [0.0] * len(excerpts)
    for _, rank, size, cost in sorted(steps):
        if cost - costs[rank] <= room:
            room -= cost - costs[rank]
            planned[rank], costs[rank] = size, cost
    # What is left over goes to the best passage that isn't whole.
    for rank, size in enumerate(planned):
        if size != float("inf") and (size or not rank):
            planned[rank] = size + room
            break
    return planned


class _Packer:
    def __init__(self, room: int, tokenizer: Tokenizer, first_citation: int) -> None:
        self._room = room
        self._tokenizer = tokenizer
        self._first_citation = first_citation
        self._pieces: list[_Piece] = []
        self._shown: dict[str, _Piece] = {}
        self._merged = self._left_out = 0

    def add(self, excerpt: Excerpt, text_tokens: float) -> None:
        """At the planned size, or at the largest smaller one that really fits."""
        if self._room < _SMALLEST_PIECE_TOKENS:
            self._left_out += 1
            return
        opening_tokens = self._opening_tokens(len(self._pieces))
        tried = None
        while True:
            span = _span_of_size(excerpt, text_tokens)
            if span != tried and self._try(excerpt, span, opening_tokens):
                return
            tried = span
            shown_tokens = (span[1] - span[0]) / excerpt.chars_per_token
            text_tokens = 0.8 * min(text_tokens, shown_tokens, self._room)
            if text_tokens < _SHORTEST_LINE_TOKENS:
                self._left_out += 1
                return

    def block(self, left_out: int) -> Block:
        texts, sources = [], []
        for position, piece in enumerate(self._pieces):
            excerpt, citation = piece.excerpt, self._first_citation + position
            texts += [markup.source_opening(citation), piece.body]
            sources.append(
                Source(
                    "recall",
                    excerpt.kind,
                    piece.tokens + self._opening_tokens(position),
                    citation=citation,
                    score=excerpt.score,
                    shortened=not piece.is_whole,
                    compressed=piece.is_compressed,
                    document_id=excerpt.document_id,
                    title=excerpt.title,
                    page=excerpt.page,
                    metadata=excerpt.metadata,
                    start_char=piece.start_char,
                    end_char=piece.start_char + len(piece.text),
                )
            )
        compression = (
            *counted(sum(source.shortened for source in sources), "passages shortened"),
            *counted(sum(source.compressed for source in sources), "passages compressed"),
            *counted(self._merged, "merged"),
            *counted(left_out + self._left_out, "left out"),
        )
        return Block("".join(texts), sum(source.tokens for source in sources), sources, compression)

    def _try(self, excerpt: Excerpt, span: Span, opening_tokens: int) -> bool:
        start, text = excerpt.start_char + span[0], excerpt.text[slice(*span)]
        if touched := [piece for piece in self._pieces if _touch(piece, excerpt, start, text)]:
            if any(piece.cites_another for piece in self._pieces):
                del touched[1:]  # Joining two pieces would renumber those after them.
            return self._join(touched, start, text, span == excerpt.whole)
        fresh, repeated = self._unseen(excerpt, span)
        if repeated and fresh[0] == fresh[1] and repeated.excerpt.label == excerpt.label:
            self._merged += 1
            return True
        start, text = excerpt.start_char + fresh[0], excerpt.text[slice(*fresh)]
        remark = ""
        if repeated:
            citation = self._first_citation + self._pieces.index(repeated)
            remark = f"\n[Otherwise as source {citation}.]" if text else f"[As source {citation}.]"
        piece = self._piece(excerpt, start, text, fresh == excerpt.whole, remark)
        if piece.tokens + opening_tokens > self._room or not (text or excerpt.label):
            return False
        self._room -= piece.tokens + opening_tokens
        self._pieces.append(piece)
        self._merged += bool(repeated)
        for first, last, _ in excerpt.units if fresh == span else []:
            if span[0] <= first and last <= span[1]:
                self._shown.setdefault(excerpt.text[first:last], piece)
        return True

    def _join(self, touched: list[_Piece], start: int, text: str, is_whole: bool) -> bool:
        """Overlapping chunks of one document become one piece, in the place of the best."""
        (first, joined), *rest = sorted(
            [(start, text), *((each.start_char, each.text) for each in touched)]
        )
        for later_start, later in rest:
            joined += later[first + len(joined) - later_start :]
        is_whole = is_whole and all(each.is_whole for each in touched)
        piece = self._piece(touched[0].excerpt, first, joined, is_whole)
        cost = piece.tokens - sum(each.tokens for each in touched)
        if cost > self._room:
            return False
        self._room -= cost
        self._pieces[self._pieces.index(touched[0])] = piece
        self._shown |= {text: piece for text, each in self._shown.items() if each in touched}
        self._pieces = [each for each in self._pieces if each not in touched]
        self._merged += len(touched)
        return True

    def _unseen(self, excerpt: Excerpt, span: Span) -> tuple[Span, _Piece | None]:
        """Of a near-duplicate, only what differs, and the piece that it otherwise repeats."""
        inside = [(start, end) for start, end, _ in excerpt.units if span[0] <= start < span[1]]
        earlier = [self._shown.get(excerpt.text[start:end]) for start, end in inside]
        repeated = next((piece for piece in earlier if piece in self._pieces), None)
        new = [unit for unit, piece in zip(inside, earlier, strict=True) if piece is not repeated]
        fresh = (new[0][0], min(new[-1][1], span[1])) if new else (span[0], span[0])
        saved = span[1] - span[0] - (fresh[1] - fresh[0])
        if repeated and excerpt.stored and saved >= _REPEATED_SHARE * (span[1] - span[0]):
            return fresh, repeated
        return span, None

    def _piece(
        self, excerpt: Excerpt, start: int, text: str, is_whole: bool, remark: str = ""
    ) -> _Piece:
        body = markup.source_body(
            excerpt.label, text + remark, excerpt.page, is_excerpt=not is_whole
        )
        is_counted = is_whole and len(text) == len(excerpt.text)
        if is_counted and excerpt.compressed and not remark:
            body, tokens = excerpt.compressed
            return _Piece(excerpt, start, text, body, tokens, is_whole, False, is_compressed=True)
        tokens = excerpt.tokens if is_counted else self._tokenizer.count(body)
        return _Piece(excerpt, start, text, body, tokens, is_whole, bool(remark))

    def _opening_tokens(self, position: int) -> int:
        return count_repeated(
            markup.source_opening(self._first_citation + position), self._tokenizer
        )


def _span_of_size(excerpt: Excerpt, text_tokens: float) -> Span:
    max_chars = text_tokens * excerpt.chars_per_token
    if max_chars >= len(excerpt.text):
        return excerpt.whole
    start, end = excerpt.window(text_tokens)
    # A whole sentence is worth a little more than was planned.
    return (start, end) if end - start <= 1.25 * max_chars else excerpt.line(text_tokens)


def _touch(earlier: _Piece, excerpt: Excerpt, start: int, text: str) -> bool:
    ours, theirs = excerpt.stored, earlier.excerpt.stored
    if earlier.cites_another or not (ours and theirs and ours.version_id == theirs.version_id):
        return False
    return start <= earlier.start_char + len(earlier.text) and earlier.start_char <= start + len(
        text
    )

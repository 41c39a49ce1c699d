"""The default summariser. It picks the document's own sentences, and needs no model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby

from precontext.ingestion.document_summaries.fitting import shortened
from precontext.ingestion.document_summaries.protocol import PARTIAL_TOKENS
from precontext.ingestion.document_summaries.ranking import TOTAL, Candidate, best_first, words_of
from precontext.ingestion.document_summaries.sentences import outline_of, sentences_of
from precontext.ingestion.document_summaries.worth import (
    STATES_A_PURPOSE,
    describes_its_document,
    substance_of,
    worth_of,
)
from precontext.schemas.document_summaries import SIZES, Part, Partial, Point
from precontext.text.tokens import tokenizer_named

_COUNTED_WORDS = 1_000
_LONGEST_SENTENCE_TOKENS = 150
_OUTLINE_LINES = 100
_LINES_OF_A_FORM = 10
_COVER_LINES = 4
_WEAK_SHARE = 0.4
"""A sentence with less than this share of a good one's worth is left out, even if there is room."""
_GOOD_WORTH = 0.65
_OPENS_A_SECTION = 1.15
_LEAD_FACTORS = (1.8, 1.25, 1.1, 1.1, 1.1)
"""For a document's first good sentences, which tend to say what it is."""
_PURPOSES_IN_A_LEAD = 2
_REPEATED_SHARE = 0.8
_SMALLEST_SIZE_WITH_HEADINGS = 300
_LONGEST_HEADING_CHARS = 60


class SentencePicker:
    name = "sentences/1"
    part_bytes = 32_000
    job_bytes = 120_000

    def summarise(self, part: Part) -> Partial:
        points: dict[str, Point] = {}
        last_heading = None
        for text, heading, is_spoken in sentences_of(part):
            worth = worth_of(text) * (substance_of(text) if is_spoken else 1)
            if worth >= _GOOD_WORTH and heading != last_heading and not is_spoken:
                worth, last_heading = worth * _OPENS_A_SECTION, heading
            if worth:
                points.setdefault(text, Point(text, round(worth, 3), heading, is_spoken))
        worths = [point.worth for point in points.values() if not point.is_spoken]
        if len(worths) > _LINES_OF_A_FORM and max(worths) < _GOOD_WORTH:
            # A form has no prose, and is best told by its first lines.
            cover = "; ".join(outline_of(part)[:_COVER_LINES])
            points = {cover: Point(cover, max(worths))} | points
        outline = () if points else outline_of(part)[:_OUTLINE_LINES]
        candidates = _candidates(points.values() or [Point(line, 0.01) for line in outline])
        counts = Counter(chain.from_iterable(each.words for each in candidates))
        counts[TOTAL] = sum(each.tokens for each in candidates)
        return _best_of(candidates, counts)

    def merge(self, partials: Sequence[Partial]) -> Partial:
        return _best_of(*_together(partials))

    def write(self, title: str | None, partials: Sequence[Partial]) -> Sequence[str]:
        candidates, counts = _together(partials)
        candidates = _strong(candidates)
        if not candidates:
            return [title or ""]
        worths = [each.point.worth for each in candidates]
        lead = _lead(candidates)
        for index, factor in zip(lead, _LEAD_FACTORS, strict=False):
            worths[index] *= factor
        order = _without_repeats(candidates, best_first(candidates, worths, counts), 2 * SIZES[-1])
        telling = [index for index in lead if describes_its_document(candidates[index].point.text)]
        otherwise = order[0] if candidates[0].point.is_spoken else 0
        best = next(chain(telling, (index for index in order if index in lead)), otherwise)
        texts = [_line(candidates[best], title)]
        for size in SIZES[1:]:
            text, taken = _filled(candidates, order, size, title)
            texts.append(text)
            if taken == len(order):
                break
        return texts


def _candidates(points: Iterable[Point]) -> list[Candidate]:
    count, found = tokenizer_named().count, []
    for point in points:
        if (tokens := count(point.text)) > _LONGEST_SENTENCE_TOKENS:
            point = point._replace(text=shortened(point.text, _LONGEST_SENTENCE_TOKENS))
            tokens = count(point.text)
        found.append(Candidate(point, words_of(point.text), tokens))
    return found


def _together(partials: Sequence[Partial]) -> tuple[list[Candidate], Counter[str]]:
    counts: Counter[str] = Counter()
    points: dict[str, Point] = {}
    for partial in partials:
        counts.update(partial.word_counts)
        for point in partial.points:
            points.setdefault(point.text, point)
    return _candidates(points.values()), counts


def _strong(candidates: list[Candidate]) -> list[Candidate]:
    """Fragments stay only where they are most of the text, as in a list or on slides."""
    floor = _WEAK_SHARE * min(1.0, max((each.point.worth for each in candidates), default=0))
    strong = [each for each in candidates if each.point.worth >= floor]
    if sum(each.tokens for each in strong) < SIZES[1]:
        return [each for each in candidates if each.point.worth >= floor * _WEAK_SHARE]
    return strong


def _lead(candidates: Sequence[Candidate]) -> list[int]:
    """Talk opens with greetings, so it has none."""
    good = [at for at, each in enumerate(candidates) if each.point.worth >= _GOOD_WORTH]
    good = [at for at in good if not candidates[at].point.is_spoken]
    first = len(_LEAD_FACTORS) - _PURPOSES_IN_A_LEAD
    purposes = [at for at in good[first:] if candidates[at].point.worth >= STATES_A_PURPOSE]
    return good[:first] + purposes[:_PURPOSES_IN_A_LEAD]


def _line(best: Candidate, title: str | None) -> str:
    """With the title, if there is room and the sentence doesn't name its subject."""
    named = set(words_of(title or ""))
    if 2 * len(named & set(best.words)) < len(named):
        line = f"{title}: {best.point.text}"
        if tokenizer_named().count(line) <= SIZES[0]:
            return line
    return shortened(best.point.text, SIZES[0])


def _best_of(candidates: list[Candidate], counts: Counter[str]) -> Partial:
    """Any part may turn out to open the document, so its lead always stays."""
    if sum(each.tokens + 1 for each in candidates) > PARTIAL_TOKENS:
        candidates = _strong(candidates)
        ranked = best_first(candidates, [each.point.worth for each in candidates], counts)
        kept = _without_repeats(candidates, chain(_lead(candidates), ranked), PARTIAL_TOKENS)
        candidates = [candidates[index] for index in sorted(kept)]
    common: Mapping[str, int] = dict(counts.most_common(_COUNTED_WORDS)) | {TOTAL: counts[TOTAL]}
    return Partial(tuple(each.point for each in candidates), common)


def _without_repeats(candidates: list[Candidate], order: Iterable[int], room: int) -> list[int]:
    """The first that fit, less those that say again what an earlier one says."""
    kept: dict[int, set[str]] = {}
    for index in order:
        words = set(candidates[index].words)
        limit = _REPEATED_SHARE * len(words)
        if index in kept or any(len(words & earlier) > limit for earlier in kept.values()):
            continue
        room -= candidates[index].tokens + 1
        if room < 0:
            break
        kept[index] = words
    return list(kept)


def _filled(
    candidates: list[Candidate], order: list[int], size: int, title: str | None
) -> tuple[str, int]:
    """The best sentences that fit, in the document's order, and how many they are."""
    count = tokenizer_named().count

    def label(index: int) -> str:
        _, _, heading, is_spoken = candidates[index].point
        has_room = size >= _SMALLEST_SIZE_WITH_HEADINGS and len(heading) <= _LONGEST_HEADING_CHARS
        return (
            f"{heading.rstrip(':：')}: "
            if heading not in ("", title) and (is_spoken or has_room)
            else ""
        )

    taken: list[int] = []
    room, last_label = size, ""
    for index in order:
        if candidates[index].tokens > room:
            continue
        labelled = label(index)
        cost = candidates[index].tokens + (count(labelled) if labelled != last_label else 0)
        if cost <= room:
            taken.append(index)
            room, last_label = room - cost, labelled
    while True:
        lines = (
            name + _joined(candidates[index].point.text for index in group)
            for name, group in groupby(sorted(taken), label)
        )
        if count(text := "\n".join(lines)) <= size:
            return text, len(taken)
        taken.pop()


def _joined(sentences: Iterable[str]) -> str:
    """Chinese sentences need no space between them, and lines without a full stop need more."""
    gaps = dict.fromkeys("。！？；", "") | dict.fromkeys('.!?…"”', " ")
    return "".join(text + gaps.get(text[-1:], "\n") for text in sentences).rstrip()

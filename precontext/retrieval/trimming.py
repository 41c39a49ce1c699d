"""Picks the parts of a passage that best answer a query."""

from collections.abc import Mapping, Sequence

from precontext.schemas.passages import Unit
from precontext.text.boundaries import Span


def unit_scores(term_lines: str, idf: Mapping[str, float]) -> list[float]:
    """For each unit of a passage, the weight of the query's terms that it has."""
    # With blanks around every term, searching is quicker than splitting.
    padded = " " + term_lines.replace("\n", " \n ") + " "
    label, *lines = padded.split("\n")
    scores = [0.0] * len(lines)
    for term, weight in idf.items():
        if (wanted := f" {term} ") in padded:
            # The label is shown in any case, so its terms say less about which sentence to show.
            weight *= 0.3 if wanted in label else 1
            for position, line in enumerate(lines):
                if wanted in line:
                    scores[position] += weight
    return scores


def best_window(units: Sequence[Unit], scores: Sequence[float], max_chars: float) -> Span:
    """The best unit whole, grown by its better neighbour for as long as that fits."""
    first = last = scores.index(max(scores))
    while True:
        can_go_on = last + 1 < len(units) and units[last + 1][1] - units[first][0] <= max_chars
        can_go_back = first > 0 and units[last][1] - units[first - 1][0] <= max_chars
        if can_go_on and not (can_go_back and scores[first - 1] > scores[last + 1]):
            last += 1
        elif can_go_back:
            first -= 1
        else:
            return units[first][0], units[last][1]

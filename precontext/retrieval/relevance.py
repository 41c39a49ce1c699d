"""The relevance floor: what is unrelated to a question stays out of its prompt.

Cosines can't be compared across models or queries. So each is measured against a yardstick, the
query's similarity to a few passages about nothing in particular: 0 is as similar as those, and 1
is identical. Matching the query's terms adds to that.
"""

import math
from importlib.resources import files

from precontext.inference.loading import load_embedder
from precontext.inference.protocols import Vectors
from precontext.schemas.passages import Ranking
from precontext.settings import Settings

_KEYWORD_BONUS = 0.3
# An exact match of all terms passes even where the model sees nothing in them, as with an id.
_LEAST_CLOSENESS = 0.15
# The best of many unrelated passages is closer than the best of few.
_FLOOR, _FLOOR_PER_E_FOLD = 0.27, 0.017
_SLACK_BELOW_THE_BEST = 0.1
_SHARE_OF_THE_BEST = 0.55

_yardsticks: dict[str, Vectors] = {}


def baseline(embedder: str, settings: Settings, query: Vectors) -> float:
    if embedder not in _yardsticks:
        passages = (files(__package__) / "yardstick.txt").read_text("utf-8").splitlines()
        _yardsticks[embedder] = (
            load_embedder(embedder, settings).embed_passages(passages).mean(axis=0)
        )
    return min(float(_yardsticks[embedder] @ query), 0.99)


def closeness(cosine: float, baseline: float) -> float:
    return (cosine - baseline) / (1 - baseline)


def relevance(by_vector: Ranking, coverage: Ranking, baseline: float) -> dict[int, float]:
    """`coverage` is each keyword hit's score as a share of one that has every term."""
    scores = {number: closeness(cosine, baseline) for number, cosine in by_vector}
    for number, share in coverage:
        scores[number] = max(scores.get(number, 0), _LEAST_CLOSENESS) + _KEYWORD_BONUS * min(
            share, 1
        )
    return scores


def floor(best: float, passage_count: int) -> float:
    """The least relevance that a passage needs. If the best one is unrelated, all are."""
    needed = _FLOOR + _FLOOR_PER_E_FOLD * math.log(max(passage_count, 1))
    if best < needed:
        return math.inf
    return max(needed - _SLACK_BELOW_THE_BEST, _SHARE_OF_THE_BEST * best)

"""Learns from recorded usage how far a model's true counts pass our estimates."""

import math
from collections.abc import Sequence

from precontext.storage import usage
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.workers.runtime import Commit, Runtime

_LATEST_SAMPLES = 200
_FEWEST_SAMPLES = 10
_FEWEST_SAMPLES_TO_LOWER = 50
# Beyond these, the usage was another request's, or a sum over several.
_LEAST_RATIO, _GREATEST_RATIO = 0.2, 4
_QUANTILE = 0.9
_HEADROOM = 1.02
# Each new version may move the cached prefix, so margins change in steps.
_STEPS_IN_ONE = 20
_LEAST_FALL = 0.075


def learn_margin(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    namespace, model = claim.author.namespace, claim.subject

    def commit(connection: Connection) -> None:
        current = usage.lock_margin(connection, namespace, model).factor
        ratios = usage.latest_ratios(connection, namespace, model, _LATEST_SAMPLES)
        if (factor := next_factor(current, ratios)) != current:
            usage.replace_margin(connection, namespace, model, factor)

    return commit


def next_factor(current: float, ratios: Sequence[float]) -> float:
    """Rises sooner than it falls, and never falls below 1: a count may not pass its budget."""
    credible = sorted(ratio for ratio in ratios if _LEAST_RATIO <= ratio <= _GREATEST_RATIO)
    if len(credible) < _FEWEST_SAMPLES:
        return current
    high = credible[int(_QUANTILE * (len(credible) - 1))]
    wanted = 1.0 if high <= 1 else math.ceil(high * _HEADROOM * _STEPS_IN_ONE) / _STEPS_IN_ONE
    may_fall = len(credible) >= _FEWEST_SAMPLES_TO_LOWER and current - wanted > _LEAST_FALL
    return wanted if wanted > current or may_fall else current

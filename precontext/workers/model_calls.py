"""When a job tries a model again, and when it settles for the extractive summary."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from precontext.inference.language.errors import Busy
from precontext.ingestion.written.checks import Verdict
from precontext.schemas.errors import ModelError
from precontext.storage import model_results
from precontext.storage.leases import Claim
from precontext.storage.model_results import Record
from precontext.workers.runtime import Runtime

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Passing the deadline ends the whole worker, so no call starts once this much of it is gone.
_SHARE_OF_DEADLINE = 0.3
_OUT_OF_TIME = "the job ran out of time"


class ModelCalls:
    """The calls of one attempt at a job."""

    def __init__(self, runtime: Runtime, claim: Claim) -> None:
        self._runtime = runtime
        self._claim = claim
        seconds = _SHARE_OF_DEADLINE * runtime.settings.job_deadline_seconds
        self._last_start = time.monotonic() + seconds

    def digest(self, *inputs: Any) -> bytes:
        return hashlib.sha256(
            json.dumps([self._runtime.settings.llm_model, *inputs]).encode()
        ).digest()

    def attempt(
        self, digest: bytes, write: Callable[[], tuple[T, Verdict]], extract: Callable[[], T]
    ) -> tuple[T, Record]:
        """Raises ModelError as long as the job is worth retrying."""
        if time.monotonic() > self._last_start:
            return extract(), Record(digest, "replaced", [_OUT_OF_TIME], was_answered=True)
        try:
            result, verdict = write()
        except ModelError as error:
            if self._is_worth_retrying(error):
                raise
            logger.warning("Job %d keeps the extractive summary: %s", self._claim.id, error)
            cause = "the provider stayed busy" if isinstance(error, Busy) else str(error)
            return extract(), Record(digest, "replaced", [cause], was_answered=False)
        return result, Record(digest, verdict.outcome, verdict.problems, was_answered=True)

    def _is_worth_retrying(self, error: ModelError) -> bool:
        if not error.retryable or self._claim.failures + 1 >= self._runtime.settings.job_attempts:
            return False
        # Once a job has given up on the model, the next ones try it only once, until it answers.
        namespace = self._claim.author.namespace
        return self._runtime.database.read(
            lambda db: model_results.was_last_answered(db, namespace)
        )

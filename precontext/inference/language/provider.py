"""Requests to one server: the time limit, the concurrency limit, Retry-After and usage."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import BaseModel, ValidationError

from precontext.inference.language.errors import BadRequest, Busy, Refused
from precontext.inference.language.metering import report
from precontext.schemas.errors import ModelError
from precontext.schemas.language import CallUsage

_TRIES_WHEN_BUSY = 3
_USUAL_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 3_600.0
_LARGEST_ANSWER_BYTES = 256 * 2**20
_OPTIONAL_PARAMETERS = ("max_completion_tokens", "temperature")
_OWN_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
_OWN_HEADERS.add("x-stainless-raw-response")  # The SDK reads it back, to leave the body to us.


class _Cached(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek's name.

    def of(self, model: str) -> CallUsage:
        details = self.prompt_tokens_details or _Cached()
        cached = details.cached_tokens or self.prompt_cache_hit_tokens or 0
        return CallUsage(model, 1, 0, self.prompt_tokens or 0, self.completion_tokens or 0, cached)


class Answer(BaseModel):
    usage: _Usage | None = None


A = TypeVar("A", bound=Answer)
Endpoint = Callable[..., AbstractContextManager[Any]]


class Provider:
    """Threads share it, and with it the limit and any pause that the server has asked for."""

    def __init__(
        self, url: str, key: str | None, timeout_seconds: float, concurrency: int, prefix: str
    ) -> None:
        """`prefix` starts the names of the settings that errors point to."""
        self.timeout_seconds = timeout_seconds
        self._key, self._prefix = key, prefix
        self._host = urlsplit(url).hostname or ""
        self._slots = threading.BoundedSemaphore(concurrency)
        self._paused_until = 0.0
        is_local = self._host in ("localhost", "::1") or self._host.startswith("127.")
        # Neither a redirect nor, for a local server, a proxy may take the text elsewhere.
        transport = httpx2.Client(
            follow_redirects=False, trust_env=not is_local, event_hooks={"request": [self._sign]}
        )
        self.sdk = openai.OpenAI(
            base_url=url,
            api_key="unused",
            timeout=timeout_seconds,
            max_retries=0,
            http_client=transport,
        )

    def send(
        self,
        endpoint: Endpoint,
        request: Mapping[str, Any],
        shape: type[A],
        patience_seconds: float | None = None,
    ) -> A:
        """Waits out pauses of up to `patience_seconds` in all. A longer one raises Busy."""
        patience = self.timeout_seconds if patience_seconds is None else patience_seconds
        with self._slots:
            give_up_at = time.monotonic() + patience
            for _ in range(_TRIES_WHEN_BUSY):
                while time.monotonic() < self._paused_until <= give_up_at:
                    time.sleep(max(0, min(self._paused_until, give_up_at) - time.monotonic()))
                if time.monotonic() < self._paused_until:
                    break
                with suppress(Busy):
                    return self._metered(endpoint, request, shape)
        pause = max(self._paused_until - time.monotonic(), 0.001)
        raise Busy(
            f"{self._host} is busy or over its rate limit, and asks for a pause of "
            f"{math.ceil(pause)} s. Try later, or lower PRECONTEXT_LLM_CONCURRENCY.",
            pause,
        )

    def _sign(self, request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables, which may be meant for another server."""
        for name in set(request.headers) - _OWN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _metered(self, endpoint: Endpoint, request: Mapping[str, Any], shape: type[A]) -> A:
        usage = CallUsage(request["model"], calls=1, failed_calls=1)
        try:
            answer = shape.model_validate_json(self._exchange(endpoint, request))
            usage = (answer.usage or _Usage()).of(request["model"])
            return answer
        except openai.APIStatusError as error:
            failure = self._explain(error)
        except (openai.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            failure = ModelError(
                f"{self._host} didn't answer within {self.timeout_seconds:g} seconds. "
                "Raise PRECONTEXT_LLM_TIMEOUT_SECONDS, or use a faster model."
            )
        except (openai.APIConnectionError, httpx2.HTTPError):
            failure = ModelError(
                f"{self._host} can't be reached. Check the server and {self._prefix}_URL."
            )
        except ValidationError:
            failure = ModelError(
                f"{self._host} didn't answer in OpenAI's format. Check {self._prefix}_URL, "
                "which usually ends in /v1."
            )
        finally:
            report(usage)
        raise failure  # Out here, it has no link to the SDK's error, which holds the request.

    def _exchange(self, endpoint: Endpoint, request: Mapping[str, Any]) -> bytearray:
        # The SDK's limit is on each read, and a busy server may send blank lines for minutes.
        deadline = time.monotonic() + self.timeout_seconds
        body = bytearray()
        with endpoint(**request) as response:
            for piece in response.iter_bytes():
                body += piece
                if time.monotonic() > deadline or len(body) > _LARGEST_ANSWER_BYTES:
                    raise TimeoutError
        return body

    def _explain(self, error: openai.APIStatusError) -> ModelError:
        status, pause = error.status_code, _pause_seconds(error.response.headers)
        answered = f"{self._host} answered with status {status}."
        if status == 429 or (status >= 500 and pause is not None):
            pause = _USUAL_PAUSE_SECONDS if pause is None else pause
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
            return Busy(answered)
        if status in (400, 413, 422):
            return BadRequest(
                f"{answered} Check the model's name, and that its window holds the request.",
                frozenset(name for name in _OPTIONAL_PARAMETERS if name in str(error.body)),
            )
        if status in (401, 402, 403):
            return Refused(f"{answered} Check {self._prefix}_KEY, and the account's balance.")
        if status >= 500 or status in (408, 409):
            return ModelError(f"{answered} Try later, or look at the server's log.")
        return Refused(f"{answered} Check {self._prefix}_URL and the model's name.")


def _pause_seconds(headers: Mapping[str, str]) -> float | None:
    """Retry-After holds seconds or a date."""
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError):
            return min(max(0.0, read()), _LONGEST_PAUSE_SECONDS)
    return None

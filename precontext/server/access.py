"""Who a request is from. A route takes `Reader` or `Writer`, and gets its key's client."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.requests import HTTPConnection

from precontext.client import Precontext
from precontext.schemas.errors import Unavailable
from precontext.server.errors import Forbidden, Unauthorized
from precontext.server.rates import Rate
from precontext.settings import Settings
from precontext.storage import keys
from precontext.storage.database import Connection
from precontext.storage.keys import Key

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CLIENTS_KEPT = 4_096


@dataclass(frozen=True, slots=True)
class Caller:
    key: Key
    client: Precontext
    rate: Rate


class Keyring:
    """Looks a key up on every request, so that a revoked one is refused at once, on all hosts."""

    def __init__(self, settings: Settings) -> None:
        self._given = {name: getattr(settings, name) for name in settings.model_fields_set}
        self._requests_per_second = settings.requests_per_second
        self.database = Precontext(**self._given)._database
        self._caller = lru_cache(_CLIENTS_KEPT)(self._new_caller)
        # Its own threads, so that slow requests don't keep others from being refused.
        self._threads = ThreadPoolExecutor(2, "precontext-keys")

    async def identify(self, request: HTTPConnection) -> Caller:
        if "caller" not in request.scope:
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secret.strip():
                raise Unauthorized(
                    "Send the header `Authorization: Bearer KEY`. "
                    "`precontext keys create --namespace NAME` makes a key."
                )
            loop = asyncio.get_running_loop()
            found = await loop.run_in_executor(self._threads, self._look_up, secret.strip())
            request.scope["caller"] = found
        caller: Caller = request.scope["caller"]
        return caller

    def read(self, work: Callable[[Connection], T], *, is_one_query: bool = False) -> T:
        """For a caller who isn't known yet, and so must not learn the database's address."""
        try:
            return self.database.look_up(work) if is_one_query else self.database.read(work)
        except Unavailable as error:
            logger.warning("%s", error)
            raise Unavailable("The database is not ready. The service's log says why.") from None

    def _look_up(self, secret: str) -> Caller:
        key = self.read(lambda db: keys.find(db, secret), is_one_query=True)
        if key is None:
            raise Unauthorized("The key is unknown or revoked. `precontext keys create` makes one.")
        return self._caller(key)

    def _new_caller(self, key: Key) -> Caller:
        client = Precontext(**self._given | {"namespace": key.namespace})
        return Caller(key, client, Rate(self._requests_per_second))


async def caller_of(request: Request) -> Caller:
    keyring: Keyring = request.app.state.keyring
    return await keyring.identify(request)


async def reader(request: Request) -> Precontext:
    return (await caller_of(request)).client


async def writer(request: Request) -> Precontext:
    caller = await caller_of(request)
    if caller.key.read_only:
        raise Forbidden("This key may only read. Create one without --read-only.")
    return caller.client


Reader = Annotated[Precontext, Depends(reader)]
Writer = Annotated[Precontext, Depends(writer)]

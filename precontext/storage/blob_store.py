"""An S3-compatible store. Objects have random names, and nothing ever lists the bucket."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import IO, Any
from uuid import UUID

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings

_CONNECT_SECONDS, _SILENT_SECONDS = 3, 20
# After a failure the store is left alone for this many times as long as the failure took, so that
# a store that hangs can't take up the workers' time.
_REST_FACTOR = 5

_outages: dict[tuple[Any, str], tuple[float, str]] = {}


class StoreUnavailable(Unavailable):
    """The blob store can't be reached, or isn't set up."""


class ObjectMissing(StoreUnavailable):
    """Usually the object was erased after the reader's snapshot was taken."""


class BlobStore:
    def __init__(self, settings: Settings) -> None:
        if not settings.blob_url:
            raise StoreUnavailable(
                "This database keeps files in a blob store. Set PRECONTEXT_BLOB_URL here too."
            )
        self._url = settings.blob_url.rstrip("/")
        self._bucket, _, self._prefix = f"{self._url}/".removeprefix("s3://").partition("/")
        self._access = (
            settings.blob_endpoint,
            settings.blob_access_key,
            settings.blob_secret_key,
            settings.blob_region,
        )

    def upload(self, name: UUID, content: IO[bytes]) -> None:
        # In one request: the parts of an interrupted multipart upload would escape erasure.
        with self._reaching() as client:
            client.put_object(Body=content, **self._place_of(name))

    def download(self, name: UUID, target: IO[bytes]) -> None:
        with self.opened(name) as body:
            shutil.copyfileobj(body, target, 2**20)

    @contextmanager
    def opened(self, name: UUID) -> Iterator[IO[bytes]]:
        with self._reaching() as client:
            try:
                body = client.get_object(**self._place_of(name))["Body"]
            except client.exceptions.NoSuchKey:
                raise ObjectMissing(
                    f"The blob store lacks {self._url}/{name}. Check that PRECONTEXT_BLOB_URL is "
                    "the same on all hosts. If the object is lost, add its source again."
                ) from None
            with closing(body):
                yield body

    def erase(self, name: UUID) -> None:
        """Harmless if there is no such object."""
        with self._reaching() as client:
            client.delete_object(**self._place_of(name))

    def keeps_versions(self) -> bool:
        with self._reaching() as client:
            return bool(client.get_bucket_versioning(Bucket=self._bucket).get("Status"))

    def _place_of(self, name: UUID) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._prefix}{name}"}

    @contextmanager
    def _reaching(self) -> Iterator[Any]:
        try:
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise StoreUnavailable("A blob store needs `pip install 'precontext[s3]'`.") from None
        started = time.monotonic()
        rest_until, problem = _outages.get((self._access, self._url), (0, ""))
        if started < rest_until:
            raise StoreUnavailable(problem)
        try:
            client = _client(os.getpid(), *self._access)
            started = time.monotonic()
            yield client
        except (BotoCoreError, ClientError, ValueError) as error:  # The last, for an odd host.
            problem = (
                f"The blob store {self._url} can't be used ({error}). Check the server, the "
                "bucket, PRECONTEXT_BLOB_ENDPOINT and the keys."
            )
            now = time.monotonic()
            rest = _REST_FACTOR * min(now - started, _SILENT_SECONDS)
            _outages[self._access, self._url] = (now + rest, problem)
            raise StoreUnavailable(problem) from None


@cache
def _client(
    _process: int, endpoint: str | None, key: str | None, secret: str | None, region: str | None
) -> Any:
    """One a process, since a forked child must not share its parent's connections."""
    from boto3 import Session
    from botocore.config import Config

    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_SILENT_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 2},
        # Many stores other than Amazon's refuse the newer checksums.
        request_checksum_calculation="when_required",
    )
    return Session(key, secret, region_name=region).client(
        "s3", endpoint_url=endpoint, config=config
    )

"""Celery over Redis. Its one task carries no data: it tells a worker to look at the ledger."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from celery.loaders.app import AppLoader
from redis.connection import parse_url

WAKE_TASK = "precontext.wake"
QUEUE = "precontext:wake"

_TIMEOUT_SECONDS = 2


class _OwnSettingsOnly(AppLoader):  # type: ignore[misc]
    def read_configuration(self, *_: object) -> None:
        """Celery would take on the routes, imports and the rest of CELERY_CONFIG_MODULE."""


class _App(Celery):  # type: ignore[misc]
    """Celery's own choice of a broker would put the CELERY_BROKER_* variables first."""

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(self.conf["precontext_broker_url"], **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(self.conf["precontext_broker_url"], **options)


def celery_app(redis_url: str) -> Celery:
    # Not the current app: the user's own Celery set-up stays apart from ours.
    app = _App("precontext", set_as_current=False, fixups=[], loader=_OwnSettingsOnly)
    app.conf.update(
        precontext_broker_url=_broker_url(redis_url),
        # Left alone, kombu checks no certificate, and so gives the password to anyone.
        broker_use_ssl=_tls_options(redis_url),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "socket_timeout": 5 * _TIMEOUT_SECONDS,
            "max_retries": 0,
            # The user's own Celery workers must not restore our messages, nor we theirs.
            "unacked_key": "precontext:unacked",
            "unacked_index_key": "precontext:unacked_index",
            "unacked_mutex_key": "precontext:unacked_mutex",
        },
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1,
    )
    return app


def _tls_options(redis_url: str) -> dict[str, Any]:
    """As redis-py reads the address."""
    if not redis_url.startswith("rediss:"):
        return {}
    options = parse_url(redis_url)  # type: ignore[no-untyped-call]
    given = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return {"ssl_cert_reqs": "required"} | given


def _broker_url(redis_url: str) -> str:
    """Celery spells redis-py's unix:// addresses in a way of its own."""
    parts = urlsplit(redis_url)
    if parts.scheme == "rediss":  # Its TLS options would replace ours.
        return parts._replace(query="").geturl()
    if parts.scheme != "unix":
        return redis_url
    database = parse_qs(parts.query).get("db", ["0"])[0]
    return f"redis+socket://{parts.netloc}{parts.path}?virtual_host={database}"

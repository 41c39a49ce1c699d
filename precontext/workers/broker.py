"""Celery over Redis. Its one task carries no data: it tells a worker to look at the ledger."""

from urllib.parse import parse_qs, urlsplit

import redis
from celery import Celery

from precontext.schemas.errors import InvalidInput

WAKE_TASK = "precontext.wake"
QUEUE = "precontext:wake"

_TIMEOUT_SECONDS = 2


def connect_redis(redis_url: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> redis.Redis:
    try:
        return redis.Redis.from_url(
            redis_url,
            socket_timeout=timeout_seconds,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=None,
        )
    except ValueError:
        raise InvalidInput(
            "The Redis URL should look like redis://:password@host:6379/0."
        ) from None


def celery_app(redis_url: str) -> Celery:
    # Not the current app, and not `broker_url`: the user's own Celery set-up stays apart from ours.
    app = Celery("precontext", set_as_current=False, fixups=[])
    app.conf.update(
        broker_read_url=_broker_url(redis_url),
        broker_write_url=_broker_url(redis_url),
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


def _broker_url(redis_url: str) -> str:
    """Celery spells redis-py's unix:// addresses in a way of its own."""
    parts = urlsplit(redis_url)
    if parts.scheme != "unix":
        return redis_url
    database = parse_qs(parts.query).get("db", ["0"])[0]
    return f"redis+socket://{parts.netloc}{parts.path}?virtual_host={database}"

"""Asks the servers how they are. Each check returns what is wrong, or None."""

import psycopg
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.storage.database import connect
from precontext.storage.model_results import count_by_outcome
from precontext.storage.progress import count_by_status

TIMEOUT_SECONDS = 5


def database_problem(url: str) -> str | None:
    try:
        connect(url).close()
    except Unavailable as error:
        return f"PostgreSQL doesn't answer: {_cause(error)}"
    except InvalidInput:
        return "PRECONTEXT_DATABASE_URL isn't a valid postgresql:// URL."
    return None


def redis_problem(url: str) -> str | None:
    try:
        with redis.Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        ) as client:
            client.ping()
    except redis.RedisError as error:
        return f"Redis doesn't answer: {error}"
    except ValueError:
        return "PRECONTEXT_REDIS_URL isn't a valid redis://, rediss:// or unix:// URL."
    return None


def count_jobs(url: str) -> tuple[dict[str, int] | None, str | None]:
    """The number of jobs in each status, or why they can't be counted."""
    if problem := database_problem(url):
        return None, problem
    try:
        with connect(url) as connection:
            return count_by_status(connection), None
    except psycopg.errors.UndefinedTable:
        return None, "The database has no tables yet. Run `precontext migrate`."
    except (psycopg.Error, Unavailable) as error:
        return None, f"The jobs can't be counted: {_cause(error)}"


def count_model_summaries(url: str) -> dict[str, int] | None:
    """The parts that a model was asked for, by outcome. `count_jobs` names any problem."""
    try:
        with connect(url) as connection:
            return count_by_outcome(connection)
    except (psycopg.Error, Unavailable):
        return None


def _cause(error: Exception) -> str:
    """The driver's own words, without advice that is meant for a client."""
    return str(error.__context__ or error).partition("\n")[0]

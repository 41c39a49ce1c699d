"""A ledger with a bus of its own, whose events are consumed when the test says so."""

import json
from functools import cache
from uuid import uuid4

from ledger import Ledger

from precontext import Precontext
from precontext.storage import progress
from precontext.storage.database import connect
from precontext.storage.schema import migrate
from precontext.workers.bus import Consumer
from precontext.workers.erasure_jobs import release_parked
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner
from precontext.workers.streams import connect_redis


def event(write, /, **data):
    return {
        "specversion": "1.0",
        "id": uuid4().hex,
        "source": "test",
        "type": f"precontext.{write}",
        "data": data,
    }


class Bus:
    def __init__(self, redis_url, namespace):
        self.redis = connect_redis(redis_url)
        self.stream = f"precontext:{namespace}:events"
        self._dead_letters = f"precontext:{namespace}:dead-letters"

    def publish(self, *events):
        for each in events:
            self.redis.xadd(
                self.stream, {"event": each if isinstance(each, bytes) else json.dumps(each)}
            )

    def dead_letters(self):
        return [fields for _, fields in self.redis.xrange(self._dead_letters)]

    @property
    def waiting(self):
        return self.redis.xlen(self.stream)


@cache
def _own_database(stack_url):
    with connect(stack_url) as connection:
        connection.execute("CREATE DATABASE by_hand")
    url = stack_url.replace("/precontext?", "/by_hand?")
    migrate(url)
    return url


def _emptied_database(settings):
    """One for all tests: a new database for each would take most of their time."""
    url = _own_database(settings.find_database())
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'precontext'"
    with connect(url) as connection:
        connection.execute("SET session_replication_role = replica")  # No foreign keys.
        for (table,) in connection.execute(
            f"{query} AND tablename <> 'alembic_version'"
        ).fetchall():
            connection.execute(f"DELETE FROM precontext.{table}")
    return url


class BusLedger(Ledger):
    def __init__(self, settings, **given):
        database_url = _emptied_database(settings)
        self.redis_url = settings.find_redis().replace("db=0", "db=5")
        connect_redis(self.redis_url).flushdb()
        self._given = given | {"redis_url": self.redis_url, "database_url": database_url}
        super().__init__(settings.model_copy(update=self._given), database_url)
        self.pc, self.bus = self.client(), Bus(self.redis_url, "a")

    def client(self, namespace="a", **given):
        return Precontext(namespace, home=self.settings.home, **self._given | given)

    def consumer(self):
        self.bus.redis.delete("precontext:consumer")
        return Consumer(self.settings, self.database, lambda: None)

    def consume(self):
        consumer = self.consumer()
        while self.bus.waiting:
            consumer.step()

    def run_ready_jobs(self, **handlers):
        Runner(self.runtime, HANDLERS | handlers, lambda: None).drain()

    def settle(self, **handlers):
        """Consume all events, and run all jobs to their end."""
        self.consume()
        while (counts := self.database.read(progress.count_by_status))["queued"] + counts[
            "running"
        ]:
            release_parked(self.database, self.redis_url)
            self.run_ready_jobs(**handlers)

"""Runs jobs by hand, on a database that no worker touches."""

from precontext import Precontext
from precontext.storage import leases, progress
from precontext.storage.database import Database
from precontext.storage.turns import Turns
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner
from precontext.workers.runtime import Runtime


class Ledger:
    def __init__(self, settings, database_url):
        self.settings = settings.model_copy(
            update={"database_url": database_url, "job_attempts": 3}
        )
        self.database = Database(self.settings.find_database)
        self.runtime = Runtime(self.settings, self.database)

    def client(self, namespace="a"):
        return Precontext(
            namespace, home=self.settings.home, database_url=self.settings.database_url
        )

    def sql(self, query, *parameters):
        return self.database.read(lambda db: db.execute(query, parameters or None).fetchall())

    def claim(self, turns=None, lease_seconds=60):
        return self.database.write(lambda db: leases.claim(db, turns or Turns(), lease_seconds))

    def finish(self, claims, commit):
        self.database.write(lambda db: (leases.finish(db, claims), commit(db)))

    def drain(self, besides=0, **handlers):
        """Run all jobs to their end, besides so many that the test has claimed."""
        runner = Runner(self.runtime, HANDLERS | handlers, lambda: None)
        while (counts := self.database.read(progress.count_by_status))["queued"] + counts[
            "running"
        ] > besides:
            runner.drain()

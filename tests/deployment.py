"""One database of the cluster, with its jobs run by hand."""

import subprocess
import sys

from ledger import Ledger

from precontext import Precontext
from precontext.local.workers import environment
from precontext.settings import load_settings
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner


class Deployment(Ledger):
    def __init__(self, cluster, given=None):
        self.cluster, self.given = cluster, given or cluster.new_database()
        super().__init__(load_settings(**self.given), self.given["database_url"])

    @property
    def name(self):
        return self.sql("SELECT current_database()::text")[0][0]

    def changed(self, **overrides):
        """The same database, as a host with other settings sees it."""
        return Deployment(self.cluster, self.given | overrides)

    def client(self, namespace="a"):
        return Precontext(namespace, **self.given)

    def run_ready_jobs(self):
        Runner(self.runtime, HANDLERS, lambda: None).drain()

    def objects(self):
        return self.cluster.objects(self.given["blob_url"])

    def own_cache(self, folder):
        """A cache folder that shares only the exported model."""
        folder.mkdir(parents=True)
        (folder / "embedders").symlink_to(self.settings.cache_dir / "embedders")
        return folder

    def command(self, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "precontext", *arguments],
            env=environment(load_settings(**self.given)) | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if arguments[0] == "doctor" else None,
            text=True,
        )

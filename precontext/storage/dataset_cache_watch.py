"""Takes deleted datasets out of this host's cache, even if it never reads another."""

import os
import threading
import time
from contextlib import suppress

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings
from precontext.storage import dataset_cache
from precontext.storage.database import Database

SWEEP_SECONDS = 30.0

_watchers: dict[object, threading.Thread] = {}


def start(database: Database, settings: Settings) -> None:
    """One thread for each process, database and cache, for as long as the process lives."""

    def watch() -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            with suppress(Unavailable, OSError):
                database.read(lambda connection: dataset_cache.sweep(connection, settings))

    new = threading.Thread(target=watch, daemon=True)
    if _watchers.setdefault((os.getpid(), database, settings.cache_dir), new) is new:
        new.start()

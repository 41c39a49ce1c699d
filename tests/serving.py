"""The real HTTP service on loopback. Test modules import `service` from here."""

import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
import pytest
import uvicorn

from precontext import Precontext
from precontext.server.app import create_app
from precontext.storage import keys


@dataclass
class Service:
    url: str

    def key(self, pc: Precontext, read_only=False):
        return pc._database.write(lambda db: keys.create(db, pc.namespace, read_only=read_only))

    def http(self, pc: Precontext | None = None, read_only=False):
        """An HTTP client with a new key to the namespace of `pc`, or else with no key."""
        headers = {"Authorization": f"Bearer {self.key(pc, read_only)}"} if pc else {}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)


@contextmanager
def serving(settings):
    server = uvicorn.Server(uvicorn.Config(create_app(settings), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield Service(url)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def service(settings):
    with serving(settings) as running:
        yield running

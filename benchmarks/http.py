"""What HTTP adds to `assemble`: latency with one client, and throughput with 32.

The server is `precontext serve`, in one process, with a key check on each request. The clients
run on the same machine, and parse each answer. No cache is on, on either side.
"""

import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks import harness
from benchmarks.data import RetrievalSet, p50_p95, print_table, timed_ms
from precontext import Budget, Precontext
from precontext.settings import Settings
from precontext.storage import keys

CLIENTS = 32
ROUNDS = 4
SYSTEM = "Answer from the sources."
BUDGET = {"recall": 1_500}


class Caller:
    """One connection. A full HTTP client would take the cores that the server needs."""

    async def connect(self, port: int, key: str) -> "Caller":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        self._head = f"POST /v1/assemble HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {key}\r\n"
        return self

    async def assemble(self, query: str) -> bool:
        body = json.dumps({"query": query, "system": SYSTEM, "budget": BUDGET})
        self._writer.write(f"{self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length:")[2].split()[0])
        return "messages" in json.loads(await self._reader.readexactly(length))


@contextmanager
def serving(settings: Settings) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {"PRECONTEXT_HOME": str(settings.home), "PRECONTEXT_CACHE_MEGABYTES": "0"}
    command = [sys.executable, "-m", "precontext", "serve", "--port", str(port)]
    server = subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE)
    try:
        if not any(b"running on" in line for line in server.stderr):
            sys.exit("The server did not start.")
        yield port
    finally:
        server.terminate()
        server.communicate()


async def measure(pc: Precontext, port: int, queries: list[str]) -> None:
    def library(query: str) -> None:
        pc.assemble(query, system=SYSTEM, budget=Budget(**BUDGET))

    async def library_load(queries: list[str]) -> int:
        with ThreadPoolExecutor(CLIENTS) as threads:
            list(threads.map(library, queries))
        return 0

    async def http_load(queries: list[str]) -> int:
        async def errors(caller: Caller) -> int:
            return sum([not await caller.assemble(query) for query in left])

        left = iter(queries)
        return sum(await asyncio.gather(*map(errors, callers)))

    key = pc._database.write(lambda db: keys.create(db, pc.namespace, read_only=True))
    callers = [await Caller().connect(port, key) for _ in range(CLIENTS)]
    loads = {"library": library_load, "HTTP": http_load}
    for load in loads.values():
        await load(queries[: 3 * CLIENTS])

    # In turns, so that a machine's drifting speed affects both alike.
    times = {name: [] for name in loads}
    for query in queries:
        times["library"].append(timed_ms(library, query))
        started = time.perf_counter()
        assert await callers[0].assemble(query)
        times["HTTP"].append((time.perf_counter() - started) * 1000)
    rates, errors = {name: [] for name in loads}, dict.fromkeys(loads, 0)
    for _ in range(ROUNDS):
        for name, load in loads.items():
            started = time.perf_counter()
            errors[name] += await load(queries)
            rates[name].append(len(queries) / (time.perf_counter() - started))

    rate = {name: statistics.harmonic_mean(rates[name]) for name in loads}
    print_table(
        ["Through", "p50, ms", "p95, ms", f"Requests/s, {CLIENTS} clients", "Share", "Errors"],
        [
            [name, *p50_p95(times[name]), rate[name], rate[name] / rate["library"], errors[name]]
            for name in loads
        ],
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--set", default="xquad-en")
    parser.add_argument("--queries", type=int, default=300)
    arguments = parser.parse_args()
    data = RetrievalSet.load(arguments.data, arguments.set)
    queries = list(dict.fromkeys(query["text"] for query in data.queries))[: arguments.queries]
    with harness.running_stack(arguments.home) as settings, serving(settings) as port:
        harness.load(data, settings)
        pc = Precontext(data.name, home=settings.home, cache_megabytes=0)
        asyncio.run(measure(pc, port, queries))


if __name__ == "__main__":
    main()

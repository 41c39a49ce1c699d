"""Memory, latency and table sizes under a steady mix whose deletes keep the data's size level."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.data import p50_p95, print_table, timed_ms
from benchmarks.faults.running import new_tenants, settle_and_check
from benchmarks.faults.tenant import Tenant
from benchmarks.harness import running_stack
from precontext.local import stack
from precontext.settings import Settings
from precontext.storage.database import connect

_SAMPLES = 10
_TIMED_REQUESTS = 300
_LARGEST_TABLES = 10


def operate(tenants: list[Tenant], count: float, rate: float) -> None:
    shares = round(count / len(tenants)), rate / len(tenants)
    with ThreadPoolExecutor(len(tenants)) as pool:
        list(pool.map(lambda tenant: tenant.operate(*shares), tenants))


def at_rest(settings: Settings, tenants: list[Tenant]) -> tuple[dict[str, float], dict[str, float]]:
    """The cost of a request that no cache answers, and each table's megabytes."""
    for tenant in tenants:
        tenant.settle(600)
    pc, chats = tenants[0].pc, list(tenants[0].models[0].conversations)
    times = [
        timed_ms(
            pc.assemble, f"Has parcel {n} left?", conversation=chats[n % len(chats)], refresh=True
        )
        for n in range(_TIMED_REQUESTS)
    ]
    figures = dict(zip(["assemble p50, ms", "assemble p95, ms"], p50_p95(times), strict=True))
    with connect(settings.find_database()) as connection:
        (figures["Passages"],) = connection.execute(
            "SELECT count(*) FROM precontext.passages"
        ).fetchone()
        query = """
            SELECT relname, pg_total_relation_size(relid) / 1e6::float8 FROM pg_stat_user_tables
            WHERE schemaname = 'precontext'
        """
        return figures, dict(connection.execute(query).fetchall())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=20, help="operations a second")
    parser.add_argument("--fill", type=int, default=3_000, help="operations before the start")
    arguments = parser.parse_args()
    with running_stack(None, workers=2) as settings:
        tenants, status = new_tenants(settings, 2, seed=0), stack.status(settings)
        pids = {f"Worker {n}": pid for n, pid in enumerate(status.worker_pids, 1)}
        pids |= {"Supervisor": status.supervisor_pid, "Backend": None}
        # A worker that is restarted ends the run with an error, rather than look slim.
        watched = [psutil.Process(pid) for pid in pids.values()]
        operate(tenants, arguments.fill, 3 * arguments.rate)
        first, first_sizes = at_rest(settings, tenants)
        memory = []
        for sample in range(_SAMPLES + 1):
            if sample:
                operate(tenants, 60 * arguments.minutes * arguments.rate / _SAMPLES, arguments.rate)
            megabytes = [round(each.memory_info().rss / 1e6) for each in watched]
            memory.append([f"{arguments.minutes * sample / _SAMPLES:g}", *megabytes])
        last, last_sizes = at_rest(settings, tenants)
        problems = settle_and_check(tenants)
    print_table(["Minute", *(f"{name}, MB" for name in pids)], memory)
    rows = [[name, first[name], last[name]] for name in first]
    rows.append(["All tables, MB", sum(first_sizes.values()), sum(last_sizes.values())])
    for table in sorted(last_sizes, key=last_sizes.get, reverse=True)[:_LARGEST_TABLES]:
        rows.append([f"{table}, MB", first_sizes.get(table, 0), last_sizes[table]])
    print_table(["", "Start", "End"], [*rows, ["Differences from the model", "", len(problems)]])
    sys.exit("\n".join(problems[:40]) or None)


if __name__ == "__main__":
    main()

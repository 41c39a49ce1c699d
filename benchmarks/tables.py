"""Large generated tables: tokens, time to be ready, memory, and the time of queries and appends.

It also lists what is read from each file in DATA_FOLDER/tables.
"""

import csv
import statistics
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import duckdb
import psutil

from benchmarks import harness
from precontext import Precontext
from precontext.local import stack
from precontext.text.tokens import tokenizer_named

GROUPED = {
    "dataset": "orders",
    "group_by": ["region"],
    "metrics": [{"op": "sum", "column": "amount"}, {"op": "count"}],
}
ORDERS = """
    SELECT i AS order_id, 'C' || hash(i, 1) % 90000 AS customer,
        TIMESTAMP '2024-01-01' + to_seconds(i * 15) AS created_at,
        DATE '2024-01-01' + CAST(hash(i, 2) % 700 AS INT) AS shipped,
        ['east', 'west', 'north', '华南'][1 + CAST(hash(i, 3) % 4 AS INT)] AS region,
        'city ' || hash(i, 4) % 300 AS city, 'P' || hash(i, 5) % 2000 AS product,
        ['web', 'app', 'shop'][1 + CAST(hash(i, 6) % 3 AS INT)] AS channel,
        hash(i, 7) % 2 = 0 AS paid, hash(i, 8) % 20 AS quantity, hash(i, 9) % 100000 / 100 AS price,
        hash(i, 10) % 1000000 / 100 AS amount, hash(i, 11) % 30 / 100 AS discount,
        hash(i, 12) % 10000 / 100 AS tax, hash(i, 13) % 5 AS rating,
        hash(i, 14) % 9000000 / 1e5 AS latitude,
        lpad(CAST(hash(i, 15) % 99999 AS VARCHAR), 5, '0') AS zip,
        'leave it at door ' || hash(i, 16) % 5000 AS note
    FROM range({rows}) numbers(i)
"""


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_memory_of(processes, work):
    """The most that one of the processes holds with its children during the work, in bytes."""
    finished, peak = threading.Event(), [0]

    def with_children(process):
        with suppress(psutil.NoSuchProcess):
            return sum(each.memory_info().rss for each in [process, *process.children()])
        return 0

    def watch():
        while not finished.wait(0.05):
            peak[0] = max(peak[0], *map(with_children, processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        return work(), peak[0]
    finally:
        finished.set()
        watcher.join()


def workers_of(pc):
    return [psutil.Process(pid) for pid in stack.status(pc.settings).worker_pids]


def exact_totals(path):
    sums, counts = Counter(), Counter()
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        header = next(rows)
        region, amount = header.index("region"), header.index("amount")
        for row in rows:
            sums[row[region]] += Decimal(row[amount])
            counts[row[region]] += 1
    return sorted([region, float(sums[region]), counts[region]] for region in sums)


def measure(pc, rows, scratch):
    path = scratch / "orders.csv"
    duckdb.execute(f"COPY ({ORDERS.format(rows=rows)}) TO '{path}'")
    convert = f"COPY (FROM '{path}') TO '{scratch / 'orders.parquet'}'"
    baseline = min(timed(lambda: duckdb.connect().execute(convert)) for _ in range(2))
    ready, memory = peak_memory_of(
        workers_of(pc), lambda: timed(lambda: pc.add_dataset("orders", path).wait())
    )
    answer = pc.call_tool("aggregate_query", GROUPED)
    query = statistics.median(
        timed(lambda: pc.call_tool("aggregate_query", GROUPED)) for _ in range(9)
    )
    tokens = tokenizer_named().count(pc.profile("orders") + answer.text)
    batch = [{"created_at": "2026-01-01 10:00", "region": "east", "amount": 1.5}] * 100
    append = statistics.median(
        timed(lambda: pc.append_rows("orders", batch).wait()) for _ in range(5)
    )
    pc.delete_dataset("orders")
    is_exact = sorted(answer.rows) == exact_totals(path)
    print(
        f"| {rows:,} × 18 | {path.stat().st_size / 1e6:.0f} | {baseline:.2f} | {ready:.2f} "
        f"({ready / baseline:.1f}×) | {memory / 1e6:,.0f} | {query * 1e3:.0f} | {append * 1e3:.0f} "
        f"| {tokens:,} | {'yes' if is_exact else 'NO'} |"
    )


def main(folder, sizes, settings):
    pc = Precontext(f"benchmark-{uuid4().hex}", home=settings.home)
    with pc, tempfile.TemporaryDirectory() as scratch:
        print("| File | Rows | Columns | Profile, tokens |\n|---|---|---|---|")
        for path in sorted((folder / "tables").iterdir()):
            pc.add_dataset("file", path).wait()
            (info,) = pc.list_datasets()
            kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(info.columns.values()).items())
            tokens = tokenizer_named().count(pc.profile("file"))
            print(f"| {path.name} | {info.rows:,} | {kinds} | {tokens:,} |")
        pc.delete_dataset("file")
        print(
            "\n| Table | CSV, MB | DuckDB to Parquet, s | Ready, s | Worker's peak, MB "
            "| Grouped query, ms | 100 rows appended, ms | Profile and answer, tokens | Exact |"
        )
        print("|---" * 9 + "|")
        for rows in sizes:
            measure(pc, rows, Path(scratch))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[500_000, 2_000_000])
    arguments = parser.parse_args()
    with harness.running_stack(arguments.home) as running:
        main(arguments.data, arguments.rows, running)

"""Totals that only grow, for all processes together.

A writer appends what it adds, so writers never wait for one another's counters. Workers fold the
additions into the totals, and a reader sums both, so it sees the same figure before and after.
"""

import json
from collections.abc import Sequence
from typing import Any

from precontext.storage.database import Connection, int_array, rows
from precontext.telemetry import measures

_FOLD_AFTER_SECONDS = 2.0
_MOST_IN_A_FOLD = 2_000


def add(connection: Connection, namespace: str, amounts: measures.Amounts) -> None:
    if amounts:
        query = "INSERT INTO precontext.counter_additions (namespace, amounts) VALUES (%s, %s)"
        connection.execute(query, (namespace, json.dumps(amounts)))


def add_jobs(connection: Connection, namespace: str, job_ids: Sequence[int]) -> None:
    """Call last in the jobs' commit. Parts of jobs, and jobs that will run again, don't count."""
    query = """
        SELECT kind, greatest(extract(epoch FROM finished_at - created_at), 0)::float8
        FROM precontext.jobs WHERE id = ANY(%s::bigint[]) AND status = 'done' AND parent_id IS NULL
    """
    add(connection, namespace, measures.of_jobs(rows(connection, query, (int_array(job_ids),))))


def fold(connection: Connection, after_seconds: float = _FOLD_AFTER_SECONDS) -> None:
    """Once the oldest addition has that age, so that the totals' rows are seldom rewritten."""
    connection.execute(
        """
        WITH folded AS (
            DELETE FROM precontext.counter_additions WHERE id = ANY(ARRAY(
                SELECT id FROM precontext.counter_additions
                WHERE (SELECT created_at FROM precontext.counter_additions ORDER BY id LIMIT 1)
                    <= now() - make_interval(secs => %s)
                ORDER BY id LIMIT %s::integer FOR UPDATE SKIP LOCKED
            )) RETURNING namespace, amounts
        )
        INSERT INTO precontext.counters AS counter
        SELECT namespace, key, sum(value::numeric) FROM folded, jsonb_each(amounts)
        GROUP BY 1, 2 ORDER BY 1, 2  -- In one order, so that two folds can't deadlock.
        ON CONFLICT (namespace, series) DO UPDATE SET value = counter.value + excluded.value
        """,
        (float(after_seconds), _MOST_IN_A_FOLD),
    )


def totals(connection: Connection, namespace: str | None) -> list[tuple[Any, ...]]:
    """The namespace, series and value of each, in one namespace or in all."""
    query = f"""
        SELECT namespace, series, sum(value)::float8 FROM (
            SELECT namespace, series, value FROM precontext.counters
            UNION ALL
            SELECT namespace, key COLLATE "C", value::numeric
            FROM precontext.counter_additions, jsonb_each(amounts)
        ) total WHERE {within(namespace)} GROUP BY 1, 2
    """
    return rows(connection, query, {"namespace": namespace})


def count_jobs_done(connection: Connection) -> int:
    """Ever, in all namespaces, without their parts."""
    count = 0.0
    for _, series, value in totals(connection, None):
        name, *parts = json.loads(series)
        count += value * (name == measures.JOBS.name and parts[-1] != measures.SUM)
    return round(count)


def within(namespace: str | None) -> str:
    """A condition on the parameter `namespace`. None stands for all."""
    return "true" if namespace is None else "namespace = %(namespace)s"

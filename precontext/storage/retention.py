"""Removes the rows that have served their time, a small batch in each transaction."""

from dataclasses import dataclass

from precontext.settings import Settings
from precontext.storage.database import Connection
from precontext.storage.failures import HAS_NO_SOURCE
from precontext.storage.jobs import Kind

BATCH_ROWS = 1_000

# The newest job stays: its id tells waits and the HTTP service which ids were given out.
_IS_NOT_NEWEST = "id < (SELECT max(id) FROM precontext.jobs)"
# Any write may bring a merge or a graph's job anew, but only a delete one that purges its terms.
_HAS_NOTHING_TO_PURGE = f"""CASE WHEN kind = '{Kind.TIDY_INDEX}' THEN NOT EXISTS (
    SELECT FROM precontext.dead_passages WHERE scope_id = job.subject::bigint
) ELSE false END"""
# A part has passed its cause to its job, and the next usage brings a margin's job anew.
_IS_SPARE = f"parent_id IS NOT NULL OR kind = '{Kind.LEARN_MARGIN}'"


@dataclass(frozen=True, slots=True)
class Rule:
    table: str
    time_column: str
    days: float
    condition: str = "true"


def rules(settings: Settings) -> list[Rule]:
    """A job that is gone reads as done, so a failed one stays while it explains anything."""
    done = f"status = 'done' AND {_IS_NOT_NEWEST}"
    explains_nothing = f"{_IS_SPARE} OR {_HAS_NOTHING_TO_PURGE} OR {HAS_NO_SOURCE}"
    moot = f"status = 'failed' AND {_IS_NOT_NEWEST} AND ({explains_nothing})"
    chosen = [
        Rule("jobs", "finished_at", settings.keep_jobs_days, done),
        Rule("jobs", "finished_at", settings.keep_jobs_days, moot),
        Rule("usage", "recorded_at", settings.keep_usage_days),
    ]
    if settings.keep_event_ids_days:
        chosen.append(Rule("seen_events", "seen_at", settings.keep_event_ids_days))
    return chosen


def remove_batch(connection: Connection, rule: Rule) -> int:
    """Returns how many rows went. Several workers may do this at once."""
    query = f"""
        DELETE FROM precontext.{rule.table} WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM precontext.{rule.table} job
            WHERE {rule.time_column} < now() - %s::float8 * interval '1 day' AND {rule.condition}
            ORDER BY {rule.time_column} LIMIT {BATCH_ROWS} FOR UPDATE SKIP LOCKED
        ))
    """
    return connection.execute(query, (float(rule.days),)).rowcount

"""Recorded usage, its report, and the margins for estimated counts."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from precontext.schemas.usage import Margin, ModelUsage, NewUsage, Percentiles, Period
from precontext.storage import counters, jobs
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.telemetry import measures

# In a shorter prompt, a provider's fixed overhead would pass for a difference in tokenizers.
_SHORTEST_SAMPLE_TOKENS = 100

_IN_PERIOD = """
    namespace = %(namespace)s
    AND created_at >= coalesce(%(since)s::timestamptz, '-infinity')
    AND created_at < coalesce(%(until)s::timestamptz, 'infinity')
"""
_PERCENTILES = "percentile_cont(ARRAY[0.5, 0.95, 0.99]) WITHIN GROUP"


def record(connection: Connection, author: Author, usage: NewUsage) -> list[int]:
    """A repeat of an id changes nothing."""
    is_sample = bool(usage.input_tokens) and (usage.counted_tokens or 0) >= _SHORTEST_SAMPLE_TOKENS
    is_new = scalar(
        connection,
        """
        INSERT INTO precontext.usage (
            namespace, id, created_at, model, outcome, input_tokens, output_tokens, cached_tokens,
            cache_write_tokens, cost_usd, time_to_first_token_seconds, latency_seconds,
            counted_tokens, tokens_by_slot, uncompressed_tokens, assembly_seconds, is_estimate
        ) VALUES (
            %(namespace)s, %(id)s, coalesce(%(created_at)s::timestamptz, now()), %(model)s,
            %(outcome)s, %(input_tokens)s::integer, %(output_tokens)s::integer,
            %(cached_tokens)s::integer, %(cache_write_tokens)s::integer, %(cost_usd)s,
            %(time_to_first_token_seconds)s, %(latency_seconds)s, %(counted_tokens)s::integer,
            %(tokens_by_slot)s::jsonb, %(uncompressed_tokens)s::integer, %(assembly_seconds)s,
            %(is_estimate)s
        )
        ON CONFLICT DO NOTHING RETURNING true
        """,
        usage.model_dump()
        | {
            "namespace": author.namespace,
            "cost_usd": usage.cost(),
            "tokens_by_slot": json.dumps(usage.tokens_by_slot),
        },
    )
    if is_new:
        counters.add(connection, author.namespace, measures.of_usage(usage))
    if not (is_new and usage.is_estimate and is_sample):
        return []
    job = NewJob(Kind.LEARN_MARGIN, usage.model, Priority.UPKEEP)
    return [jobs.add_upkeep(connection, author, job)]


def latest_ratios(connection: Connection, namespace: str, model: str, limit: int) -> list[float]:
    """The provider's counts over our estimates."""
    query = """
        SELECT input_tokens::float8 / counted_tokens FROM precontext.usage
        WHERE namespace = %s AND model = %s AND is_estimate
            AND input_tokens > 0 AND counted_tokens >= %s::integer
        ORDER BY created_at DESC LIMIT %s::integer
    """
    return column(connection, query, (namespace, model, _SHORTEST_SAMPLE_TOKENS, limit))


def margin(connection: Connection, namespace: str, model: str) -> Margin:
    query = "SELECT factor, version FROM precontext.margins WHERE namespace = %s AND model = %s"
    found = rows(connection, query, (namespace, model))
    return Margin(*found[0]) if found else Margin()


def lock_margin(connection: Connection, namespace: str, model: str) -> Margin:
    query = """
        INSERT INTO precontext.margins AS margin VALUES (%s, %s, 1, 0)
        ON CONFLICT (namespace, model) DO UPDATE SET version = margin.version
        RETURNING factor, version
    """
    return Margin(*rows(connection, query, (namespace, model))[0])


def replace_margin(connection: Connection, namespace: str, model: str, factor: float) -> None:
    query = """
        UPDATE precontext.margins SET factor = %s, version = version + 1
        WHERE namespace = %s AND model = %s
    """
    connection.execute(query, (factor, namespace, model))


def report(connection: Connection, namespace: str, period: Period) -> dict[str, ModelUsage]:
    scope = {"namespace": namespace, "since": _time(period.since), "until": _time(period.until)}
    outcomes = _by_model(connection, "outcome, count(*) FROM precontext.usage", scope)
    slots = _by_model(
        connection,
        "key, sum(value::integer) FROM precontext.usage, jsonb_each_text(tokens_by_slot)",
        scope,
    )
    found = rows(
        connection,
        f"""
        SELECT model, count(*), avg((outcome = 'ok')::integer)::float8,
               coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
               sum(cached_tokens), sum(cache_write_tokens),
               sum(cached_tokens)::float8 / nullif(sum(input_tokens), 0),
               sum(cost_usd), count(input_tokens) FILTER (WHERE cost_usd IS NULL),
               sum(input_tokens) FILTER (WHERE counted_tokens > 0)::float8
                   / nullif(sum(counted_tokens) FILTER (WHERE input_tokens > 0), 0),
               coalesce(sum(counted_tokens), 0),
               coalesce(sum(coalesce(uncompressed_tokens, counted_tokens)), 0),
               {_PERCENTILES} (ORDER BY time_to_first_token_seconds),
               {_PERCENTILES} (ORDER BY latency_seconds),
               {_PERCENTILES} (ORDER BY assembly_seconds)
        FROM precontext.usage WHERE {_IN_PERIOD} GROUP BY model ORDER BY model
        """,
        scope,
    )
    reports = {}
    for model, *figures, first_token, latency, assembly in found:
        spreads = [each and Percentiles(*each) for each in (first_token, latency, assembly)]
        figures += [outcomes[model], slots[model], *spreads, margin(connection, namespace, model)]
        reports[model] = ModelUsage(*figures)
    return reports


def _by_model(
    connection: Connection, selection: str, scope: dict[str, Any]
) -> dict[str, dict[Any, int]]:
    totals: dict[str, dict[Any, int]] = defaultdict(dict)
    query = f"SELECT model, {selection} WHERE {_IN_PERIOD} GROUP BY 1, 2 ORDER BY 1, 2"
    for model, name, total in rows(connection, query, scope):
        totals[model][name] = total
    return totals


def _time(given: datetime | timedelta | None) -> datetime | None:
    return datetime.now(UTC) - given if isinstance(given, timedelta) else given

"""Reads of a dataset that need more than its stored views."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from precontext.datasets.aggregates import aggregate_query
from precontext.datasets.answers import result_of
from precontext.datasets.arguments import AggregateQuery, SeriesQuery
from precontext.datasets.charts import Charter
from precontext.datasets.engine import first_line
from precontext.datasets.external import open_external
from precontext.datasets.filters import between
from precontext.datasets.profiles import render_profile
from precontext.datasets.series import Plan, read_series
from precontext.datasets.series_queries import query_series
from precontext.datasets.state import Layout, State
from precontext.datasets.tables import Table, open_parquet
from precontext.datasets.views import default_charter
from precontext.schemas.datasets import Chart, ChartRequest
from precontext.schemas.errors import BudgetTooSmall, InvalidInput
from precontext.schemas.tools import ToolResult
from precontext.settings import Settings
from precontext.storage import dataset_cache, dataset_cache_watch, datasets
from precontext.storage.database import Connection, Database
from precontext.text.tokens import tokenizer_named

_NO_SERIES = "A chart needs a column of times and one of numbers, and {!r} has no rows with both."


class DatasetReader:
    def __init__(self, database: Database, namespace: str, settings: Settings, id: str) -> None:
        self._database, self._namespace, self._settings = database, namespace, settings
        self._id = id
        dataset_cache_watch.start(database, settings)

    def query(self, query: AggregateQuery | SeriesQuery) -> ToolResult:
        with self._open() as (table, plan):
            if isinstance(query, AggregateQuery):
                return result_of(self._id, aggregate_query(table, query))
            return result_of(self._id, query_series(table, query, plan))

    def profile(self, max_tokens: int) -> str:
        state = self._state()
        text = render_profile(self._id, state.table, state.profile, max_tokens, tokenizer_named())
        if text is None:
            raise BudgetTooSmall(f"No profile fits {max_tokens} tokens. Allow about 100 or more.")
        return text

    def chart(self, request: ChartRequest) -> Chart:
        if request == ChartRequest(max_tokens=request.max_tokens):
            charter = default_charter(self._id, self._state(), request.max_tokens)
        else:
            charter = self._charter_from_rows(request)
        if charter is None:
            raise InvalidInput(_NO_SERIES.format(self._id))
        chart = charter.chart(request.max_tokens, tokenizer_named(), request.method)
        if chart is None:
            raise BudgetTooSmall(
                f"No chart fits {request.max_tokens} tokens. Allow about 200 or more."
            )
        return chart

    def _charter_from_rows(self, request: ChartRequest) -> Charter | None:
        with self._open() as (table, usual):
            schema = table.schema
            time = request.time_column or (usual and usual.time)
            values = request.columns or (usual and usual.values)
            if not (time and values):
                return None
            by = request.by or (usual.by if usual else None)
            clock = usual.clock if usual and time == usual.time else None
            plan = Plan(time=time, values=values, by=by, clock=clock)
            zone = request.timezone or schema.zone
            span = between(table, plan.axis(schema), request.start, request.end, zone)
            series = read_series(table, plan, span, is_whole=request.method == "lttb")
        if not series:
            return None
        return Charter(self._id, schema, plan, series, request.max_tokens, request.timezone)

    def _state(self) -> State:
        stored = self._database.read_replica(
            lambda db: datasets.ready(db, self._namespace, self._id, "state")
        )
        return State.model_validate_json(stored)

    @contextmanager
    def _open(self) -> Iterator[tuple[Table, Plan | None]]:
        settings = self._settings
        with dataset_cache.workspace(settings) as space:

            def fetch(connection: Connection) -> Layout:
                stored = datasets.ready(connection, self._namespace, self._id, "layout")
                layout = Layout.model_validate_json(stored)
                space.fetch(connection, [part.file for part in layout.table.parts])
                return layout

            layout = self._database.read_replica(fetch)
            if layout.table.source.url:
                with open_external(layout.table, settings.dataset_query_seconds) as external:
                    yield external, layout.plan
                return
            try:
                with open_parquet(layout.table, space.folder, settings) as table:
                    yield table, layout.plan
            except duckdb.DataError as error:  # Such as a sum beyond the largest number.
                raise InvalidInput(f"This can't be computed: {first_line(error)}") from None

"""The tools as a model sees them, and their arguments, checked. This loads nothing heavy."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from precontext.datasets.periods import Period
from precontext.schemas.datasets import Name, TimeZone
from precontext.schemas.values import Id

MAX_ROWS = 50

MetricOp = Literal["count", "count_distinct", "sum", "avg", "min", "max", "p50", "p95"]
SeriesOp = Literal["min", "max", "avg", "p50", "p95", "sum", "count", "delta_pct", "anomalies"]
FilterOp = Literal[
    "=", "!=", ">", ">=", "<", "<=", "in", "not_in", "between", "contains", "is_null", "not_null"
]

# Models use these too, and a round of correction costs more than knowing them.
_SYNONYMS = {
    **{"mean": "avg", "average": "avg", "median": "p50", "total": "sum", "anomaly": "anomalies"},
    **{"distinct": "count_distinct", "nunique": "count_distinct", "not in": "not_in"},
    **{"==": "=", "eq": "=", "ne": "!=", "neq": "!=", "<>": "!=", "is_not_null": "not_null"},
    **{"gt": ">", "gte": ">=", "ge": ">=", "lt": "<", "lte": "<=", "le": "<="},
}
_Canonical = BeforeValidator(lambda op: _SYNONYMS.get(str(op).lower(), str(op).lower()))
_Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_Time = Annotated[Name, BeforeValidator(str)]
Scalar = bool | int | Annotated[float, Field(allow_inf_nan=False)] | Name


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Models in strict mode send null for what they leave out."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class Metric(_Arguments):
    op: Annotated[MetricOp, _Canonical]
    column: Name | None = None


class Filter(_Arguments):
    column: Name
    op: Annotated[FilterOp, _Canonical] = "="
    value: Annotated[list[Scalar], _Listed, Field(max_length=500)] = []


class Histogram(_Arguments):
    column: Name
    bins: int = Field(default=10, ge=1, le=MAX_ROWS)


class _Query(_Arguments):
    dataset: Id
    filters: Annotated[list[Filter], _Listed, Field(max_length=20)] = []
    timezone: TimeZone | None = None


class AggregateQuery(_Query):
    group_by: Annotated[list[Name], _Listed, Field(max_length=6)] = []
    metrics: Annotated[list[Metric], _Listed, Field(max_length=12)] = []
    period: Period | None = None
    top_k: int | None = Field(default=None, ge=1)
    order: Literal["desc", "asc"] | None = None
    histogram: Histogram | None = None


class SeriesQuery(_Query):
    op: Annotated[SeriesOp, _Canonical]
    column: Name | None = None
    start: _Time | None = Field(default=None, validation_alias=AliasChoices("from", "start"))
    end: _Time | None = Field(default=None, validation_alias=AliasChoices("to", "end"))
    group_by: Annotated[list[Name], _Listed, Field(max_length=3)] = []
    time_column: Name | None = None


TOOL_ARGUMENTS: dict[str, type[AggregateQuery | SeriesQuery]] = {
    "aggregate_query": AggregateQuery,
    "query_series": SeriesQuery,
}


def tool_definitions(dataset_ids: list[str], with_series: bool) -> list[dict[str, Any]]:
    """In OpenAI's format. Every word costs tokens in every prompt."""
    text = {"type": "string"}
    condition = _object(
        ["column", "op"],
        column=text,
        op=_one_of(FilterOp),
        value={"description": "A list for in, not_in and between"},
    )
    shared = {"filters": _list(condition), "timezone": text | {"description": "IANA name"}}
    dataset = {"type": "string", "enum": dataset_ids}
    aggregate = _object(
        ["dataset"],
        dataset=dataset,
        metrics=_list(_object(["op"], op=_one_of(MetricOp), column=text)),
        group_by=_list(text),
        period=_one_of(Period) | {"description": "For a time column in group_by"},
        top_k={"type": "integer", "description": "By the first metric; the rest become (other)"},
        order={"type": "string", "enum": ["desc", "asc"]},
        histogram=_object(["column"], column=text, bins={"type": "integer"}),
        **shared,
    )
    series = _object(
        ["dataset", "op"],
        dataset=dataset,
        op=_one_of(SeriesOp),
        column=text,
        **{"from": text | {"description": "ISO date or time"}},
        to=text | {"description": "Inclusive"},
        group_by=_list(text) | {"description": "hour, day, week, month, quarter, year or a column"},
        time_column=text,
        **shared,
    )
    tools = [("aggregate_query", "Exact figures from all rows of a dataset.", aggregate)]
    if with_series:
        tools.append(("query_series", "Exact figures of a column over time.", series))
    return [
        {"type": "function", "function": {"name": name, "description": about, "parameters": schema}}
        for name, about, schema in tools
    ]


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _one_of(options: Any) -> dict[str, Any]:
    return {"type": "string", "enum": list(get_args(options))}

"""A dataset's profile and chart, printed and counted in several sizes for prompts."""

from collections.abc import Iterable

from pydantic import TypeAdapter

from precontext.datasets.charts import Charter, remark_on
from precontext.datasets.profiles import render_profile
from precontext.datasets.state import State
from precontext.schemas.dataset_views import View, Views
from precontext.schemas.results import Points
from precontext.text.markup import counting_label
from precontext.text.tokens import tokenizer_named

_PROFILE_TOKENS = (1_200, 800, 500, 250, 100)
_CHART_TOKENS = (2_000, 1_200, 600, 300)
_TOKENIZERS = ("o200k_base", "cl100k_base")
_POINTS = TypeAdapter(Points)


def views_of(dataset_id: str, state: State) -> Views:
    schema, profile, tokenizer = state.table, state.profile, tokenizer_named()
    profiles = [
        render_profile(dataset_id, schema, profile, size, tokenizer) for size in _PROFILE_TOKENS
    ]
    charter = default_charter(dataset_id, state, _CHART_TOKENS[0])
    charts = [charter.chart(size, tokenizer) for size in _CHART_TOKENS] if charter else []
    return Views(
        profiles=_counted(profiles),
        charts=_counted(chart.text for chart in charts if chart),
        points_json=_POINTS.dump_json(charts[0].points).decode() if charts and charts[0] else "{}",
        has_series=state.plan is not None,
        charted=state.plan.values if state.plan else [],
    )


def default_charter(dataset_id: str, state: State, max_tokens: int) -> Charter | None:
    if not (state.plan and state.series):
        return None
    remark = remark_on(state.plan, state.table, state.profile)
    return Charter(dataset_id, state.table, state.plan, state.series, max_tokens, remark=remark)


def _counted(texts: Iterable[str | None]) -> list[View]:
    tokenizers = [tokenizer_named(name) for name in _TOKENIZERS]
    return [
        View(text=text, tokens={counting_label(each): each.count(text) for each in tokenizers})
        for text in dict.fromkeys(filter(None, texts))
    ]

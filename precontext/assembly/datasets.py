"""Datasets in a prompt. All of it comes from stored views: no row is read here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from precontext.datasets.arguments import tool_definitions
from precontext.datasets.formatting import block
from precontext.datasets.routing import route
from precontext.schemas.dataset_views import View, Views
from precontext.schemas.results import Points
from precontext.storage import datasets as dataset_store
from precontext.storage.database import Connection
from precontext.text.markup import counting_label
from precontext.text.tokens import Tokenizer

MAX_TOOL_ROUNDS = 8
ANSWER_NOW = "<note>\nYou have used all tool calls. Answer now from the results so far.\n</note>\n"

_POINTS = TypeAdapter(Points)


@dataclass(frozen=True, slots=True)
class Dataset:
    id: str
    views: Views | None
    """None until a worker has read it."""
    is_behind: bool
    """Whether accepted writes are not in the views yet."""


@dataclass(frozen=True, slots=True)
class Piece:
    dataset_id: str
    text: str
    tokens: int
    shortened: bool


@dataclass(frozen=True, slots=True)
class Block:
    """Starts with `<` and ends with a line break, so its count adds to its neighbours'."""

    pieces: list[Piece] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces)


@dataclass(frozen=True, slots=True)
class Tail:
    block: Block
    wants_recall: bool
    points: dict[str, Points]
    """For the front end to draw, by dataset. They are not in the prompt."""


def read_datasets(connection: Connection, namespace: str, ids: Sequence[str]) -> list[Dataset]:
    """Raises NotFound for an unknown id, and JobFailed for a dataset that could never be read."""
    found = dataset_store.artifacts(connection, namespace, ids, "views") if ids else {}
    return [
        Dataset(id, Views.model_validate_json(views) if views else None, is_behind)
        for id in dict.fromkeys(ids)
        for views, is_behind in [found[id]]
    ]


def tools_for(datasets: Sequence[Dataset]) -> list[dict[str, Any]]:
    with_series = any(each.views and each.views.has_series for each in datasets)
    return tool_definitions([each.id for each in datasets], with_series) if datasets else []


def profiles_of(datasets: Sequence[Dataset], max_tokens: int, tokenizer: Tokenizer) -> Block:
    """For the prompt's prefix: it doesn't depend on the question."""
    sizes = {
        each.id: each.views.profiles if each.views else [_remark(each, "It is still being read.")]
        for each in datasets
    }
    return _largest_that_fit(sizes, max_tokens, tokenizer)


def tail_for(
    datasets: Sequence[Dataset], question: str, max_tokens: int, tokenizer: Tokenizer
) -> Tail:
    """What goes before the question. If it names some of the datasets, only those count."""
    wanted = route(question)
    charted = [(each, each.views) for each in datasets if each.views and each.views.charts]
    folded = question.casefold()
    named = [
        (each, views)
        for each, views in charted
        if any(len(name) > 1 and name.casefold() in folded for name in (each.id, *views.charted))
    ]
    sizes, points = {}, {}
    for each, views in named or charted:
        if wanted.wants_points:
            points[each.id] = _POINTS.validate_json(views.points_json)
            sizes[each.id] = [_remark(each, "The application has the points to draw its chart.")]
        if wanted.wants_chart:
            sizes[each.id] = views.charts
    return Tail(_largest_that_fit(sizes, max_tokens, tokenizer), wanted.wants_recall, points)


def _remark(dataset: Dataset, text: str) -> View:
    return View(text=block(dataset.id, "note", text), tokens={})


def _largest_that_fit(sizes: dict[str, list[View]], max_tokens: int, tokenizer: Tokenizer) -> Block:
    """The largest piece steps down until all fit. If even the smallest don't, the last ones go."""
    label = counting_label(tokenizer)
    options = {
        id: [
            Piece(id, view.text, view.tokens.get(label) or tokenizer.count(view.text), at > 0)
            for at, view in enumerate(views)
        ]
        for id, views in sizes.items()
        if views
    }
    while sum(pieces[0].tokens for pieces in options.values()) > max_tokens:
        if can_shrink := [pieces for pieces in options.values() if len(pieces) > 1]:
            max(can_shrink, key=lambda pieces: pieces[0].tokens).pop(0)
        elif options:
            options.popitem()
        else:
            break
    return Block([pieces[0] for pieces in options.values()])

"""The datasets' share of the tool slot: profiles in the prefix, and a chart in the tail."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from precontext.assembly import datasets
from precontext.assembly.blocks import Block, counted
from precontext.datasets.routing import route
from precontext.schemas.results import Points, Source
from precontext.storage.database import Connection
from precontext.text.terms import passage_terms, query_terms
from precontext.text.tokens import Tokenizer

_LONGEST_CHART_TOKENS = 2_000


@dataclass(frozen=True, slots=True)
class DataSlot:
    datasets: list[datasets.Dataset]
    question: str

    @classmethod
    def read(
        cls, connection: Connection, namespace: str, ids: Sequence[str], question: str
    ) -> "DataSlot":
        return cls(datasets.read_datasets(connection, namespace, ids), question)

    @property
    def wants_recall(self) -> bool:
        """ "How many days of leave…" asks for a figure too, but not one of these tables'."""
        if not self.datasets or route(self.question).wants_recall:
            return True
        profiles = (
            each.views.profiles[0].text
            for each in self.datasets
            if each.views and each.views.profiles
        )
        known = set().union(*map(_terms_of, profiles))
        asked = [term for term in query_terms(self.question[:500]) if len(term) > 1]
        return 3 * len(known.intersection(asked)) < len(asked)

    def tools(self) -> list[dict[str, Any]]:
        return datasets.tools_for(self.datasets)

    @property
    def has_charts(self) -> bool:
        return any(each.views and each.views.charts for each in self.datasets)

    def chart_room(self, room: int) -> int:
        return min(max(room, 0) // 2, _LONGEST_CHART_TOKENS) if self.has_charts else 0

    def profiles(self, room: int, tokenizer: Tokenizer) -> Block:
        found = datasets.profiles_of(self.datasets, room, tokenizer)
        left_out = counted(len(self.datasets) - len(found.pieces), "profiles left out")
        return _as_block(found, "profiles") + Block(compression=left_out)

    def tail(self, room: int, tokenizer: Tokenizer) -> tuple[Block, dict[str, Points]]:
        if not self.datasets:
            return Block(), {}
        tail = datasets.tail_for(self.datasets, self.question, room, tokenizer)
        return _as_block(tail.block, "charts"), tail.points


@lru_cache(maxsize=64)
def _terms_of(profile: str) -> frozenset[str]:
    return frozenset(passage_terms(profile))


def _as_block(found: datasets.Block, what: str) -> Block:
    sources = [
        Source(
            "tool", "dataset", piece.tokens, shortened=piece.shortened, dataset_id=piece.dataset_id
        )
        for piece in found.pieces
    ]
    smaller = counted(sum(source.shortened for source in sources), f"{what} in a smaller size")
    return Block(found.text, found.tokens, sources, smaller)

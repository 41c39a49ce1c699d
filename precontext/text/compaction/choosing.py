"""Which parts of a JSON value are wanted: chosen keys, and the fields of search results."""

from collections.abc import Collection
from typing import Any

from precontext.text.compaction.json_text import Number

_TITLES = ("title", "name", "headline", "标题")
_LINKS = ("link", "url", "href", "html_url", "uri", "链接")
_SNIPPETS = ("snippet", "摘要", "excerpt", "summary", "description", "content", "body", "text")
# A longer list with links and figures is a table of things, unless it says that it has snippets.
_MOST_RESULTS = 20
_RANKING_KEYS = ("id", "score", "rank", "position", "index")
_FAILURES = frozenset(("error", "fatal", "critical", "failed", "failure", "失败", "错误"))
_ABSENT = object()


def only_keys(value: Any, keys: Collection[str]) -> tuple[Any, list[str]]:
    """The value with only these names or dotted paths, or None, and the names left out."""
    left_out: dict[str, None] = {}
    endings = tuple(f".{key}" for key in keys)

    def keep(value: Any, path: str) -> Any:
        if isinstance(value, list):
            items = [keep(item, path) for item in value]
            if all(item is _ABSENT for item in items):
                return _ABSENT
            # Rows without the keys still count.
            return [{} if item is _ABSENT else item for item in items]
        if not isinstance(value, dict):
            return _ABSENT
        kept = {}
        for key, item in value.items():
            inner = f"{path}.{key}"
            chosen = item if inner.endswith(endings) else keep(item, inner)
            if chosen is _ABSENT:
                left_out[key] = None
            else:
                kept[key] = chosen
        return kept or _ABSENT

    kept = keep(value, "")
    return None if kept is _ABSENT else kept, list(left_out)


def result_fields(items: list[Any]) -> list[str]:
    """The keys of title, link and snippet if the items are search results, or else nothing."""
    if not all(isinstance(item, dict) for item in items):
        return []
    names = {key.lower(): key for item in items[:5] for key in item if isinstance(item[key], str)}
    title, link, snippet = (
        next((names[name] for name in choices if name in names), None)
        for choices in (_TITLES, _LINKS, _SNIPPETS)
    )
    if not link or not (snippet or "title" in names):
        return []
    has_figures = any(
        isinstance(value, Number) and key not in _RANKING_KEYS for key, value in items[0].items()
    )
    if len(items) > _MOST_RESULTS and has_figures and snippet not in _SNIPPETS[:2]:
        return []
    return [key for key in (title, link, snippet) if key]


def failed_rows(rows: list[Any], figures: dict[str, dict[str, Any]]) -> list[int]:
    """The rows whose level or status is a failure, from the last back."""
    labels = [
        (name, label)
        for name, column in figures.items()
        for label in column.get("counts", ())
        if label.lower() in _FAILURES
    ]
    return [
        index
        for name, label in labels
        for index in reversed(range(len(rows)))
        if isinstance(rows[index], dict) and rows[index].get(name) == label
    ]


def are_rows(items: list[Any]) -> bool:
    """Whether the items are objects that share keys, arrays of one length, or numbers."""
    kinds = set(map(type, items)) - {type(None)}
    if kinds == {list}:
        return len({len(item) for item in items if item}) == 1
    if kinds == {dict}:
        sample = [item for item in items[:: len(items) // 50 + 1] if item]
        return len({key for item in sample for key in item}) <= sum(map(len, sample)) / 2
    return kinds == {Number}

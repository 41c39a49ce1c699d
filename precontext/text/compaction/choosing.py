"""Which parts of a JSON value are wanted: chosen keys, and the fields of search results."""

from collections.abc import Collection
from typing import Any

from precontext.text.compaction.json_text import Number

_TITLES = ("title", "name", "headline", "标题")
_LINKS = ("link", "url", "href", "html_url", "uri", "链接")
_SNIPPETS = ("snippet", "摘要", "excerpt", "summary", "description", "content", "body", "text")
# A longer list with links is a table of things, unless it says that it has snippets.
_MOST_RESULTS = 100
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
    if len(items) > _MOST_RESULTS and snippet not in _SNIPPETS[:2]:
        return []
    return [key for key in (title, link, snippet) if key]


def are_rows(items: list[Any]) -> bool:
    """Whether the items are objects that share keys, arrays of one length, or numbers."""
    kinds = set(map(type, items)) - {type(None)}
    if kinds == {list}:
        return len({len(item) for item in items if item}) == 1
    if kinds == {dict}:
        sample = [item for item in items[:: len(items) // 50 + 1] if item]
        return len({key for item in sample for key in item}) <= sum(map(len, sample)) / 2
    return kinds == {Number}

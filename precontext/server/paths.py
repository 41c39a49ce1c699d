"""Ids in paths. Servers decode %2F before routing, which would split an id in two."""

from urllib.parse import quote, unquote

from starlette.convertors import Convertor, register_url_convertor


def for_routing(raw_path: bytes) -> str:
    """Decoded, but for the slashes and percent signs within its segments."""
    segments = (unquote(segment, errors="surrogateescape") for segment in raw_path.split(b"/"))
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


class _IdInPath(Convertor[str]):
    def __init__(self, regex: str) -> None:
        self.regex = regex  # type: ignore[misc]

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


def register_convertors() -> None:
    """Routes write `{name:id}`. At a path's end, `{name:ids}` takes unescaped slashes too."""
    register_url_convertor("id", _IdInPath("[^/]+"))
    register_url_convertor("ids", _IdInPath("(?s:.+)"))

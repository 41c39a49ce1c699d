"""Source code: a section for each function and class."""

import re
from collections.abc import Iterator
from importlib import import_module

from tree_sitter import Language, Node, Parser

from precontext.ingestion.sections import LONGEST_HEADING_CHARS, Section, without_tiny
from precontext.schemas.formats import Format
from precontext.text.markup import one_line

_TINY_BYTES = 200
# Larger files are generated ones, and their syntax trees take a hundred times their size.
_LONGEST_PARSED_CHARS = 2_000_000
_DEEPEST_NODE = 16

_GRAMMARS: dict[Format, tuple[str, str]] = {
    "python": ("python", "language"),
    "javascript": ("javascript", "language"),
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "java": ("java", "language"),
    "go": ("go", "language"),
    "rust": ("rust", "language"),
    "c": ("c", "language"),
    "cpp": ("cpp", "language"),
    "csharp": ("c_sharp", "language"),
}
_FUNCTION_WORDS: dict[Format, str] = {"python": "def", "go": "func", "rust": "fn"}
# The grammars name their nodes alike: class_definition, class_declaration, struct_item.
_DEFINITION = re.compile(
    r"(?:abstract_|generator_)?"
    r"(function|method|constructor|class|interface|struct|enum|record|trait|impl|mod|type)"
    r"_(?:definition|declaration|item|specifier|spec)"
)
_FUNCTIONS = {"function", "method", "constructor"}
_FUNCTION_VALUES = {"arrow_function", "function_expression"}
# Comments, decorators and attributes belong to the definition below them.
_PREAMBLE = re.compile(rb"\s*(?:#(?!include|define|endif)|//|/\*|\*|@|template\b)")


def code_sections(text: str, format: Format) -> list[Section]:
    if format not in _GRAMMARS or len(text) > _LONGEST_PARSED_CHARS:
        return [Section(0, len(text))]
    module, function = _GRAMMARS[format]
    language = Language(getattr(import_module(f"tree_sitter_{module}"), function)())
    source = text.encode()
    tree = Parser(language).parse(source)
    lines = source.split(b"\n")
    paths: list[tuple[str, ...]] = [()] * len(lines)
    for node, path in _definitions(tree.root_node, (), _FUNCTION_WORDS.get(format, "function"), 0):
        (first, _), (last, _) = node.start_point, node.end_point
        while first and paths[first - 1] == path[:-1] and _PREAMBLE.match(lines[first - 1]):
            first -= 1
        paths[first : last + 1] = [path] * (last + 1 - first)
    return without_tiny(text, _runs(text, paths), _TINY_BYTES)


def _runs(text: str, paths: list[tuple[str, ...]]) -> Iterator[Section]:
    """Blank lines and closing brackets stay with what is above them."""
    start = offset = 0
    current = None
    for line, path in zip(text.split("\n"), paths, strict=True):
        if path != current and line.strip(" \t\r});"):
            if current is not None:
                yield Section(start, offset, current)
                start = offset
            current = path
        offset += len(line) + 1
    yield Section(start, len(text), current or ())


def _definitions(
    parent: Node, path: tuple[str, ...], function_word: str, depth: int
) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """Outer ones first. Functions inside functions are part of them."""
    for node in parent.named_children if depth < _DEEPEST_NODE else ():
        kind = _kind(node)
        name = _name(node) if kind else ""
        if name and kind in _FUNCTIONS:
            yield node, (*path, f"{function_word} {name}")
            continue
        inner = (*path, f"{kind} {name}") if name else path
        if name:
            yield node, inner
        yield from _definitions(node, inner, function_word, depth + 1)


def _kind(node: Node) -> str | None:
    if definition := _DEFINITION.fullmatch(node.type):
        is_mention = node.type.endswith("specifier") and not node.child_by_field_name("body")
        return None if is_mention else definition[1]
    assigned = node.child_by_field_name("value")
    return "function" if assigned and assigned.type in _FUNCTION_VALUES else None


def _name(node: Node) -> str:
    named = node.child_by_field_name("name")
    # C wraps a name in declarators, and Rust's impl has only a type.
    while not named and (inner := node.child_by_field_name("declarator")):
        node = inner
        named = None if inner.child_by_field_name("declarator") else inner
    named = named or node.child_by_field_name("type")
    name = (named.text or b"").decode(errors="replace") if named else ""
    return one_line(name.partition("(")[0])[:LONGEST_HEADING_CHARS]

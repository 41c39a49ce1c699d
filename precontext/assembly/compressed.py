"""Lets the workers' compressed forms stand in for whole passages."""

from dataclasses import replace

from precontext.assembly.blocks import counted
from precontext.assembly.excerpts import Excerpt
from precontext.storage import compression
from precontext.storage.compression import Form
from precontext.storage.database import Connection
from precontext.text import markup
from precontext.text.tokens import Tokenizer


def with_compressed_forms(
    connection: Connection, excerpts: list[Excerpt], tokenizer: Tokenizer
) -> tuple[list[Excerpt], tuple[str, ...]]:
    """The excerpts are of stored passages. Those without a form stay, and a note counts them."""
    forms = compression.read(connection, [each.stored for each in excerpts if each.stored])
    note = counted(forms.count(None), "passages not yet compressed")
    return [_with_form(*pair, tokenizer) for pair in zip(excerpts, forms, strict=True)], note


def _with_form(excerpt: Excerpt, form: Form | None, tokenizer: Tokenizer) -> Excerpt:
    if form is None or form.text is None:
        return excerpt
    body = markup.source_body(excerpt.label, form.text, excerpt.page, is_compressed=True)
    stored = form.tokens if form.counted_with == markup.counting_label(tokenizer) else None
    return replace(excerpt, compressed=(body, stored or tokenizer.count(body)))

"""Files as a request's body."""

from pathlib import PurePosixPath
from typing import Any

from pydantic import Json

from precontext.client import Precontext
from precontext.schemas.datasets import TABLE_FORMAT_OF_SUFFIX
from precontext.schemas.errors import InvalidInput
from precontext.schemas.formats import format_of
from precontext.server.jobs import Accepted

JSON_IN_THE_QUERY = {"metadata": Json[dict[str, Any]], "missing": Json[list[str | int]]}


def upload_document(client: Precontext, /, **arguments: Any) -> Accepted:
    """Add or replace a document. Without `filename` and `format`, the id is the file's name."""
    if not arguments.keys() & {"filename", "format"}:
        name = arguments["id"].rpartition("/")[2]
        if "." not in name or not format_of(name):
            raise InvalidInput(
                "The id doesn't tell the file's format. Add ?filename=report.pdf or ?format=text."
            )
        arguments["filename"] = name
    return Accepted.of(client._submit("add_document", **arguments))


def upload_dataset(client: Precontext, /, **arguments: Any) -> Accepted:
    """Add or replace a table. Without `format`, the id is the file's name."""
    if "format" not in arguments:
        suffix = PurePosixPath(arguments["id"]).suffix.lower()
        if suffix not in TABLE_FORMAT_OF_SUFFIX:
            raise InvalidInput("The id doesn't tell the file's format. Add one, as in ?format=csv.")
        arguments["format"] = TABLE_FORMAT_OF_SUFFIX[suffix]
    return Accepted.of(client._submit("add_dataset", **arguments))

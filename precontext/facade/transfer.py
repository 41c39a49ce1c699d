"""The facade's methods for moving a namespace."""

from os import PathLike
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, TypeAdapter

from precontext.facade.base import ClientBase
from precontext.job import DEFAULT_TIMEOUT_SECONDS
from precontext.schemas.validation import checking

if TYPE_CHECKING:
    from precontext.schemas.exports import ImportReport


class TransferMethods(ClientBase):
    def export_namespace(self, path: str | PathLike[str]) -> dict[str, int]:
        """Write the namespace's sources, from one snapshot, to a file. Returns counts by kind."""
        from precontext.transfer.exporting import export_namespace

        return export_namespace(self._database, self.namespace, self.settings, path)

    def import_namespace(
        self, path: str | PathLike[str], timeout: float | None = DEFAULT_TIMEOUT_SECONDS
    ) -> "ImportReport":
        """Add an export's sources. It replaces nothing, and is harmless to repeat or to resume.

        `timeout` limits each wait for the workers to catch up, not the whole import.
        """
        from precontext.transfer.importing import import_namespace

        with checking("timeout"):
            timeout = TypeAdapter[float | None](NonNegativeFloat | None).validate_python(timeout)
        return import_namespace(self._write, path, timeout)

"""Keeps a namespace's documents in step with files on disk."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from precontext.cli.display import console, error_console, plain
from precontext.client import Precontext
from precontext.job import Job
from precontext.schemas.datasets import TABLE_FORMAT_OF_SUFFIX
from precontext.schemas.errors import InvalidInput, JobFailed, Overloaded, WaitTimeout
from precontext.schemas.formats import FORMAT_OF_SUFFIX
from precontext.schemas.values import clean_text

_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "__MACOSX"}
_PATIENCE_SECONDS = 60


class FolderSync:
    """A document remembers its file in the metadata key `path`. One bad file stops no other."""

    def __init__(self, client: Precontext, metadata: dict[str, Any], encoding: str | None) -> None:
        self.problems: list[str] = []
        self._client = client
        self._metadata = metadata
        self._encoding = encoding
        self._stored = {document.id: document for document in client.list_documents()}
        self._path_of = {id: each.metadata.get("path") for id, each in self._stored.items()}
        self._id_of = {path: id for id, path in self._path_of.items() if isinstance(path, str)}
        self._jobs: list[Job] = []
        self._has_waited = False
        self._counts: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()

    def add(self, paths: list[Path]) -> None:
        files = {file: name for path in paths for file, name in self._files_of(_absolute(path))}
        with _progress() as progress:
            for file, name in progress.track(files.items(), description="Reading"):
                try:
                    self._add_file(file, name)
                except InvalidInput as error:
                    self.problems.append(str(error))

    def prune(self, paths: list[Path]) -> None:
        # A folder that is missing, such as an unmounted drive, is an error and loses nothing.
        folders = [folder for folder in map(_absolute, paths) if folder.is_dir()]
        for path, document_id in self._id_of.items():
            is_inside = any(Path(path).is_relative_to(folder) for folder in folders)
            if is_inside and self._path_of[document_id] == path and _is_gone(path):
                self._client.delete_document(document_id)
                self._counts["removed"] += 1

    def wait(self) -> None:
        with _progress() as progress:
            for job in progress.track(self._jobs, description="Indexing"):
                self._wait_for(job)

    def report(self, is_finished: bool) -> None:
        for problem in self.problems:
            error_console.print(plain(f"error: {problem}"), soft_wrap=True)
        counts = {"indexed" if is_finished else "queued": self._counts["added"]}
        counts |= {
            name: self._counts[name] for name in ("unchanged", "removed") if self._counts[name]
        }
        counts |= {"failed": len(self.problems)} if self.problems else {}
        console.print(", ".join(f"{count:,} {name}" for name, count in counts.items()) + ".")
        if self._skipped:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._skipped.most_common())
            console.print(plain(f"Skipped: {kinds}."))

    def _wait_for(self, job: Job) -> None:
        try:
            with suppress(WaitTimeout):
                return job.wait(_PATIENCE_SECONDS)
            if job.status == "queued":
                error_console.print("Still queued. `precontext status` shows whether workers run.")
            job.wait(timeout=None)
        except JobFailed as error:
            self.problems.append(str(error))
            self._counts["added"] -= 1

    def _add_file(self, file: Path, name: str) -> None:
        path = clean_text(str(file))
        document_id = self._id_of.get(path) or self._free_id(clean_text(name), path)
        self._path_of[document_id] = path
        # Metadata from an earlier run stays, since a filter on it may be what guards the document.
        earlier = self._stored[document_id].metadata if document_id in self._stored else {}
        metadata = earlier | self._metadata | {"path": path}
        job = self._add_when_accepted(document_id, file, metadata)
        if (
            document_id in self._stored
            and self._stored[document_id].job_id in job.ids
            and job.status == "done"
        ):
            self._counts["unchanged"] += 1
        else:
            self._jobs.append(job)
            self._counts["added"] += 1

    def _add_when_accepted(self, document_id: str, file: Path, metadata: dict[str, Any]) -> Job:
        while True:
            try:
                return self._client.add_document(
                    document_id, path=file, metadata=metadata, encoding=self._encoding
                )
            except Overloaded as error:
                if not self._has_waited:
                    error_console.print("Waiting for the workers to catch up.")
                self._has_waited = True
                time.sleep(error.retry_after_seconds)

    def _free_id(self, name: str, path: str) -> str:
        """The short name, unless a document from elsewhere has it."""
        if name not in self._path_of:
            return name
        other = self._path_of[name]
        return name if isinstance(other, str) and _is_gone(other) else path

    def _files_of(self, path: Path) -> Iterator[tuple[Path, str]]:
        if not path.is_dir():
            yield path, path.name
            return
        for folder, subfolders, names in os.walk(path, onerror=self._cannot_list):
            subfolders[:] = sorted(
                name for name in subfolders if name[0] != "." and name not in _SKIPPED_FOLDERS
            )
            for file in (
                Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))
            ):
                if reason := _why_skipped(file, path):
                    self._skipped[reason] += 1
                else:
                    yield file, file.relative_to(path.parent).as_posix()

    def _cannot_list(self, error: OSError) -> None:
        self.problems.append(f"Can't list {error.filename}: {error.strerror}.")


def _why_skipped(file: Path, folder: Path) -> str | None:
    if file.suffix.lower() not in FORMAT_OF_SUFFIX:
        if file.suffix.lower() in TABLE_FORMAT_OF_SUFFIX:
            return f"{file.suffix.lower()} (a table: use `precontext add-dataset`)"
        return f"{file.suffix.lower() or 'without extension'} (unsupported)"
    if not (file.is_file() and file.resolve().is_relative_to(folder.resolve())):
        return "linked from outside the folder"
    return None if file.stat().st_size else "empty"


def _is_gone(path: str) -> bool:
    """Only a file that is known to be missing: one that we may not look at is not gone."""
    try:
        return "\ufffd" not in path and Path(path).stat().st_size == 0
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _absolute(path: Path) -> Path:
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _progress() -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(
        *columns, console=error_console, transient=True, disable=not error_console.is_terminal
    )

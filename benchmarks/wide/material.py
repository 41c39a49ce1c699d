"""One language's data at one size, and the namespaces that hold it."""

import csv
import gzip
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count, cycle, islice
from pathlib import Path
from uuid import uuid4

from benchmarks.data import RetrievalSet, read_jsonl
from precontext import JobFailed, Precontext
from precontext.settings import Settings

# Documents and questions, chats, a table with a column to group by, and a PDF.
SOURCES = {
    "English": ("xquad-en", "memorybank-en", "zipcodes.csv", "state", "court-transcript.pdf"),
    "Chinese": ("xquad-zh", "memorybank-zh", "ningbo-housing.csv", "装修情况", "poems-zh.pdf"),
}


class Material:
    """Counts are those of the usual size, and are multiplied by `scale`. No text comes twice."""

    def __init__(self, data: Path, language: str, scale: int, settings: Settings, folder: Path):
        corpus, chats, table, self.group, pdf = SOURCES[language]
        self.language, self.scale, self.folder = language, scale, folder
        self.pdf = data / "documents" / pdf
        found = RetrievalSet.load(data, corpus)
        chats = read_jsonl(data / "conversations" / f"{chats}.jsonl.gz")
        self._paragraphs = _numbered(each["text"] for each in found.documents)
        self._said = _numbered(each["content"] for chat in chats for each in chat["messages"])
        self._questions = _numbered(each["text"] for each in found.queries)
        with (data / "tables" / table).open(encoding="utf-8") as file:
            self._rows = cycle([dict(islice(row.items(), 6)) for row in csv.DictReader(file)])
        self._minutes = count()
        self._log = gzip.decompress((data / "logs/loghub/Hadoop_2k.log.gz").read_bytes()).decode()
        self.pc, self.small = (Precontext(uuid4().hex, home=settings.home) for _ in range(2))

    def load(self) -> None:
        """What reads read, and a smaller namespace to move and to reindex."""
        self.pc.add_documents(self.documents("paper", 10))
        self.pc.add_document("manual", self.text(3))
        self.pc.add_messages("chat", self.messages(50), user="user")
        self.pc.add_dataset("table", rows=self.rows(1_000))
        for _ in range(5 * self.scale):
            self.pc.remember("user", self.question())
        self.small.add_documents(self.documents("paper", 1))
        self.small.add_messages("chat", self.messages(3))
        self.pc.wait()
        self.small.wait()
        self.context = self.pc.assemble(self.question(), datasets=["table"])
        self.small.export_namespace(self.folder / "export.jsonl.gz")

    def question(self) -> str:
        return next(self._questions)

    def text(self, paragraphs: int) -> str:
        return "\n\n".join(islice(self._paragraphs, paragraphs * self.scale))

    def documents(self, prefix: str, number: int) -> list[dict]:
        texts = islice(self._paragraphs, number * self.scale)
        return [{"id": f"{prefix}-{n}", "text": text} for n, text in enumerate(texts)]

    def messages(self, number: int) -> list[dict]:
        return [
            {"id": f"m{n}", "role": ("user", "assistant")[n % 2], "content": text}
            for n, text in enumerate(islice(self._said, number * self.scale))
        ]

    def rows(self, number: int) -> list[dict]:
        """With a time and a number, so that there is a series to chart."""
        return [
            row | {"at": f"{datetime(2026, 1, 1) + timedelta(minutes=n)}", "size": len(str(row))}
            for row, n in zip(islice(self._rows, number * self.scale), self._minutes, strict=False)
        ]

    def csv(self, number: int) -> str:
        rows, text = self.rows(number), io.StringIO()
        csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
        return text.getvalue()

    def row_set(self, number: int) -> str:
        return json.dumps(self.rows(number), ensure_ascii=False)

    def log(self, lines: int) -> str:
        pairs = zip(self._log.splitlines()[: lines * self.scale], self._said, strict=False)
        return "\n".join(f"{line} {said[:20]}" for line, said in pairs)

    def failed_job(self) -> int:
        job = self.pc.add_document("broken", data=b"%PDF-" + uuid4().bytes, format="pdf")
        with suppress(JobFailed):
            self.pc.wait()
        return job.ids[0]


def _numbered(texts: Iterator[str]) -> Iterator[str]:
    return (f"{text} ({n})" for n, text in enumerate(cycle(texts)))

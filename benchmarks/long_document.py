"""The 872-page handbook: its first ingestion, the worker's memory, and a one-paragraph edit."""

import io
import re
import threading
import zipfile
from uuid import uuid4

import psutil

from benchmarks import harness
from benchmarks.data import print_table, timed_ms
from precontext import Precontext
from precontext.ingestion.readers import read
from precontext.local import stack


def with_one_paragraph_edited(docx: bytes) -> bytes:
    edited = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(docx)) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            if name == "word/document.xml":
                at = re.compile(rb"[^<>]{200}</w:t>").search(part, len(part) // 2).start()
                part = part[:at] + b"This sentence was added in a later edition. " + part[at:]
            target.writestr(name, part)
    return edited.getvalue()


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    original = (arguments.data / "documents/trustee-handbook.docx").read_bytes()
    read(original, "docx")
    parsing_ms = timed_ms(read, original, "docx")
    with harness.running_stack(arguments.home) as settings:
        pc = Precontext(uuid4().hex, home=settings.home)
        worker = psutil.Process(stack.status(settings).worker_pids[0])
        sizes, finished = [worker.memory_info().rss], threading.Event()

        def watch() -> None:
            while not finished.wait(0.02):
                sizes.append(worker.memory_info().rss)

        def ingest(data: bytes) -> None:
            pc.add_document("handbook", data=data, format="docx")
            pc.wait(timeout=None)

        threading.Thread(target=watch, daemon=True).start()
        first, edit = (
            timed_ms(ingest, data) - parsing_ms
            for data in (original, with_one_paragraph_edited(original))
        )
        finished.set()
        assert "later edition" in pc.search("added in a later edition")[0].text
        row = [
            pc.get_document("handbook").passages,
            parsing_ms / 1000,
            first / 1000,
            edit / 1000,
            edit / first,
        ]
    header = [
        "Passages",
        "Parsing, s",
        "First, s",
        "Edit, s",
        "Edit's share",
        "MB beyond the model",
    ]
    print_table(header, [[*row, (max(sizes) - sizes[0]) // 2**20]])


if __name__ == "__main__":
    main()

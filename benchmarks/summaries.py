"""Default summaries against the text's opening of equal length, by ROUGE-1 F1.

python -m benchmarks.summaries DATA_FOLDER
"""

import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import Stemmer

from benchmarks.data import held_out, print_table, read_jsonl
from precontext.ingestion.document_summaries.extractive import SentencePicker
from precontext.ingestion.document_summaries.fitting import bounded, stored_sizes
from precontext.ingestion.document_summaries.tree import part_at, plan
from precontext.ingestion.readers import Reading, read
from precontext.schemas.document_summaries import Size
from precontext.text.boundaries import opening
from precontext.text.tokens import tokenizer_named

_UNIGRAM = re.compile(r"[\u3400-\u9fff]|[a-z0-9]+")
_STEMMER = Stemmer.Stemmer("porter")


def rouge_1(text: str, reference: str) -> float:
    """Over stemmed words, and over characters for Chinese."""
    ours, theirs = (
        Counter(_STEMMER.stemWords(_UNIGRAM.findall(each.lower()))) for each in (text, reference)
    )
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


def summarise(reading: Reading) -> list[Size]:
    """The steps that the workers take, without their queue."""
    picker, done = SentencePicker(), {}
    root = plan(reading, reading.title, picker)
    for node in root.missing(done):
        if node.children:
            partial = picker.merge([done[child.digest] for child in node.children])
        else:
            text = reading.text[slice(*node.span)]
            partial = picker.summarise(part_at(text, node.span, reading.sections, reading.is_code))
        done[node.digest] = bounded(partial)
    return stored_sizes(picker.write(reading.title, [done[each.digest] for each in root.children]))


def as_text(record: dict) -> str:
    return record.get("text") or "\n".join(
        f"{each['name'] or each['role']}: {each['content']}" for each in record["messages"]
    )


def measure(records: list[dict]) -> list:
    """Each summary is taken in the stored size that is nearest to its reference's length."""
    count, rows, seconds, tokens = tokenizer_named().count, [], 0.0, 0
    for record in records:
        text, reference = as_text(record), record["summaries"][0]
        reading, wanted, started = read(text, "text"), count(reference), time.process_time()
        sizes = summarise(reading)
        seconds, tokens = seconds + time.process_time() - started, tokens + count(text)
        size = min(sizes, key=lambda size: abs(size.tokens - wanted))
        lead = opening(text, size.tokens, count)
        rows.append((rouge_1(size.text, reference), rouge_1(lead, reference), size.tokens, wanted))
    ours, lead, length, wanted = map(statistics.mean, zip(*rows, strict=True))
    return [
        len(rows),
        round(length),
        round(wanted),
        ours,
        lead,
        ours / lead,
        seconds * 3e5 / tokens,
    ]


def main(data: Path) -> None:
    summarise(read("Load the dictionaries. 加载词典。", "text"))
    rows = []
    for name in ("qmsum", "vcsum"):
        records = read_jsonl(data / "summaries" / f"{name}.jsonl.gz")
        rows.append([name, "tuning", *measure(records[::2])])
        rows.append([name, "held out", *measure(held_out(records))])
    header = ["Set", "Half", "Records", "Tokens", "Reference's", "ROUGE-1", "Opening's", "Ratio"]
    print_table([*header, "ms per 300 tokens"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

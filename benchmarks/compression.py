"""How much compression saves, beside how often the answer to a question survives it.

XQuAD as given here has no answer strings, so answers are proxies. In English they are the spans
that an extractive model picks in the original. In Chinese they are model-labelled spans, in
compression_answers.tsv. An answer survives if no word of it is dropped.
"""

import argparse
import csv
import random
import statistics
import time
from collections import Counter, defaultdict
from pathlib import Path

import regex
import rjieba
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from benchmarks.data import RetrievalSet, held_out, print_table
from precontext.inference.loading import load_compressor
from precontext.ingestion.compression import without, word_worths
from precontext.settings import Settings
from precontext.text.boundaries import Span, code_spans, units_of
from precontext.text.terms import query_terms
from precontext.text.tokens import tokenizer_named

MODEL = "microsoft/llmlingua-2-bert-base-multilingual-cased-meetingbank"
READER = "distilbert/distilbert-base-cased-distilled-squad"
LABELS = Path(__file__).with_name("compression_answers.tsv")
LONGEST_ANSWER_TOKENS = 30
count = tokenizer_named().count


class Reader:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        self.tokenizer = AutoTokenizer.from_pretrained(READER)
        self.model = AutoModelForQuestionAnswering.from_pretrained(READER).eval()

    @torch.inference_mode()
    def answer(self, question: str, text: str) -> Span:
        given = self.tokenizer(question, text, truncation="only_second", return_tensors="pt")
        found = self.model(given["input_ids"])
        outside = torch.tensor([part != 1 for part in given.sequence_ids()]) * -1e4
        scores = (found.start_logits[0] + outside)[:, None] + found.end_logits[0] + outside
        possible = torch.ones_like(scores).triu().tril(LONGEST_ANSWER_TOKENS).bool()
        first, last = divmod(int(scores.masked_fill(~possible, -1e9).argmax()), len(scores))
        return given.token_to_chars(first).start, given.token_to_chars(last).end


def f1(one: str, other: str) -> float:
    """As in SQuAD: over words, without articles and punctuation."""
    first, second = (
        Counter(regex.findall(r"\b(?!(?:an?|the)\b)\w+", text.lower())) for text in (one, other)
    )
    return 2 * (first & second).total() / max(1, first.total() + second.total())


def all_words(text: str) -> list[Span]:
    if regex.search(r"\p{Han}", text):
        return [(start, end) for word, start, end in rjieba.tokenize(text) if word.isalnum()]
    return [match.span() for match in regex.finditer(r"\w+(?:['’.,-]\w+)*", text)]


def is_stop_word(word: str) -> bool:
    """Search's own list, which keeps negations and numbers."""
    return query_terms(f"{word} placeholder") == query_terms("placeholder")


def down_to(text: str, in_order: list[Span], tokens: int) -> list[Span]:
    """The first of the words, until the text is as short as the compressor's."""
    dropped = 0
    while dropped < len(in_order) and count(without(text, in_order[:dropped])) > tokens:
        dropped += 1
    return in_order[:dropped]


def choices(text: str, worths: dict[Span, float], threshold: float) -> dict[str, list[Span]]:
    chosen = [span for span, worth in worths.items() if worth < threshold]
    tokens, shuffled = count(without(text, chosen)), random.Random(text).sample
    words = shuffled(spans := all_words(text), len(spans))
    stop_first = sorted(words, key=lambda span: not is_stop_word(text[slice(*span)]))
    return {
        "Compressor": chosen,
        "Its rules, with random words": down_to(text, shuffled(list(worths), len(worths)), tokens),
        "Stop words, then random": down_to(text, stop_first, tokens),
        "Random words": down_to(text, words, tokens),
    }


def cases(data: RetrievalSet, tuning: bool, limit: int, reader: Reader | None) -> list[tuple]:
    """Questions with their paragraphs and answers. The two halves share no paragraph."""
    texts = {
        d["id"]: d["text"] for d in (data.documents[::2] if tuning else held_out(data.documents))
    }
    with LABELS.open() as lines:
        labels = {
            row["query-id"]: (int(row["start_char"]), int(row["end_char"]))
            for row in csv.DictReader(lines, delimiter="\t")
            if row["set"] == data.name
        }
    asked = [
        (query, texts[document])
        for query in data.queries
        for document in data.grades[query["id"]]
        if document in texts and (reader or query["id"] in labels)
    ]
    return [
        (query["text"], text, reader.answer(query["text"], text) if reader else labels[query["id"]])
        for query, text in random.Random(0).sample(asked, min(limit, len(asked)))
    ]


def measure(data: RetrievalSet, arguments: argparse.Namespace) -> list[list]:
    reader = Reader() if data.name.endswith("-en") else None
    asked = cases(data, arguments.tuning, arguments.queries, reader)
    model, started = load_compressor(arguments.model, Settings()), time.perf_counter()
    worths = {
        text: word_worths(text, units_of(text, (0, len(text)), code_spans(text)), model)
        for text in {text for _, text, _ in asked}
    }
    if worths:
        ms = (time.perf_counter() - started) * 1000 / len(worths)
        print(f"{data.name}: {ms:.0f} ms a paragraph\n")
    results = defaultdict(list)
    for threshold in arguments.thresholds:
        for question, text, (start, end) in asked:
            for method, dropped in choices(text, worths[text], threshold).items():
                short, lost = without(text, dropped), [s for s in dropped if start < s[1] <= end]
                agreement = None
                if reader and not arguments.no_rereading:
                    agreement = f1(short[slice(*reader.answer(question, short))], text[start:end])
                has_content = all(is_stop_word(text[slice(*span)]) for span in lost)
                results[threshold, method].append(
                    (count(text), count(short), not lost, has_content, agreement)
                )
    rows = []
    for (threshold, method), found in results.items():
        before, after, intact, content, agreement = zip(*found, strict=True)
        shares = [sum(after) / sum(before), statistics.fmean(intact), statistics.fmean(content)]
        reread = "" if None in agreement else statistics.fmean(agreement)
        rows.append([data.name, len(found), str(threshold), method, *shares, reread])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--sets", nargs="+", default=["xquad-en", "xquad-zh"])
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--model", default=MODEL)
    default = Settings().compression_threshold
    parser.add_argument("--thresholds", nargs="+", type=float, default=[default])
    parser.add_argument("--tuning", action="store_true", help="use the other half of the data")
    parser.add_argument("--no-rereading", action="store_true", help="leave the last column out")
    arguments = parser.parse_args()
    sets = [RetrievalSet.load(arguments.data, name) for name in arguments.sets]
    header = ["Set", "Questions", "Threshold", "Dropped by", "Tokens left", "Answer intact"]
    header += ["Intact but for stop words", "F1 of the answer found again"]
    print_table(header, [row for data in sets for row in measure(data, arguments)])


if __name__ == "__main__":
    main()

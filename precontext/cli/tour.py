"""What `demo` shows."""

import json
import time
from importlib.resources import files
from uuid import uuid4

from precontext.cli.display import console, show_hits, show_prompt, show_slots
from precontext.client import Precontext
from precontext.schemas.budget import Budget
from precontext.text.request_tokens import count_tokens

_SYSTEM = "You help the staff of a bicycle shop. Answer from the sources, and cite their ids."
_BUDGET = Budget(total=1_000, recall=400, history=400)
_QUESTIONS = {
    "en": "Is the battery on that order still under warranty?",
    "zh": "那这次去上海出差，住宿最多能报多少？",
}


def run_tour() -> None:
    samples = files(__package__) / "samples"
    documents = [
        {"id": file.name, "text": file.read_text("utf-8")}
        for file in sorted(samples.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".md")
    ]
    chats = json.loads((samples / "chats.json").read_text("utf-8"))
    run = uuid4().hex[
        :8
    ]  # A deleted conversation's messages stay deleted, so each run has its own.
    with Precontext("precontext-demo") as pc:
        try:
            _step("1. Write: each call stores its input and a job, and returns")
            pc.add_documents(documents)
            for language, messages in chats.items():
                pc.add_messages(f"{language}-{run}", messages)
            message_count = sum(map(len, chats.values()))
            console.print(f"Accepted {len(documents)} documents and {message_count} messages.")

            _step("2. Work: the workers chunk, embed and index")
            pc.wait()
            passage_count = sum(document.passages for document in pc.list_documents())
            console.print(f"The documents are {passage_count} passages now.")

            _step("3. Search: vectors and BM25, fused")
            for query in ("ERR_MOTOR_21", "年假可以留到明年吗"):
                console.print(f"? {query}", style="cyan")
                show_hits(pc.search(query, limit=1))

            pc.assemble("bicycle warranty")  # A process's first request loads what the rest reuse.
            everything = "\n\n".join([_SYSTEM, *(document["text"] for document in documents)])
            for language, question in _QUESTIONS.items():
                _step(f"4. Assemble ({language}): only reads")
                asked = [*chats[language], {"role": "user", "content": question}]
                before = count_tokens([{"role": "system", "content": everything}, *asked])
                _assemble(pc, f"{language}-{run}", question, before)
        finally:
            for language in chats:
                pc.delete_conversation(f"{language}-{run}")


def _assemble(pc: Precontext, conversation: str, question: str, tokens_before: int) -> None:
    started = time.perf_counter()
    context = pc.assemble(question, conversation=conversation, system=_SYSTEM, budget=_BUDGET)
    milliseconds = (time.perf_counter() - started) * 1000
    show_prompt(context)
    show_slots(context)
    console.print(
        f"\nBefore: {tokens_before:,} tokens (every document and message). "
        f"After: {context.tokens:,} tokens, in {milliseconds:.0f} ms.",
        style="bold green",
        soft_wrap=True,
    )


def _step(title: str) -> None:
    console.print()
    console.rule(title, align="left")

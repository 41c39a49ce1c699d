"""What prompts keep of long conversations, and how much of each repeats the one before."""

import random
import statistics
from itertools import takewhile
from pathlib import Path
from uuid import uuid4

from benchmarks import harness
from benchmarks.data import held_out, print_table, read_jsonl
from precontext import Budget, Context, Precontext, count_tokens

FILLER_MESSAGES = 30
SYSTEM = "Follow the house rules, and answer from what you are given. " * 96  # 1,250 tokens


def text_of(context: Context) -> str:
    return "\n".join(str(message["content"]) for message in context.messages)


def evidence(pc: Precontext, data: Path) -> None:
    """The share of a question's evidence messages that stand whole in 1,500 recalled tokens."""
    budget = Budget(recall=1_500, history=0, memory=0)
    shares = []
    for record in read_jsonl(data / "conversations/locomo.jsonl.gz"):
        pc.add_messages(record["id"], record["messages"], user=record["id"])
        pc.wait()
        contents = {message["id"]: message["content"].strip() for message in record["messages"]}
        shares.append([])
        for question in record["questions"]:
            if question["category"] != 5:
                prompt = text_of(
                    pc.assemble(question["text"], conversation=record["id"], budget=budget)
                )
                shares[-1].append(
                    statistics.mean(float(contents[id] in prompt) for id in question["evidence"])
                )
    parts = {"tuned on": shares[::2], "held out": held_out(shares), "all": shares}
    rows = [
        [name, statistics.mean(share for each in part for share in each)]
        for name, part in parts.items()
    ]
    print_table(["LoCoMo conversations", "Evidence in the prompt"], rows)


def constraints(pc: Precontext, data: Path) -> None:
    """The share of standing facts in 800 tokens of history, between runs of unrelated chat."""
    budget = Budget(history=800, recall=0, memory=0)
    rng = random.Random(0)
    rows = []
    for name, filler in (("crosswoz", "memorybank-zh"), ("sgd", "locomo"), ("prefeval", "locomo")):
        chats = [each["messages"] for each in read_jsonl(data / f"conversations/{filler}.jsonl.gz")]
        records = held_out(read_jsonl(data / f"constraints/{name}.jsonl.gz"))
        for record in records:
            before, after = (_run_of(rng.choice(chats), rng) for _ in range(2))
            said = [*before, *record["messages"], *after]
            plain = [
                {"id": n, "role": each["role"], "content": each["content"]}
                for n, each in enumerate(said)
            ]
            pc.add_messages(record["id"], plain)
        pc.wait(timeout=None)
        kept = []
        for record in records:
            prompt = text_of(pc.assemble("What next?", conversation=record["id"], budget=budget))
            facts = [fact for fact in record["facts"] if not fact.get("superseded")]
            kept += [float(fact.get("value", fact.get("text")) in prompt) for fact in facts]
        rows.append([name, len(kept), statistics.mean(kept)])
    print_table(["Held-out half of", "Facts", "In the prompt"], rows)


def _run_of(messages: list[dict], rng: random.Random) -> list[dict]:
    starts = [at for at, each in enumerate(messages[:-FILLER_MESSAGES]) if each["role"] == "user"]
    start = rng.choice(starts)
    return messages[start : start + FILLER_MESSAGES]


def prefixes(pc: Precontext, data: Path) -> None:
    """Replayed turn by turn: the share of all prompts' tokens that repeat the previous start."""
    sets = {
        "tau-airline": "transcripts/tau-airline.jsonl.gz",
        "LoCoMo": "conversations/locomo.jsonl.gz",
    }
    rows = []
    for name, file in sets.items():
        replays = [
            pair
            for record in held_out(read_jsonl(data / file))
            for pair in _replay(pc, record["messages"])
        ]
        repeated, total = map(sum, zip(*replays, strict=True))
        rows.append([name, len(replays), total // len(replays), repeated / total])
    print_table(
        ["Held-out half of", "Prompts", "Mean tokens", "Repeating the previous start"], rows
    )


def _replay(pc: Precontext, messages: list[dict]) -> list[tuple[int, int]]:
    conversation, previous, counts, unsent = uuid4().hex, [], [], []
    for message in messages:
        if message["role"] == "assistant" and (
            previous or any(each["role"] == "user" for each in unsent)
        ):
            pc.add_messages(conversation, unsent, user=conversation)
            pc.wait()
            context = pc.assemble(
                conversation=conversation, system=SYSTEM, budget=Budget(recall=1_000)
            )
            # Whole messages only, as the strictest caches match.
            pairs = zip(previous, context.messages, strict=False)
            same = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
            counts.append(
                (count_tokens(context.messages[: len(same)]) if same else 0, context.tokens)
            )
            previous, unsent = context.messages, []
        unsent.append(message)
    return counts[1:]  # The first prompt has none before it.


MEASURES = {measure.__name__: measure for measure in (evidence, constraints, prefixes)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=MEASURES, nargs="+", default=list(MEASURES))
    arguments = parser.parse_args()
    with harness.running_stack(arguments.home) as settings:
        for name in arguments.only:
            MEASURES[name](Precontext(name, home=settings.home), arguments.data)


if __name__ == "__main__":
    main()

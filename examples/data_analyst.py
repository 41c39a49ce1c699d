"""A data-analysis chat with documents, a dataset and tools, on any OpenAI-compatible server.

    precontext up --detach
    export OPENAI_API_KEY=…      # and OPENAI_BASE_URL for DeepSeek, Qwen, vLLM or Ollama
    python examples/data_analyst.py gpt-4o

Try "What is the total amount by region?", "Why did sales fall?", "只看华东区" or "Draw it".
"""

import random
import sys
import time
from datetime import date, timedelta
from uuid import uuid4

from openai import OpenAI

from precontext import Precontext

SYSTEM = "You are a sales analyst. Compute figures with the tools, and cite sources by their id."
NOTES = """# Operations log

## March 2026
The east warehouse was closed by a flood from 9 to 20 March, and its sales fell as orders waited.

## April 2026
华南区从四月一日起免运费，订单量随之上升。
"""


def sales():
    rng = random.Random(0)
    for day in (date(2026, 1, 1) + timedelta(days) for days in range(120)):
        for region in ("east", "south", "north"):
            is_flooded = region == "east" and date(2026, 3, 9) <= day <= date(2026, 3, 20)
            is_free_shipping = region == "south" and day.month == 4
            usual = 200 if is_flooded else 1_400 if is_free_shipping else 1_000
            yield {"day": day, "region": region, "amount": round(rng.gauss(usual, 50), 2)}


def answer(pc: Precontext, llm: OpenAI, model: str, conversation: str, question: str) -> str:
    pc.add_messages(conversation, [{"role": "user", "content": question}], user="analyst")
    while True:
        ctx = pc.assemble(
            conversation=conversation,
            system=SYSTEM,
            datasets=["sales"],
            read_source=True,
            model=model,
        )
        # After eight rounds of calls, the prompt ends with a request for the answer.
        is_last_round = ctx.messages[-1]["role"] == "user" and ctx.messages[-2]["role"] == "tool"
        started = time.perf_counter()
        response = llm.chat.completions.create(
            **ctx.to_openai(tool_choice="none" if is_last_round else "auto")
        )
        pc.record_usage(ctx, response, latency_seconds=time.perf_counter() - started)

        reply = response.choices[0].message
        results = [ctx.call_tool(call).message for call in reply.tool_calls or []]
        pc.add_messages(conversation, [reply, *results])
        if not results:
            drawn = sum(len(points) for chart in ctx.points.values() for points in chart.values())
            return f"{reply.content}" + f"\n[{drawn} points for the front end]" * bool(drawn)


def main(model: str = "gpt-4o") -> None:
    pc, llm, conversation = Precontext(), OpenAI(), uuid4().hex
    pc.add_document("operations", text=NOTES)
    pc.add_dataset("sales", rows=sales())
    pc.wait()
    print("Ask about the sales. End with Ctrl-D.")
    for line in filter(str.strip, sys.stdin):
        print(answer(pc, llm, model, conversation, line.strip()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

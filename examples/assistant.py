"""A streaming assistant over a folder of files and spreadsheets, in English and Chinese.

    precontext up --detach
    export OPENAI_API_KEY=…      # and OPENAI_BASE_URL for DeepSeek, Qwen, vLLM or Ollama
    python examples/assistant.py FOLDER gpt-4o alice

Run it again with the same user, and the chat goes on. "/erase" deletes all that the user has said.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from openai import OpenAI

from precontext import Precontext, PrecontextError

SYSTEM = "Answer in the user's language, from the sources. Compute figures with the tools."
TABLE_SUFFIXES = {".csv", ".xlsx"}
MOST_ROUNDS = 10  # After eight rounds of tool calls, the prompt itself asks for the answer.


def add_folder(pc: Precontext, folder: Path) -> None:
    """Adding a file that hasn't changed does nothing, so this can run at every start."""
    jobs = {}
    for path in sorted(folder.rglob("[!.]*.*")):
        add = pc.add_dataset if path.suffix in TABLE_SUFFIXES else pc.add_document
        try:
            jobs[path] = add(path.relative_to(folder).as_posix(), path=path)
        except PrecontextError as error:
            print(f"Skipped {path}: {error}", file=sys.stderr)
    for path, job in jobs.items():
        try:
            job.wait()
        except PrecontextError as error:
            print(f"Skipped {path}: {error}", file=sys.stderr)


def reply(pc: Precontext, llm: OpenAI, model: str, user: str, question: str) -> Iterator[str]:
    """Yields the answer as it is written, and stores each of the turn's messages."""
    chat = f"chat-{user}"
    tables = [table.id for table in pc.list_datasets() if table.rows]
    pc.add_messages(chat, [{"role": "user", "content": question}], user=user)
    for _ in range(MOST_ROUNDS):
        ctx = pc.assemble(conversation=chat, user=user, system=SYSTEM, datasets=tables, model=model)
        request = ctx.to_openai(stream_options={"include_usage": True})
        with llm.chat.completions.stream(**request) as stream:
            yield from (event.delta for event in stream if event.type == "content.delta")
            response = stream.get_final_completion()
        pc.record_usage(ctx, response)

        message = response.choices[0].message
        results = [ctx.call_tool(call).message for call in message.tool_calls or []]
        pc.add_messages(chat, [message, *results])
        if not results:
            return


def main(folder: str, model: str = "gpt-4o", user: str = "me") -> None:
    pc, llm = Precontext(), OpenAI()
    add_folder(pc, Path(folder))
    print("Ask away, 中文也可以. End with Ctrl-D.")
    for question in filter(None, map(str.strip, sys.stdin)):
        if question == "/erase":
            pc.delete_user(user)
            continue
        for text in reply(pc, llm, model, user, question):
            print(text, end="", flush=True)
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])

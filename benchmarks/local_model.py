"""How a real model's summaries fare in the checks. It runs behind `transformers serve`.

python -m benchmarks.local_model [MODEL]
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import httpx2

from precontext import Precontext
from precontext.local import stack
from precontext.settings import load_settings

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_START_SECONDS = 300
_TURNS = [
    "Only look at the east region.",
    "Understood.",
    "Our budget for the Lisbon office is 48,500 euros.",
    "That covers the rent.",
    "I live in Porto.",
    "That is close by.",
    *["What else is open?", "Nothing so far."] * 6,
]
CHAT = [
    {"id": f"m{number}", "role": ("user", "assistant")[number % 2], "content": text}
    for number, text in enumerate(_TURNS)
]


@contextmanager
def serving(model: str = SMALL_MODEL) -> Iterator[dict[str, str]]:
    """Downloads the model if need be, and serves it on loopback. Gives the settings for it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(f"http://127.0.0.1:{port}/health"):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"The server didn't start:\n{log.read().decode()[-2000:]}")
                time.sleep(0.2)
            yield {"llm_url": f"http://127.0.0.1:{port}/v1", "llm_model": model}
        finally:
            server.kill()


def _answers(url: str) -> bool:
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.HTTPError:
        return False


def main(model: str = SMALL_MODEL) -> None:
    handbook = files("precontext.cli").joinpath("samples/service-handbook.md").read_text("utf-8")
    with serving(model) as served, tempfile.TemporaryDirectory() as home:
        limits = {"llm_reply_tokens": 400, "llm_timeout_seconds": 150, "llm_concurrency": 1}
        settings = load_settings(
            home=Path(home), workers=1, job_attempts=1, checkpoint_messages=10, **limits, **served
        )
        stack.start(settings)
        try:
            pc = Precontext(home=settings.home)
            pc.add_messages("chat", CHAT, user="u1")
            pc.add_document("handbook", text=handbook)
            pc.wait()
            print("| Source | Written | Repaired | Replaced | Problems |\n|---|---|---|---|---|")
            for kind, name in (("conversation", "chat"), ("document", "handbook")):
                status = pc.model_status(**{kind: name})
                counts = f"{status.written} | {status.repaired} | {status.replaced}"
                print(f"| {kind} | {counts} | {'; '.join(status.problems)} |")
        finally:
            stack.stop(settings)


if __name__ == "__main__":
    main(*sys.argv[1:])

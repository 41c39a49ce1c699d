"""How long a new process takes to its first answer, and how much memory a reader holds."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import harness
from benchmarks.data import RetrievalSet, print_table
from precontext import Precontext

SETS = {"English": "xquad-en", "Chinese": "xquad-zh"}
# The first line of the input is the namespace, and the others are questions.
READ = """
import sys
from precontext import Precontext
namespace, *questions = sys.stdin.read().splitlines()
pc = Precontext(namespace)
found = [pc.assemble(question, conversation="chat").sources for question in questions]
assert any(source.slot == "recall" for sources in found for source in sources)
"""
# A child's own ru_maxrss starts from its parent's size.
PEAK = """
import atexit, re
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1]))
"""
WITHOUT_A_SERVER = {
    "Python alone": "",
    "`import precontext`": "import precontext",
    "`precontext --help`": (
        "import sys; from precontext.cli import main; sys.argv[1:] = ['--help']; main()"
    ),
    "`from precontext import Precontext`": "from precontext import Precontext",
    "A first `count_tokens`": (
        "from precontext import count_tokens; count_tokens([{'role': 'user', 'content': 'Hi'}])"
    ),
    "A first `compact`": "from precontext import compact; compact('GET /a 200\\n' * 99, 50)",
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=7, help="new processes for each row")
    parser.add_argument("--documents", type=int, default=100, help="in each language")
    parser.add_argument("--questions", type=int, default=500, help="in each, for the last row")
    args = parser.parse_args()

    sets = {
        language: RetrievalSet.load(args.data, f"{name}-{args.documents}")
        for language, name in SETS.items()
    }
    questions = {
        language: [" ".join(query["text"].split()) for query in data.queries[: args.questions]]
        for language, data in sets.items()
    }
    with harness.running_stack(args.home) as settings, tempfile.TemporaryDirectory() as bytecode:
        with Precontext("startup", home=settings.home) as pc:
            for language, data in sets.items():
                pc.add_documents(each | {"id": language + each["id"]} for each in data.documents)
            said = [text for texts in questions.values() for text in texts[-30:]]
            pc.add_messages(
                "chat", [{"id": text, "role": "user", "content": text} for text in said]
            )
            pc.wait(timeout=None)

        # An installed package has its bytecode, which a checkout may lack.
        environment = os.environ | {
            "PRECONTEXT_HOME": str(settings.home),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": bytecode,
        }
        rows = [
            [label, *measure(code, [], environment, args.runs)]
            for label, code in WITHOUT_A_SERVER.items()
        ]
        for language, texts in questions.items():
            figures = measure(READ, texts[:1], environment, args.runs)
            rows.append([f"A first `assemble`, {language}", *figures])
        everything = [text for texts in questions.values() for text in texts]
        figures = run(READ, everything, environment)
        rows.append([f"{len(everything):,} of them, in both languages", *figures])
    print_table(["A new process, to its end", "Seconds", "CPU seconds", "Peak MB"], rows)


def measure(code: str, questions: list[str], environment: dict, runs: int) -> list:
    """Medians, after a run that warms the disk's cache."""
    _, *figures = (run(code, questions, environment) for _ in range(runs + 1))
    return [statistics.median_low(column) for column in zip(*figures, strict=True)]


def run(code: str, questions: list[str], environment: dict) -> tuple[float, float, int]:
    started, cpu_before = time.perf_counter(), children_cpu_seconds()
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", PEAK + code],
        input="\n".join(["startup", *questions]).encode(),
        env=environment,
    )
    seconds = time.perf_counter() - started
    return seconds, children_cpu_seconds() - cpu_before, round(int(output.split()[-1]) * 1024 / 1e6)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()

"""count_tokens against the prompt sizes that OpenAI recorded.

The framing in the model profiles is fitted to the even records.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.data import read_jsonl
from precontext import count_tokens

_COUNTED = ("tool_choice", "response_format", "functions", "function_call")


def excess(record: dict, arguments: tuple[str, ...]) -> float:
    request = record["request"]
    given = {name: request[name] for name in arguments if name in request}
    counted = count_tokens(request["messages"], request.get("tools"), record["model"], **given)
    return counted / record["prompt_tokens"] - 1


def main(data: Path) -> None:
    records = read_jsonl(data / "transcripts" / "openai-usage.jsonl")
    print("| Passed | Records | Requests | Under | Exact | Mean excess | Largest |")
    print("|---|---|---|---|---|---|---|")
    for passed, arguments in (("the whole request", _COUNTED), ("messages and tools", ())):
        for name, part in (("even", records[::2]), ("odd", records[1::2]), ("all", records)):
            found = [excess(record, arguments) for record in part]
            # A count that is too low must not cancel one that is too high.
            mean = statistics.mean(max(each, 0) for each in found)
            under, exact = sum(each < 0 for each in found), found.count(0)
            cells = f"{len(part)} | {under} | {exact} | {mean:.2%} | {max(found):.1%}"
            print(f"| {passed} | {name} | {cells} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

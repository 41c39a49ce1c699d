import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from provider_mock import running_provider
from samples import assistant

EXAMPLES = Path(__file__).parent.parent / "examples"
SAMPLES = EXAMPLES.parent / "precontext" / "cli" / "samples"


def run(example, pc, provider, typed, *arguments):
    variables = {
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": "none",
        "PRECONTEXT_HOME": str(pc.settings.home),
        "PRECONTEXT_NAMESPACE": pc.namespace,
    }
    command = [sys.executable, EXAMPLES / example, *arguments]
    return subprocess.check_output(command, input=typed, env=os.environ | variables, text=True)


def calling(arguments):
    function = {"name": "aggregate_query", "arguments": json.dumps(arguments)}
    return assistant(None, tool_calls=[{"id": "c1", "type": "function", "function": function}])


def test_the_data_analyst_runs_its_tool_loop(pc):
    arguments = {"dataset": "sales", "group_by": ["region"], "metrics": [{"op": "count"}]}
    with running_provider() as provider:
        provider.replies += [calling(arguments), assistant("A flood."), assistant("Here.")]
        typed = "Why did sales fall in the east in March?\nDraw it\n"
        output = run("data_analyst.py", pc, provider, typed)
    asked, _, computed = provider.requests[1]["messages"][-3:]
    assert "flood" in asked["content"]
    assert computed["content"].count("120") >= 3
    assert "A flood.\nHere.\n[" in output
    assert pc.usage()["gpt-4o"].requests == 3


def test_the_assistant_streams_from_files_and_tables_and_remembers(pc, tmp_path):
    for sample in SAMPLES.glob("*.md"):
        shutil.copy(sample, tmp_path)
    (tmp_path / "orders.csv").write_text("region,amount\n华东,120\n华东,30\n", encoding="utf-8")
    (tmp_path / "broken.pdf").write_text("No PDF.")
    arguments = {"dataset": "orders.csv", "metrics": [{"op": "sum", "column": "amount"}]}
    with running_provider() as provider:
        provider.replies += [assistant("十天。"), calling(arguments), assistant("It is 150.")]
        output = run("assistant.py", pc, provider, "年假有几天？\nTotal amount?\n", tmp_path)
        assert output.endswith("十天。\nIt is 150.\n")
        run("assistant.py", pc, provider, "Thanks\n/erase\n", tmp_path)
    asked, _, computed, later = (request["messages"] for request in provider.requests)
    assert "<source" in asked[-1]["content"] and "150" in computed[-1]["content"]
    assert later[-2] == {"role": "assistant", "content": "It is 150."}
    assert pc.messages("chat-me") == [] and pc.usage()["gpt-4o"].requests == 4

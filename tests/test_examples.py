import json
import os
import subprocess
import sys
from pathlib import Path

from provider_mock import running_provider
from samples import assistant

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_data_analyst_runs_its_tool_loop(pc):
    arguments = {"dataset": "sales", "group_by": ["region"], "metrics": [{"op": "count"}]}
    function = {"name": "aggregate_query", "arguments": json.dumps(arguments)}
    with running_provider() as provider:
        call = assistant(None, tool_calls=[{"id": "c1", "type": "function", "function": function}])
        provider.replies += [call, assistant("A flood."), assistant("Here.")]
        variables = {
            "OPENAI_BASE_URL": provider.url,
            "OPENAI_API_KEY": "none",
            "PRECONTEXT_HOME": str(pc.settings.home),
            "PRECONTEXT_NAMESPACE": pc.namespace,
        }
        output = subprocess.check_output(
            [sys.executable, EXAMPLES / "data_analyst.py"],
            input="Why did sales fall in the east in March?\nDraw it\n",
            env=os.environ | variables,
            text=True,
        )
    asked, _, computed = provider.requests[1]["messages"][-3:]
    assert "flood" in asked["content"]
    assert computed["content"].count("120") >= 3
    assert "A flood.\nHere.\n[" in output
    assert pc.usage()["gpt-4o"].requests == 3

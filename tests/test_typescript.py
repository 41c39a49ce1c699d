"""The TypeScript client, built from its lock file and run under Node against the real stack."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from serving import service  # noqa: F401

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "clients" / "typescript"

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node 20 or newer")


def npm(folder, *arguments, **variables):
    done = subprocess.run(
        ["npm", "--silent", *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client") / "typescript"
    shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("node_modules", "dist"))
    npm(folder, "ci", "--prefer-offline", "--no-audit", "--ignore-scripts", "--include=dev")
    npm(folder, "run", "build")
    return folder


@pytest.fixture
def variables(service, settings, pc):  # noqa: F811
    return {
        "PRECONTEXT_URL": service.url,
        "PRECONTEXT_KEY": service.key(pc),
        "PRECONTEXT_NAMESPACE": pc.namespace,
        "PRECONTEXT_REDIS_URL": settings.find_redis(),
    }


def test_the_clients_own_tests_pass(built, variables, pc):
    assert "fail 0" in npm(built, "test", **variables)
    assert pc.get_document("leave.html").title == "Leave"


def test_the_example_publishes_to_the_bus_and_assembles_a_prompt(built, variables, pc):
    printed = json.loads(npm(built, "run", "example", **variables))
    context = pc.assemble("How soon are refunds paid?", conversation="chat-42", budget=4000)
    assert printed == {"tokens": context.tokens, "messages": context.messages}
    assert "14 days" in str(context.messages) and "只看华东区" in str(context.messages)


def test_the_document_and_the_types_are_current(built):
    npm(built, "run", "generate", PYTHON=sys.executable, PYTHONPATH=str(ROOT))
    for name in ("openapi.json", "src/generated/schema.ts", "src/generated/methods.ts"):
        is_current = (built / name).read_text() == (SOURCE / name).read_text()
        assert is_current, f"{name} is stale: run `npm run generate` in clients/typescript."


def test_the_package_stands_alone():
    assert "dependencies" not in json.loads((SOURCE / "package.json").read_text())
    assert '"resolved"' not in (SOURCE / "package-lock.json").read_text()

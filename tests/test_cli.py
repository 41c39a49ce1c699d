import json
import os
import subprocess
import sys

import pytest


@pytest.fixture
def run(settings, pc, tmp_path):
    variables = {"PRECONTEXT_HOME": str(settings.home), "PRECONTEXT_NAMESPACE": pc.namespace}

    def command(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "precontext", *arguments],
            env=os.environ | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return command


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_add_search_and_assemble(run, tmp_path):
    write(
        tmp_path,
        {"kb/refunds.md": "Refunds [bold] take \x1b[2J5 days.", "kb/hr/年假.txt": "年假有十天。"},
    )
    write(tmp_path, {"kb/.git/x.md": "hidden", "kb/logo.xyz": "?", "kb/empty.md": ""})
    added = run("add", "kb", "--metadata", "dept=hr")
    assert "2 indexed" in added
    assert "1 .xyz (unsupported)" in added
    shown = run("search", "refund", "--limit", "1")
    assert "kb/refunds.md" in shown
    assert "[bold] take [2J5 days" in shown
    (hit,) = json.loads(run("search", "年假", "--json", "--mode", "keyword", "--where", "dept=hr"))
    assert hit["document_id"] == "kb/hr/年假.txt"
    assert all(word in run("assemble", "refund?") for word in ("Slot", "recall", "5 days"))
    context = json.loads(run("assemble", "refund?", "--budget", "200", "--json"))
    assert 0 < context["slots"]["recall"]["used"] < context["tokens"] <= 200


def test_adding_again_touches_only_what_changed_and_prunes_on_request(run, pc, tmp_path):
    write(
        tmp_path,
        {"kb/a.md": "One.", "kb/b.md": "Two.", "kb/c.md": "Three.", "old/kb/a.md": "Other."},
    )
    pc.add_document("mine", text="Not from a file.")
    run("add", "kb", "old/kb", "--metadata", "dept=hr")
    write(tmp_path, {"kb/a.md": "Changed."})
    (tmp_path / "kb/b.md").unlink()
    assert "1 indexed, 1 unchanged, 1 removed" in run("add", "kb", "--prune")
    texts = sorted(pc.get_document(each.id).text for each in pc.list_documents())
    assert texts == ["Changed.", "Not from a file.", "Other.", "Three."]
    assert pc.get_document("kb/a.md").metadata["dept"] == "hr"


def test_bad_files_are_named_and_stop_no_other(run, pc, tmp_path):
    write(tmp_path, {"good.md": "Fine."})
    (tmp_path / "binary.txt").write_bytes(bytes(range(256)) * 4)
    output = run("add", "missing.md", "binary.txt", "good.md", status=1)
    assert "missing.md: No such file" in output
    assert "'binary.txt'" in output
    assert "1 indexed, 2 failed" in output


def test_an_impossible_budget_is_an_error_message(run):
    assert "Raise it to at least" in run("assemble", "Why?", "--budget", "3", status=1)


def test_the_demo_shows_tokens_before_and_after_in_both_languages(run):
    output = run("demo")
    assert output.count("Before: ") == 2
    assert "24 months" in output
    assert "每晚 600 元" in output


def test_reading_never_imports_torch_or_celery(pc, settings):
    pc.add_document("a", text="Refunds take five days.").wait()
    program = f"""
import sys
from precontext import Precontext
assert Precontext({pc.namespace!r}, home={str(settings.home)!r}).assemble("refund").sources
print(sorted({{"torch", "transformers", "celery"}} & set(sys.modules)))
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=offline, text=True) == "[]\n"
    )

"""The manual's Python examples run, and its references are complete."""

import re
from pathlib import Path
from uuid import uuid4

import pytest
import typer

from precontext import Precontext
from precontext.cli import app
from precontext.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: page.read_text()
    for page in [*ROOT.glob("README*.md"), *(ROOT / "docs").glob("*.md")]
}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", sorted(name for name in PAGES if EXAMPLE.search(PAGES[name])))
def test_examples_run(page, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRECONTEXT_HOME", str(settings.home))
    monkeypatch.setenv("PRECONTEXT_NAMESPACE", uuid4().hex)
    variables = {}
    for example in EXAMPLE.findall(PAGES[page]):
        exec(compile(example, page, "exec"), variables)
    assert len(variables) > 1


def test_every_method_and_setting_is_documented():
    manual = "\n".join(PAGES.values())
    names = [name for name in dir(Precontext) if not name.startswith("_")]
    names += [f"PRECONTEXT_{name.upper()}" for name in Settings.model_fields]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []


def test_every_command_is_in_the_reference():
    listed = PAGES["reference.md"].partition("## Commands")[2]
    names = typer.main.get_command(app).commands
    assert [name for name in names if not re.search(rf"`{name}[` ]", listed)] == []


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose.lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_links_lead_to_pages_and_headings():
    for page in [*ROOT.glob("README*.md"), *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"

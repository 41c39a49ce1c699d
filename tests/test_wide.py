"""The benchmark of every method, and the shortcuts that it led to."""

import os

import psutil
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.wide.cases import forgotten
from precontext import Precontext, confinement
from precontext.datasets.delimited import has_mark


def test_the_benchmark_notices_a_public_method_that_it_does_not_time(monkeypatch):
    assert forgotten() == set()
    monkeypatch.setattr(Precontext, "translate", lambda self: None, raising=False)
    assert forgotten() == {"translate"}


def test_a_child_that_has_grown_is_replaced_before_the_next_call(monkeypatch):
    allowance = confinement.Allowance("Asking", "Ask less.", 1_000, 60)
    monkeypatch.setattr(confinement, "_KEPT_BYTES", 0)
    first = confinement.confined(allowance, os.getpid)
    waiting = {child.pid for child in psutil.Process().children()}
    assert first not in waiting
    assert confinement.confined(allowance, os.getpid) in waiting


@given(st.text('otal="计总 ', max_size=12), st.sampled_from(['="', "otal", "计", "總"]))
def test_a_mark_is_found_wherever_python_finds_it(text, mark):
    for block in (text, text + mark, mark + text, text + mark[:-1]):
        assert has_mark(block.encode(), mark.encode()) == (mark in block)

"""What a large scope does differently, tried on a small one with the thresholds lowered."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from precontext.retrieval import filtering, keywords
from precontext.storage import postings

WORDS = ["river", "engine", "garden", "winter", "invoice", "报销", "合同", "zeppelin"]
QUERIES = ["river engine invoice", "garden 报销 合同 river", "zeppelin river", "river", "unheard"]
FILTERS = [None, {"half": 0}, {"half": {"$ne": 0}}, {"n": {"$gte": 200}}, {"n": 7}, {"n": -1}]


@pytest.fixture(scope="module")
def library(new_client):
    rng = random.Random(3)
    frequencies = [0.5**rank for rank in range(len(WORDS))]
    documents = [
        {
            "id": n,
            "text": " ".join(rng.choices(WORDS, frequencies, k=rng.randint(2, 9))),
            "metadata": {"n": n, "half": n % 2},
        }
        for n in range(300)
    ]
    with new_client() as pc:
        pc.add_documents(documents)
        pc.wait()
        yield pc


@pytest.fixture
def as_if_large(monkeypatch):
    def lower_thresholds():
        monkeypatch.setattr(keywords, "EXACT_UP_TO_PASSAGES", 0)
        monkeypatch.setattr(keywords, "FEWEST_ENTRIES", 30)
        monkeypatch.setattr(keywords, "MOST_ENTRIES", 200)
        monkeypatch.setattr(filtering, "LISTED_UP_TO_PASSAGES", 0)
        monkeypatch.setattr(filtering, "_BREAK_EVEN", 0)

    return lower_thresholds


@pytest.mark.parametrize("mode", ["keyword", "vector"])
def test_shortcuts_give_the_exact_best_hits(library, as_if_large, mode):
    def scores():
        return [
            [hit.score for hit in library.search(query, 3, where=where, mode=mode, refresh=True)]
            for query in QUERIES
            for where in FILTERS
        ]

    exact = scores()
    as_if_large()
    assert scores() == [pytest.approx(each) for each in exact]


def test_a_filter_that_the_best_hits_fail_still_gives_the_full_limit(library, as_if_large):
    best = library.search("invoice river", 1000, mode="keyword")
    worst = [hit.metadata["n"] for hit in best[-40:]]
    as_if_large()
    for mode in ("keyword", "vector", "hybrid"):
        hits = library.search("invoice river", 40, where={"n": worst}, mode=mode, refresh=True)
        assert sorted(hit.metadata["n"] for hit in hits) == sorted(worst)


def test_long_lists_are_left_unread_but_counted(library):
    def read(connection):
        query = "SELECT id FROM precontext.scopes WHERE namespace = %s"
        (scope,) = connection.execute(query, (library.namespace,)).fetchone()
        terms = ["river", "zeppelin", "garden", "unheard"]
        return (
            postings.read(connection, scope, terms),
            postings.read_shortest(connection, scope, terms, 30, 200),
        )

    whole, shortest = library._database.read(read)
    assert [each.size for each in shortest] == [each.size for each in whole]
    assert [bool(each.entries) for each in shortest] == [False, True, True, False]


@given(st.lists(st.sampled_from([1, 10, 64, 1_100, 9_000]), min_size=1, max_size=300))
def test_merging_leaves_few_segments(sizes):
    segments = []
    for number, size in enumerate(sizes):
        segments.append(postings._Segment(number, number, number, size))
        while run := postings._run_to_merge(segments):
            start = segments.index(run[0])
            total = sum(each.passage_count for each in run)
            segments[start : start + len(run)] = [postings._Segment(run[0].id, 0, 0, total)]
    assert sum(each.passage_count for each in segments) == sum(sizes)
    assert len(segments) <= 30 + sum(sizes) // 8_000

import math
import random
from collections import Counter

import numpy as np
import pytest
from rank_bm25 import BM25Okapi
from samples import DOCUMENTS, eventually, prose

from precontext import InvalidInput
from precontext.retrieval import bm25
from precontext.storage import vectors
from precontext.text.terms import passage_terms, query_terms


@pytest.fixture(scope="module")
def library(new_client):
    with new_client() as pc:
        pc.add_documents(DOCUMENTS).wait()
        yield pc


@pytest.mark.parametrize(
    ("query", "mode", "expected"),
    [
        ("ERR_CONN_42", "keyword", "network"),
        ("ｕｓｅＥｆｆｅｃｔ", "keyword", "network"),
        ("猫", "keyword", "pets"),
        ("軟件部門", "keyword", "pets"),
        (
            "Could you please tell me how much holiday a newly hired zookeeper gets?",
            "keyword",
            "leave",
        ),
        ("How do I get my cash back?", "vector", "refunds"),
        ("How much may a hotel room cost per night?", "vector", "travel"),
        ("住酒店能报多少钱", "hybrid", "travel"),
        ("vacation days", "hybrid", "leave"),
    ],
)
def test_the_right_document_comes_first(library, query, mode, expected):
    assert library.search(query, mode=mode)[0].document_id == expected


def test_a_filter_applies_before_the_limit(library):
    for mode in ("hybrid", "vector"):
        hits = library.search("refund", limit=2, where={"dept": "hr"}, mode=mode)
        assert {hit.document_id for hit in hits} == {"leave", "travel"}
    assert library.search("refund", where={"dept": "hr"}, mode="keyword") == []
    assert library.search("refund", where={"x'; DROP TABLE jobs; --": "%s"}) == []


@pytest.mark.parametrize(
    "arguments",
    [{"query": " "}, {"query": None}, {"query": "a", "limit": 0}, {"query": "a", "mode": "fuzzy"}],
)
def test_bad_searches_are_refused(library, arguments):
    with pytest.raises(InvalidInput):
        library.search(**arguments)


def test_nothing_crosses_between_namespaces_not_even_statistics(library, pc):
    before = library.search("working days", mode="keyword")
    pc.add_documents([{"id": each["id"], "text": "working days " * 9} for each in DOCUMENTS]).wait()
    pc.delete_document("refunds")
    assert library.search("working days", mode="keyword") == before != []


class LuceneBM25(BM25Okapi):
    def _calc_idf(self, matches):
        self.idf = {
            term: math.log(1 + (self.corpus_size - count + 0.5) / (count + 0.5))
            for term, count in matches.items()
        }


def test_bm25_equals_rank_bm25_through_adds_replacements_deletes_and_merges(pc, sql):
    rng = random.Random(7)
    live = {}

    def check():
        oracle = LuceneBM25([passage_terms(text) for text in live.values()], k1=bm25.K1, b=bm25.B)
        query = "river engines 报销"
        expected = dict(zip(live, oracle.get_scores(query_terms(query)), strict=True))
        hits = pc.search(query, limit=100, mode="keyword")
        assert {hit.document_id: hit.score for hit in hits} == pytest.approx(
            {id: score for id, score in expected.items() if score}
        )

    for step in range(60):
        id = str(rng.randrange(25))
        if id in live and len(live) > 3 and rng.random() < 0.4:
            del live[id]
            pc.delete_document(id)
        else:
            live[id] = prose(rng.randint(1, 3), seed=step) + "可以报销。" * rng.randrange(3)
            pc.add_document(id, text=live[id]).wait()
        check()
    pc.wait()
    check()
    stored = sql("SELECT DISTINCT term FROM precontext.postings WHERE namespace = %s", pc.namespace)
    assert {term for (term,) in stored} == {
        term for text in live.values() for term in passage_terms(text)
    }
    assert len(sql("SELECT 1 FROM precontext.segments WHERE namespace = %s", pc.namespace)) < 16


def test_best_breaks_ties_by_number():
    scores = bm25.Scores(np.array([4, 1, 0, 3]), np.array([1.0, 2.0, 1.0, 1.0]))
    assert scores.best(3) == [(1, 2.0), (0, 1.0), (3, 1.0)]


@pytest.fixture(scope="module")
def large(new_client):
    words = prose(40).replace(".", "").split()
    rng = random.Random(1)
    documents = [
        {
            "id": n,
            "text": f"{rng.choice(words)} {rng.choice(words)} {n}",
            "metadata": {"rare": n % 700 == 0, "most": n % 10 > 0},
        }
        for n in range(vectors.GRAPH_FROM_PASSAGES + 50)
    ]
    with new_client() as pc:
        pc.add_documents(documents)
        pc.wait()
        yield pc


def test_a_large_scope_is_searched_through_its_graph(large, sql):
    ((scope,),) = sql("SELECT id FROM precontext.scopes WHERE namespace = %s", large.namespace)
    hits = large.search("winter garden", mode="vector")
    exact = large.search("winter garden", limit=1000, mode="vector")[:10]
    assert len({hit.document_id for hit in hits} & {hit.document_id for hit in exact}) >= 9
    large.close()  # A session reports its index scans when it ends.
    query = "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE indexrelname = %s"
    assert eventually(lambda: sql(query, f"vectors_{scope}_embedding_idx")[0][0])


def test_filters_on_a_large_scope_give_the_full_limit(large):
    rare = large.search("winter garden", where={"rare": True}, mode="vector")
    assert {hit.document_id for hit in rare} == {"0", "700", "1400"}
    most = large.search("winter garden", limit=300, where={"most": True}, mode="vector")
    assert Counter(hit.metadata["most"] for hit in most) == {True: 300}


def test_a_large_scope_takes_adds_and_deletes(large):
    large.add_document("new", text="A zeppelin over the sea.").wait()
    assert large.search("airship", mode="vector")[0].document_id == "new"
    large.delete_document("new")
    assert "new" not in [hit.document_id for hit in large.search("airship", mode="vector")]

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from test_embedder import TINY, export_here, letter_tokenizer, run_python, save_tiny_model
from tokenizers import processors

from precontext.inference.export import agreement, exporting
from precontext.inference.loading import load_reranker
from precontext.inference.scoring import PairScorer
from precontext.inference.torch_scoring import TorchReranker, load_cross_encoder
from precontext.retrieval.reranking import reorder
from precontext.schemas.errors import ModelError
from precontext.settings import Settings

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUESTION = "How many people live in Oslo?"
TEXTS = {
    "echo": "How many people live in Oslo? People in Oslo ask how many people live like them.",
    "answer": "The population of Oslo is about 717,000 residents.",
    "ferry": "Many people take the night ferry from Oslo to Copenhagen.",
    "bread": "Sourdough needs a live starter and a long, cool rise.",
    "refund": "如需退款，请在订单页面点击申请售后，款项将原路退回。",
    "invoice": "发票在订单完成后开具，退款后发票作废。",
}


@pytest.fixture(scope="module")
def reranker():
    return load_reranker(MODEL, Settings())


@pytest.fixture(scope="module")
def clients(new_client):
    """On the same documents, without and with the reranker."""
    with new_client() as plain, new_client(plain.namespace, reranker=MODEL) as reranking:
        plain.add_documents([{"id": name, "text": text} for name, text in TEXTS.items()])
        messages = [{"id": name, "role": "user", "content": text} for name, text in TEXTS.items()]
        plain.add_messages("chat", messages)
        plain.wait()
        yield plain, reranking


def ids(found):
    return [each.document_id for each in found]


def tiny_cross_encoder(folder, num_labels=1):
    torch.manual_seed(0)
    tokenizer = letter_tokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    config = transformers.BertConfig(**TINY, num_labels=num_labels)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", model_max_length=400
    ).save_pretrained(folder)
    return load_cross_encoder(str(folder), "cpu", 1)


def test_the_export_and_the_fallback_agree_with_sentence_transformers(reranker):
    texts = [*TEXTS.values(), "Oslo lies at the head of a fjord. " * 200]
    original = load_cross_encoder(MODEL, "cpu", 1)
    expected = original.predict([(QUESTION, t) for t in texts], activation_fn=torch.nn.Identity())
    assert reranker.manifest.runtime != "torch"
    assert reranker.score(QUESTION, texts) == pytest.approx(expected, abs=0.5)
    fallback = load_reranker(MODEL, Settings(device="cpu:0"))
    assert isinstance(fallback, TorchReranker)
    assert fallback.score(QUESTION, texts) == pytest.approx(expected, abs=1e-3)


def test_a_cached_reranker_needs_neither_torch_nor_the_hub(reranker):
    run_python(
        "import sys\n"
        "from precontext.inference.loading import Settings, load_reranker\n"
        f"load_reranker({MODEL!r}, Settings()).score('a', ['b'])\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)",
        HF_HUB_OFFLINE="1",
    )


def test_any_text_gets_a_score_that_no_other_text_or_thread_affects(reranker):
    texts = ["", "\x00", "lone \ud800", "🙂" * 600, " " * 1_000_000, "word " * 100_000]
    together = reranker.score("what \ud800 " * 500, texts)
    assert np.isfinite(together).all()
    with ThreadPoolExecutor(2) as pool:
        alone = pool.map(lambda text: reranker.score("what \ud800 " * 500, [text])[0], texts)
    assert list(alone) == together.tolist()


def test_a_question_after_much_pasted_text_is_read(reranker):
    texts = [TEXTS["answer"], TEXTS["bread"]]
    for question, best in [(QUESTION, 0), ("What does sourdough need?", 1)]:
        assert reranker.score("so " * 600 + question, texts).argmax() == best


def test_float32_is_kept_where_int8_disagrees(tmp_path, monkeypatch):
    monkeypatch.setattr(agreement, "INT8_SCORE_BAR", agreement.Deviation(0, 0))
    model = tiny_cross_encoder(tmp_path / "model")
    assert export_here(model, tmp_path / "export").runtime == "float32"
    expected = model.predict([("a b", "c d e")], activation_fn=torch.nn.Identity())
    exported = PairScorer.load(tmp_path / "export", 1)
    assert exported.score("a b", ["c d e"]) == pytest.approx(expected, abs=1e-4)


def test_a_model_that_cannot_be_traced_is_left_to_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "trace", None)
    assert export_here(tiny_cross_encoder(tmp_path / "a"), tmp_path / "b").runtime == "torch"


def test_models_that_would_score_at_random_are_refused(tmp_path):
    save_tiny_model(tmp_path / "embedder", transformers.BertConfig(**TINY), "mean")
    with pytest.raises(ModelError, match=r"(?s)ForSequenceClassification.*PRECONTEXT_RERANKER"):
        load_cross_encoder(str(tmp_path / "embedder"), "cpu", 1)
    with pytest.raises(ModelError, match="3 scores"):
        tiny_cross_encoder(tmp_path / "entailment", num_labels=3)
    with pytest.raises(ModelError, match=r"isn't a folder.*PRECONTEXT_RERANKER"):
        load_reranker("./no/such/folder", Settings())


@given(st.lists(st.sampled_from(list(TEXTS.values())), max_size=4), st.integers(0, 3))
def test_reordering_loses_nothing_and_moves_only_what_the_model_can_read(reranker, texts, more):
    ranking = [(number, -float(number)) for number in range(len(texts) + more)]
    reordered = reorder(reranker, QUESTION, ranking, texts)
    numbers, scores = [number for number, _ in reordered], [score for _, score in reordered]
    assert sorted(numbers) == list(range(len(ranking)))
    assert scores == sorted(scores, reverse=True)
    for place, number in enumerate(numbers):
        assert number == place or (texts[place].isascii() and texts[number].isascii())


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "vector"])
def test_search_puts_the_answer_before_a_passage_that_repeats_the_question(clients, mode):
    plain, reranking = clients
    [best] = reranking.search(QUESTION, mode=mode, limit=1)
    assert (best.document_id, best.score > 0.99) == ("answer", True)
    assert ids(plain.search(QUESTION, mode="keyword", limit=1)) == ["echo"]


def test_recall_and_the_search_of_messages_are_reranked(clients):
    plain, reranking = clients
    assert ids(plain.assemble(QUESTION).sources)[0] == "echo"
    assert ids(reranking.assemble(QUESTION).sources)[0] == "answer"
    assert reranking.search(QUESTION, conversation="chat", limit=1)[0].message_id == "answer"


def test_an_english_model_leaves_a_chinese_search_as_it_is(clients):
    plain, reranking = clients
    assert reranking.search("怎么申请退款？") == plain.search("怎么申请退款？")


def test_the_order_is_cached_until_a_refresh_or_a_write(new_client, monkeypatch):
    calls, score = [], PairScorer.score
    monkeypatch.setattr(PairScorer, "score", lambda *given: calls.append(1) or score(*given))
    with new_client(reranker=MODEL) as pc:
        pc.add_documents([{"id": name, "text": TEXTS[name]} for name in ("echo", "answer")]).wait()
        assert pc.search(QUESTION) == pc.search(QUESTION) == pc.search(QUESTION, refresh=True)
        assert len(calls) == 2
        pc.delete_document("answer")
        assert ids(pc.search(QUESTION)) == ["echo"]

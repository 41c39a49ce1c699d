import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from precontext.inference.cache import ensure_export
from precontext.inference.export import agreement, exporting
from precontext.inference.export.merges import slim_json
from precontext.inference.loading import load_embedder, prepare_embedder
from precontext.inference.manifest import GRAPH_FILE, SHORT_RUN_TOKENS, Manifest
from precontext.inference.onnx_embedder import OnnxEmbedder, open_session, takes_positions
from precontext.inference.torch_embedder import TorchEmbedder, load_model
from precontext.schemas.errors import ModelError
from precontext.settings import DEFAULT_EMBEDDER, Settings

QUERIES = ["When is the Office closed?", "怎么申请退款？", "x"]
PASSAGES = [
    "The office is closed on public holidays and between Christmas and New Year.",
    "如需退款，请在订单页面点击“申请售后”，款项将在三个工作日内原路退回。",
    " ".join(f"Shelf {number} holds {number * 7} crates of Pears." for number in range(45)),
]
TINY = {
    "vocab_size": 128,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 402,
    "pad_token_id": 0,
    # Large enough that attention and positions change the result.
    "initializer_range": 0.2,
}


def cosines(embedder, model):
    ours = [*map(embedder.embed_query, QUERIES), *embedder.embed_passages(PASSAGES)]
    theirs = [
        *model.encode_query(QUERIES, normalize_embeddings=True, batch_size=1),
        *model.encode_document(PASSAGES, normalize_embeddings=True, batch_size=1),
    ]
    return (np.array(ours) * np.array(theirs)).sum(axis=1)


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr


def exports_in(cache_dir):
    return sorted(path for path in cache_dir.glob("embedders/*") if path.is_dir())


def letter_tokenizer():
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *map(chr, range(33, 127))]
    tokenizer = Tokenizer(
        models.BPE({name: i for i, name in enumerate(names)}, [], unk_token="[UNK]")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def save_tiny_model(folder, config, pooling, *more_modules, **options):
    torch.manual_seed(0)
    tokenizer = letter_tokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]"
    ).save_pretrained(folder)
    encoder = modules.Transformer(str(folder), max_seq_length=400, do_lower_case=True)
    stages = [encoder, modules.Pooling(config.hidden_size, pooling), *more_modules]
    model = SentenceTransformer(modules=stages, device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return model


def export_here(model, folder):
    """Skips the subprocess, whose imports take longer than a tiny model's export."""
    folder.mkdir()
    exporting.Exporter("tiny", model, folder, threads=1).export()
    return Manifest.read(folder)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def default():
    return load_embedder(DEFAULT_EMBEDDER, Settings())


@pytest.fixture(scope="module", params=["cpu", "cpu:0"], ids=["onnx", "torch"])
def embedder(request):
    # Any device but plain "cpu" goes through sentence-transformers.
    return load_embedder("sentence-transformers/all-MiniLM-L6-v2", Settings(device=request.param))


def test_the_default_model_agrees_with_the_original(default):
    assert default.manifest.runtime != "torch"
    assert default.manifest.trials[0].startswith("float32, fused: cosine 1.0000")
    assert (default.dimensions, default.max_tokens) == (384, 2048)
    assert cosines(default, load_model(DEFAULT_EMBEDDER, "cpu", 1)).min() > 0.985


def test_questions_find_their_passages_across_languages(default):
    passages = default.embed_passages(PASSAGES)
    questions = ["办公室什么时候不开门？", "How do I get my money back?"]
    assert [(passages @ default.embed_query(text)).argmax() for text in questions] == [0, 1]


def test_a_cached_model_loads_without_torch_or_the_hub(default):
    run_python(
        "import sys\n"
        "from precontext.inference.loading import load_embedder\n"
        "from precontext.settings import DEFAULT_EMBEDDER, Settings\n"
        "load_embedder(DEFAULT_EMBEDDER, Settings()).embed_query('hello')\n"
        "heavy = {'torch', 'transformers', 'onnx', 'onnx_ir', 'huggingface_hub'}\n"
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)",
        HF_HUB_OFFLINE="1",
    )


def test_a_forked_child_gets_an_embedder_of_its_own(default):
    run_python(
        "import os, sys\n"
        "from precontext.inference.loading import load_embedder\n"
        "from precontext.settings import DEFAULT_EMBEDDER, Settings\n"
        "load = lambda: load_embedder(DEFAULT_EMBEDDER, Settings(threads=2))\n"
        "parent = load()\n"
        "vector = parent.embed_query('hello')\n"
        "assert load() is parent\n"
        "if not os.fork():\n"
        "    os._exit(load() is parent or not load().embed_query('hello') @ vector > 0.9999)\n"
        "assert os.wait()[1] == 0"
    )


def test_vectors_are_float32_of_unit_length_whatever_the_text(embedder):
    texts = ["", " \n", "\x00", "lone \ud800 surrogate", "🙂" * 600, " " * 1_000_000, *PASSAGES]
    vectors = embedder.embed_passages(texts)
    assert (vectors.shape, vectors.dtype) == ((len(texts), embedder.dimensions), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert embedder.embed_query("").shape == (embedder.dimensions,)
    assert embedder.embed_passages([]).shape == (0, embedder.dimensions)


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(embedder):
    together = embedder.embed_passages(PASSAGES)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda text: embedder.embed_passages([text])[0], PASSAGES * 2))
    np.testing.assert_array_equal(alone, np.vstack([together, together]))


def test_short_texts_share_a_run_without_seeing_each_other(default):
    mates = ["", "\x00" * 40, "<|startoftext|>", "🙂" * 20, "!!! 1234567890 " * 3, *PASSAGES]
    alone = np.vstack([default.embed_passages([text]) for text in QUERIES])
    for mate in mates:
        together = default.embed_passages([mate, *QUERIES, mate])[1:-1]
        assert (together * alone).sum(axis=1).min() > 0.996


@pytest.mark.parametrize("layers", [2, 3, 4], ids=["one window", "two windows", "global last"])
def test_packing_and_cutting_change_no_float32_vector(tmp_path, monkeypatch, layers):
    monkeypatch.setattr(exporting.Exporter, "_save_int8", lambda *_: False)
    config = transformers.ModernBertConfig(
        **TINY | {"num_hidden_layers": layers}, local_attention=16
    )
    model = save_tiny_model(tmp_path / "model", config, "cls")
    export_here(model, tmp_path / "export")
    assert takes_positions(open_session(tmp_path / "export" / GRAPH_FILE, 1))
    letters = random.Random(layers)
    lengths = [*range(20), *range(SHORT_RUN_TOKENS - 4, SHORT_RUN_TOKENS + 2), 60, 126, 127, 398]
    letters.shuffle(lengths)
    texts = ["".join(letters.choices("abcdefg", k=length)) for length in lengths]
    np.testing.assert_allclose(
        OnnxEmbedder.load(tmp_path / "export", threads=1).embed_passages(texts),
        model.encode(texts, normalize_embeddings=True, batch_size=1),
        atol=1e-4,
    )


@given(st.lists(st.text("abc", min_size=2, max_size=5), unique=True), st.text("abc", max_size=40))
def test_dropping_unused_merges_changes_no_token(words, text):
    vocabulary = {token: rank for rank, token in enumerate([*"abc", *words])}
    splits = [(word[:cut], word[cut:]) for word in words for cut in range(1, len(word))]
    merges = [pair for pair in splits if vocabulary.keys() >= set(pair)]
    full = Tokenizer(models.BPE(vocabulary, merges))
    text += "".join(words)
    assert Tokenizer.from_str(slim_json(full)).encode(text).ids == full.encode(text).ids


def test_exactly_max_tokens_are_read(embedder):
    assert embedder.max_tokens == 254
    start = "word " * (embedder.max_tokens - 1)
    cat, dog, longer = embedder.embed_passages(
        [start + "cat", start + "dog", start + "cat" + " dog" * 2_000_000]
    )
    assert not np.array_equal(cat, dog)
    np.testing.assert_array_equal(cat, longer)


def test_words_after_much_whitespace_are_read(embedder):
    spaced, plain = embedder.embed_passages(["red" + " " * 50_000 + "wine", "red wine"])
    np.testing.assert_array_equal(spaced, plain)


def test_a_query_is_cut_sooner_than_a_passage(default):
    texts = ["word " * 600 + ending for ending in ("cat", "dog")]
    assert np.array_equal(*map(default.embed_query, texts))
    assert not np.array_equal(*default.embed_passages(texts))


def test_token_starts_ignore_the_models_limit_and_padding(embedder):
    assert embedder.token_starts("") == []
    assert embedder.token_starts("Hi, 世界 \ud800 ok") == [0, 2, 4, 5, 7, 9]
    assert embedder.token_starts("word " * 10_000) == list(range(0, 50_000, 5))


@pytest.mark.parametrize("passage", PASSAGES, ids=["english", "chinese", "numbers"])
def test_slicing_a_long_text_moves_no_token(default, passage):
    folder = ensure_export(DEFAULT_EMBEDDER, Settings().cache_dir, 1)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = passage * (60_000 // len(passage))
    offsets = tokenizer.encode(text, add_special_tokens=False).offsets
    assert default.token_starts(text) == [start for start, _ in offsets]


@pytest.mark.parametrize("unit", [" ", "a", "龘🙂"], ids=["spaces", "letters", "bytes"])
def test_token_starts_ascend_through_text_without_breaks(default, unit):
    text = unit * (1_000_000 // len(unit.encode()))
    starts = default.token_starts(text)
    assert starts == sorted(starts)
    assert starts[0] == 0
    assert len(text) - 1000 < starts[-1] < len(text)


def test_a_folder_is_exported_once_with_all_its_modules_and_again_when_it_changes(tmp_path):
    folder, settings = tmp_path / "my model", Settings(cache_dir=tmp_path / "cache")
    prompts = {"query": "ask: ", "document": "text to find: "}
    config = transformers.BertConfig(**TINY)
    model = save_tiny_model(folder, config, "mean", modules.Dense(32, 24), prompts=prompts)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(prepare_embedder, [str(folder), f"{folder}/"], [settings] * 2))
    [export] = exports_in(settings.cache_dir)
    embedder = load_embedder(str(folder), settings)
    assert isinstance(embedder, OnnxEmbedder)
    assert (embedder.dimensions, embedder.max_tokens) == (24, 400 - 2 - len("texttofind:"))
    assert cosines(embedder, model).min() > 0.99
    np.testing.assert_array_equal(embedder.embed_query("CAT"), embedder.embed_query("cat"))

    (export / GRAPH_FILE).write_bytes(b"damaged")
    with pytest.raises(ModelError, match="Delete that folder"):
        OnnxEmbedder.load(export, threads=1)

    (folder / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(ModelError, match="can't be loaded"):
        prepare_embedder(str(folder), settings)
    assert exports_in(settings.cache_dir) == [export]


@pytest.mark.parametrize(
    ("config", "pooling"),
    [
        (transformers.ModernBertConfig(**TINY, local_attention=16), "mean"),
        (transformers.Qwen3Config(**TINY, num_key_value_heads=2, head_dim=8), "lasttoken"),
        (transformers.MPNetConfig(**TINY | {"pad_token_id": 1}), ("cls", "max")),
    ],
    ids=["sliding window", "causal", "attention of its own"],
)
def test_float32_is_kept_where_int8_disagrees(tmp_path, monkeypatch, config, pooling):
    monkeypatch.setattr(agreement, "INT8_BAR", agreement.Agreement(2, 2, 2))
    model = save_tiny_model(tmp_path / "model", config, pooling)
    manifest = export_here(model, tmp_path / "export")
    assert manifest.runtime == "float32"
    assert [trial.partition(": cosine")[0] for trial in manifest.trials] == [
        "float32, fused",
        "int8, 8-bit weights",
        "int8, 7-bit weights",
    ]
    assert cosines(OnnxEmbedder.load(tmp_path / "export", threads=1), model).min() > 0.9999


def test_a_wrong_fusion_gives_way_to_the_plain_graph(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "attend_by_length", lambda graph, rows: None)
    config = transformers.ModernBertConfig(**TINY, local_attention=16)
    model = save_tiny_model(tmp_path / "model", config, "mean")
    manifest = export_here(model, tmp_path / "export")
    assert manifest.trials[1].startswith("float32, plain: cosine 1.0000")
    assert cosines(OnnxEmbedder.load(tmp_path / "export", threads=1), model).min() > 0.98


def test_a_full_disk_is_not_held_against_the_model(tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("tracing failed") from OSError("No space left on device")

    monkeypatch.setattr(exporting, "trace", fail)
    model = save_tiny_model(tmp_path / "model", transformers.BertConfig(**TINY), "mean")
    with pytest.raises(RuntimeError):
        export_here(model, tmp_path / "export")


def test_a_model_that_cannot_be_exported_runs_in_torch_and_is_not_tried_again(
    tmp_path, monkeypatch
):
    folder, settings = tmp_path / "static", Settings(cache_dir=tmp_path / "cache")
    stage = modules.StaticEmbedding(letter_tokenizer(), embedding_dim=16)
    model = SentenceTransformer(modules=[stage], device="cpu")
    model.save(str(folder), create_model_card=False)
    prepare_embedder(str(folder), settings)

    monkeypatch.delattr(subprocess, "run")
    embedder = load_embedder(str(folder), settings)
    assert isinstance(embedder, TorchEmbedder)
    assert cosines(embedder, model)[:-1].min() > 0.9999
    assert np.linalg.norm(embedder.embed_query("")) == pytest.approx(1)


def test_a_models_own_code_is_never_run(tmp_path):
    save_tiny_model(tmp_path, transformers.BertConfig(**TINY), "mean")
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    custom = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    config |= {"model_type": "custom", "auto_map": custom}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="no custom code"):
        load_model(str(tmp_path), "cpu", 1)
    assert not (tmp_path / "ran").exists()


def test_an_unknown_model_says_what_to_do_and_leaves_nothing_behind(tmp_path, monkeypatch):
    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(ModelError, match=r"(?s)nobody/nothing.*PRECONTEXT_EMBEDDER"):
            load_embedder("nobody/nothing", Settings(cache_dir=tmp_path))
        hub.shutdown()
    assert exports_in(tmp_path) == []


def test_half_a_download_is_not_taken_for_a_model_with_mean_pooling(tmp_path):
    repository = tmp_path / "models--somebody--tiny"
    snapshot = repository / "snapshots" / ("0" * 40)
    save_tiny_model(snapshot, transformers.BertConfig(**TINY), "cls")
    (snapshot / "modules.json").unlink()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        with pytest.raises(ModelError, match="check the network"):
            load_model("somebody/tiny", "cpu", 1)


@pytest.mark.parametrize(
    ("name", "settings", "remedy"),
    [
        (" ", {}, "PRECONTEXT_EMBEDDER"),
        ("./no/such/folder", {}, "isn't a folder"),
        (DEFAULT_EMBEDDER, {"cache_dir": __file__}, "PRECONTEXT_CACHE_DIR"),
        ("sentence-transformers/all-MiniLM-L6-v2", {"device": "abacus"}, "PRECONTEXT_DEVICE"),
    ],
    ids=["no name", "no folder", "no cache", "no device"],
)
def test_a_bad_setting_names_its_remedy(name, settings, remedy):
    with pytest.raises(ModelError, match=remedy):
        load_embedder(name, Settings(**settings))

"""The client, structured output and remote embeddings, against a server on loopback."""

import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from time import time

import numpy as np
import pytest
from ledger import Ledger
from model_mock import DIMENSIONS, Reply, refusal, serving
from pydantic import BaseModel, Field
from samples import user

from precontext import InvalidInput, ModelError, Precontext
from precontext.inference.loading import load_embedder
from precontext.schemas.language import CallUsage
from precontext.settings import load_settings

KEY = "sk-made-up-for-this-test"
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
PARIS = {"city": "Paris"}


class Order(BaseModel):
    region: str
    amount: int = Field(gt=0)


@pytest.fixture
def mock():
    with serving() as server:
        server.answer = lambda request: PARIS
        yield server


@pytest.fixture
def pc(new_client, mock):
    return new_client(**mock.settings, llm_key=KEY)


def test_an_answer_is_validated_and_its_usage_recorded(pc, mock):
    answer = pc.structured("Where?", CITY)
    assert (answer.value, answer.is_valid, answer.replies) == (PARIS, True, 1)
    assert mock.requests[0]["response_format"]["json_schema"]["strict"] is True
    assert mock.headers[0]["authorization"] == f"Bearer {KEY}"
    assert pc.model_status().usage == [CallUsage("mock", 1, 0, 100, 10, 64)]


@pytest.mark.parametrize(
    "reply",
    [
        '<think>{"region": "wrong", "amount": 1}</think>\n{"region": "华东", "amount": 3}',
        'Let me see {hm}.</think>{"region": "华东", "amount": 3}',
        'Sure [1]:\n```json\n{"region": "华东", "amount": 3}\n```\nAnything else?',
        'It is {"region": "华东", "amount": 3}.',
    ],
)
def test_json_is_found_behind_reasoning_and_remarks(pc, mock, reply):
    mock.script.append(reply)
    assert pc.structured([user("哪个区？")], Order).value == Order(region="华东", amount=3)


def test_a_repair_says_what_was_wrong(pc, mock):
    mock.script += [{"region": "east", "amount": -1}, {"region": "east", "amount": 1}]
    assert pc.structured("How much?", Order).value.amount == 1
    assert "amount: Input should be greater than 0" in mock.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("reply", ["Paris, I think.", '{"city": NaN}', '{"city": 7}', "[" * 5_000])
def test_repairs_are_bounded_and_end_in_marked_text(pc, mock, reply):
    mock.answer = lambda request: reply
    answer = pc.structured("Where?", CITY, repairs=2)
    assert (answer.is_valid, answer.value, answer.text) == (False, None, reply)
    assert [len(request["messages"]) for request in mock.requests] == [2, 4, 4]


def test_the_commonest_valid_sample_wins(pc, mock):
    mock.script += ["", {"city": "Lyon"}, "no", PARIS, '{ "city":"Paris" }']
    answer = pc.structured("Where?", CITY, samples=5, repairs=0)
    assert (answer.value, answer.votes) == (PARIS, 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda url: {"properties": {"a": {"$ref": f"{url}/schema.json"}}},
        lambda url: {"$id": f"{url}/root.json", "items": {"$ref": "other.json"}},
        lambda url: {"$ref": "#/$defs/missing"},
        lambda url: {"type": "town"},
        lambda url: "a city",
    ],
)
def test_an_unusable_schema_is_refused_before_any_call(pc, mock, make):
    with pytest.raises(InvalidInput, match="schema"):
        pc.structured("Where?", make(mock.url))
    assert not mock.requests


def test_parameters_that_a_server_refuses_are_given_up_once(pc, mock):
    def picky(request):
        if "max_tokens" in request:
            return refusal("Use 'max_completion_tokens' instead of 'max_tokens'.")
        if "temperature" in request:
            return refusal("'temperature' does not support 0.")
        if request["response_format"]["type"] == "json_schema":
            return refusal("This type is unavailable now.")
        return PARIS

    mock.answer = picky
    assert pc.structured("Where?", CITY).value == pc.structured("And?", CITY).value == PARIS
    assert len(mock.requests) == 5


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(None), "empty"),
        (Reply("<think>Paris?</think> "), "only reasoning"),
        (Reply("<think>Paris, or"), "only reasoning"),
        (Reply('{"city": "Paris"}', "length"), "cut off"),
        (Reply(hold=threading.Event()), "didn't answer within"),
        (Reply(drips=True), "didn't answer within"),
        (Reply(body="<html>Welcome</html>"), "OpenAI's format"),
        (refusal(f"Incorrect key {KEY}", 401), "PRECONTEXT_LLM_KEY"),
        (refusal("Moved", 307, location="/elsewhere"), "PRECONTEXT_LLM_URL"),
        (refusal(KEY, 500), "status 500"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_key(new_client, mock, reply, cause, caplog):
    caplog.set_level("DEBUG")
    seconds = 0.5 if reply.hold or reply.drips else 60
    pc = new_client(**mock.settings, llm_key=KEY, llm_timeout_seconds=seconds)
    mock.script.append(reply)
    with pytest.raises(ModelError, match=cause) as raised:
        pc.structured("Where?", CITY)
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text + repr(pc.settings)
    assert KEY not in shown
    assert len(mock.requests) == pc.model_status().usage[0].calls == 1


def test_a_short_pause_is_waited_out(pc, mock):
    mock.script += [refusal("Slow down", 429, retry_after="0.05")] * 2
    assert pc.structured("Where?", CITY).value == PARIS
    assert pc.model_status().usage == [CallUsage("mock", 3, 2, 100, 10, 64)]


@pytest.mark.parametrize("pause", ["900", formatdate(time() + 3_000, usegmt=True)], ids=["s", "at"])
def test_nothing_is_sent_during_a_long_pause(pc, mock, pause):
    mock.script.append(refusal("Slow down", 429, retry_after=pause))
    for _ in range(2):
        with pytest.raises(ModelError, match="pause") as raised:
            pc.structured("Where?", CITY)
        assert raised.value.retry_after_seconds > 600
    assert len(mock.requests) == 1


def test_calls_in_flight_keep_to_the_limit(new_client, mock):
    pc = new_client(**mock.settings, llm_concurrency=2)
    release, others_in_flight = threading.Event(), []
    mock.answer = lambda _: others_in_flight.append(mock.in_flight) or Reply("{}", hold=release)
    with ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(pc.structured, "Where?", {}) for _ in range(6)]
        mock.wait_for_requests(2)
        release.set()
    assert [answer.result().value for answer in answers] == [{}] * 6
    assert max(others_in_flight) == 1


def test_the_sdks_own_variables_are_never_used(new_client, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient")
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    with pytest.raises(ModelError, match="PRECONTEXT_LLM_URL"):
        new_client().structured("Where?", CITY)
    with pytest.raises(ModelError, match="PRECONTEXT_EMBEDDING_URL"):
        load_embedder("api:any", load_settings(**mock.settings))
    assert not mock.requests
    new_client(**mock.settings).structured("Where?", CITY)
    assert "ambient" not in str(mock.headers) and "authorization" not in mock.headers[0]


@pytest.mark.parametrize(
    "given",
    [
        {"llm_model": "m"},
        {"llm_model": "m", "llm_url": "localhost:8000"},
        {"llm_model": "m", "llm_url": f"http://me:{KEY}@localhost/v1"},
        {"llm_key": f"{KEY}\u200b"},
    ],
)
def test_bad_settings_are_refused_without_quoting_them(given):
    with pytest.raises(InvalidInput, match="llm_") as raised:
        Precontext(**given)
    assert KEY not in str(raised.value)


class TestRemoteEmbedder:
    @pytest.fixture
    def embedder(self, mock):
        return load_embedder("api:mock", load_settings(embedding_url=mock.url))

    def test_batches_shrink_to_what_the_provider_takes(self, embedder, mock):
        texts = [f"item {number}" for number in range(35)] + ["", " \n", "退款\ud800"]
        mock.script.append(refusal("Slow down", 429, retry_after="0.01"))
        vectors = embedder.embed_passages(texts)
        assert vectors.shape == (38, DIMENSIONS)
        assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
        assert np.allclose(vectors[21], embedder.embed_query("item 21"))
        mock.requests.clear()
        embedder.embed_passages(texts)
        assert max(len(request["input"]) for request in mock.requests) <= 10

    def test_a_long_text_is_cut_and_offsets_are_characters(self, embedder, mock):
        text = "退款政策 🙂 refund. " * 3_000
        starts = embedder.token_starts(text)
        assert starts == sorted(starts) and starts[0] == 0 and starts[-1] == len(text) - 1
        embedder.embed_passages([text])
        assert 2_000 < len(embedder.token_starts(mock.requests[0]["input"][0])) <= 2_048

    @pytest.mark.parametrize("data", ["[]", '[{"embedding": [0, 0]}]', '[{"embedding": [NaN]}]'])
    def test_a_missing_or_broken_vector_is_an_error(self, embedder, mock, data):
        mock.script.append(Reply(body=f'{{"data": {data}}}'))
        with pytest.raises(ModelError, match="usable vector"):
            embedder.embed_query("refund")

    def test_documents_and_messages_are_indexed_and_found(self, settings, spare_database, mock):
        remote = {"embedder": "api:mock", "embedding_url": mock.url}
        ledger = Ledger(settings.model_copy(update=remote), spare_database)
        pc = Precontext("a", home=settings.home, database_url=spare_database, **remote)
        pc.add_documents([{"id": f"d{n}", "text": f"Parcel {n} is late."} for n in range(25)])
        pc.add_document("refunds", text="退款需要七天。")
        pc.add_messages("chat", [user("The invoice is blue.")], user="u1")
        ledger.drain()
        pc.wait()
        assert pc.search("退款", mode="vector")[0].document_id == "refunds"
        assert "blue" in pc.search("invoice", user="u1", mode="vector")[0].text
        assert pc.model_status().usage[0].input_tokens > 27

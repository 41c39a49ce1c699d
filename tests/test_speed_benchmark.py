"""The speed benchmark's driver, on precontext's side and a few records."""

import gzip
import json
from uuid import uuid4

import pytest

from benchmarks import speed, speed_report

DOCUMENTS = {
    "tea": ("Tea", "Green tea is steeped at eighty degrees.", "How hot should green tea be?"),
    "bus": ("Buses", "The night bus leaves the harbour hourly.", "When does the night bus leave?"),
    "leave": ("年假", "员工每年有十五天带薪年假。", "带薪年假有几天？"),
    "refund": ("退款", "退款会在七个工作日内到账。", "退款多久到账？"),
}


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def test_a_run_on_a_kept_stack_scores_every_set_and_is_drawn(settings, new_client, tmp_path):
    name = f"set{uuid4().hex}"
    folder = tmp_path / "retrieval" / name
    documents = [{"id": id, "title": each[0], "text": each[1]} for id, each in DOCUMENTS.items()]
    questions = [{"id": id, "text": each[2]} for id, each in DOCUMENTS.items()]
    write_jsonl(folder / "corpus.jsonl.gz", documents)
    write_jsonl(folder / "queries.jsonl", questions)
    (folder / "qrels.tsv").write_text("".join(["\n", *(f"{id}\t{id}\t1\n" for id in DOCUMENTS)]))
    chat = {
        "messages": [
            {"id": each["id"], "role": "user", "name": "Ann", "content": each["text"]}
            for each in documents
        ],
        "questions": [each | {"category": 1, "evidence": [each["id"]]} for each in questions],
    }
    write_jsonl(tmp_path / "conversations/locomo.jsonl.gz", [chat, chat])
    new_client(name).add_documents(documents).wait()

    options = ["--sets", name, "--timed-kilobytes", "0", "--vectors", str(tmp_path)]
    figures = speed.measure(speed.parser().parse_args([str(tmp_path), *options]), settings)

    of_documents, of_chat = figures["sets"].values()
    assert (of_documents["timed_records"], of_chat["timed_records"]) == (1, 4)
    assert of_documents["unquantised_quality"] == 1
    for result in (of_documents, of_chat):
        assert result["requests"] == 4
        assert result["systems"]["precontext"]["quality"] == 1
    speed_report.print_tables(json.loads(json.dumps(figures)))
    speed_report.plot(figures, tmp_path / "speed.svg")
    assert "Messages a second" in (tmp_path / "speed.svg").read_text()


@pytest.mark.parametrize(("is_conversation", "is_met"), [(False, True), (True, False)])
def test_each_lead_is_over_the_peer_that_is_fastest_at_that_measure(is_conversation, is_met):
    ours = {"p50_ms": 5, "p95_ms": 10, "per_second": 50, "floor_ms": 3}
    systems = {
        "precontext": ours | {"afterwards_share": 0.1, "quality": 0.7},
        "A": {"p50_ms": 15, "p95_ms": 40, "per_second": 10},
        "B": {"p50_ms": 20, "p95_ms": 25, "per_second": 20},
    }
    result = {"systems": systems, "is_conversation": is_conversation, "unquantised_quality": 0.7}

    p50, p95, ingestion, *_ = speed_report.targets(result)

    assert p50 == ("Request p50, against A", "3.00x", "3x", True)
    assert p95 == ("Request p95, against B", "2.50x", "3x", False)
    assert (ingestion[1], ingestion[3]) == ("2.50x", is_met)

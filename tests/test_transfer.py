import gzip
import json
import random
import sqlite3
import stat
from pathlib import Path

import psycopg
import pytest
from ledger import Ledger
from namespaces import HTML, LATE_ROWS, SALES, at, fill, settle, view
from samples import assistant, chatter, user

from precontext import InvalidInput, NotFound, PrecontextError, Unavailable, WaitTimeout
from precontext.storage import export_sources, import_messages
from precontext.transfer import importing

FORMAT_1 = Path(__file__).with_name("fixtures") / "format-1.jsonl.gz"


@pytest.fixture(scope="module")
def source(new_client):
    pc = new_client(chunk_tokens=300)
    fill(pc, lambda: settle(pc))
    return pc


@pytest.fixture(scope="module")
def exported(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "acme.jsonl.gz"
    source.export_namespace(path)
    return path


@pytest.fixture
def ledger(settings, spare_database):
    return Ledger(settings, spare_database)


def records_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def packed(records):
    return gzip.compress(b"".join(json.dumps(each).encode() + b"\n" for each in records))


def rows_in(pc, id):
    return next(each.rows for each in pc.list_datasets() if each.id == id)


def test_reads_are_the_same_after_a_round_trip(source, exported, pc, sql):
    report = pc.import_namespace(exported)
    settle(pc)
    assert view(pc) == view(source)
    assert (report.added["document"], report.added["message"], report.left_out) == (5, 10, {})
    assert sql(
        "SELECT chunk_tokens FROM precontext.generations WHERE namespace = %s", pc.namespace
    ) == [(300,)]
    assert pc.get_document("broken").status == "failed"
    remembered = " ".join(each.text for each in pc.memories("u1"))
    assert "Berlin" in remembered and "Paris" not in remembered and "Ada" not in remembered

    # The writes that made it are still repeats, and what was deleted stays so.
    before = view(pc), pc.list_documents()
    pc.add_document("leave", HTML, format="html")
    pc.add_dataset("sales", data=SALES.encode("gb18030"), format="csv", timezone="Asia/Shanghai")
    pc.append_rows("sales", LATE_ROWS, batch_id="b1")
    pc.add_messages("chat", [user("The code word is heliotrope.", id="secret")], user="u1")
    pc.add_messages("left", [assistant("A reply on its way.")])
    again = pc.import_namespace(exported)
    settle(pc)
    assert (view(pc), pc.list_documents()) == before and pc.messages("left") == []
    assert (again.added, again.unchanged, again.left_out) == ({}, report.added, {})
    with pytest.raises(InvalidInput, match="another user"):
        pc.add_messages("emptied", [user("Hello")], user="u1")
    pc.delete_message("chat", "home")
    assert "I live in Paris." in [each.text for each in pc.memories("u1")]


def test_an_export_is_private_and_is_its_own_namespaces_present(source, exported):
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600
    assert "heliotrope" not in json.dumps(records_of(exported))
    report = source.import_namespace(exported)
    assert (report.added, report.left_out) == ({}, {})


def test_format_1_stays_readable(pc):
    assert records_of(FORMAT_1)[0]["version"] == 1
    assert not pc.import_namespace(FORMAT_1).left_out
    settle(pc)
    assert pc.search("年假有几天")[0].document_id == "leave"
    assert pc.get_document("travel").text == "Book trains early."
    assert pc.messages("anonymous") == [
        user("只看华东区", id="m1", created_at=at(30), pinned=False)
    ]
    remembered = {each.text for each in pc.memories("u1")}
    assert {"Prefers window seats.", "I live in Berlin."} <= remembered
    assert not {"I live in Paris.", "My name is Ada Quill."} & remembered
    pc.append_rows("sales", LATE_ROWS, batch_id="b1").wait()
    pc.add_messages("chat", [user("Back again?", id="secret")], user="u1")
    total = {"dataset": "sales", "metrics": [{"op": "sum", "column": "金额"}]}
    assert pc.call_tool("aggregate_query", total).rows == [[20.5]]
    assert len(pc.messages("chat")) == 8 and rows_in(pc, "events") == 2
    assert "30 days" in pc.get_document("faq").text and pc.usage()["gpt-4o"].input_tokens == 900


def test_unfinished_and_failed_work_is_carried(ledger, pc, new_client, tmp_path):
    old = ledger.client()
    for id in ("fails", "works"):
        old.add_document(id, f"The first version that {id}.")
        old.add_dataset(id, rows=[{"n": 1}, {"n": 2}])
        old.append_rows(id, [{"n": 3}], batch_id="applied")
    old.add_messages("chat", [user("I live in Paris.", created_at=at(0))], user="u1")
    ledger.drain()
    old.add_document("fails", data=b"%PDF-1.4 cut", filename="a.pdf")
    old.add_document("works", "第二版。")
    old.append_rows("fails", [{"n": 4}, {}], batch_id="waiting")
    old.add_dataset("fails", data=b"PAR1 cut", format="parquet")
    old.add_dataset("works", data=b"n\n7\n", format="csv")
    old.append_rows("works", [{"n": 8}], batch_id="applied")
    old.append_rows("new", [{"n": 9}])
    old.add_messages("chat", [user("I live in Berlin.", created_at=at(1))], user="u1")
    old.export_namespace(tmp_path / "a")
    report = pc.import_namespace(tmp_path / "a")

    # Where no worker runs, all but the replacements goes in, and can be exported again.
    idle, third = ledger.client("b"), new_client()
    with pytest.raises(WaitTimeout, match="import the file again"):
        idle.import_namespace(tmp_path / "a", timeout=0)
    idle.export_namespace(tmp_path / "b")
    third.import_namespace(tmp_path / "b")
    ledger.drain()
    for client in (idle, third):
        assert not client.import_namespace(tmp_path / "a").left_out
    ledger.drain()

    def seen(client):
        documents = [(client.get_document(it.id).text, it.status) for it in client.list_documents()]
        tables = [(each.id, each.rows) for each in client.list_datasets()]
        return documents, tables, [each.text for each in client.memories("u1")]

    assert not report.left_out and seen(old) == (
        [("The first version that fails.", "failed"), ("第二版。", "done")],
        [("fails", 4), ("new", 1), ("works", 2)],
        ["I live in Berlin."],
    )
    for client in (pc, third):
        settle(client)
        client.append_rows("fails", [{"n": 4}, {}], batch_id="waiting").wait()
        assert not client.import_namespace(tmp_path / "a").added
    assert seen(pc) == seen(idle) == seen(third) == seen(old)


def test_nothing_in_the_namespace_is_replaced(exported, pc):
    pc.add_document("faq", "Ours is newer.")
    pc.add_dataset("sales", rows=[{"n": 1}])
    pc.append_rows("events", [{"kind": "ours"}], batch_id="e1")
    pc.remember("u1", "Prefers the aisle.", id="seat")
    pc.add_messages("旧", [user("Mine.", id="other")], user="u9")
    pc.add_messages("chat", [user("Ours.", id="allergy"), user("Kept.", id="secret")], user="u1")
    pc.delete_message("chat", "rule")
    report = pc.import_namespace(exported)
    pc.add_messages("chat", [user("Still editable.", id="secret")], user="u1")
    settle(pc)
    left_out = {"document": 1, "dataset": 2, "memory": 1, "message": 3, "tombstones": 1}
    assert report.left_out == left_out and len(report.reasons) == 8
    assert pc.get_document("faq").text == "Ours is newer." and pc.get_document("leave").text
    assert (rows_in(pc, "sales"), rows_in(pc, "events"), len(pc.messages("旧"))) == (1, 1, 1)
    said = {each["id"]: each["content"] for each in pc.messages("chat")}
    assert (said["allergy"], said["secret"], "rule" in said) == ("Ours.", "Still editable.", False)
    remembered = " ".join(each.text for each in pc.memories("u1"))
    assert "aisle" in remembered and "peanuts" not in remembered and "Paris" not in remembered


def test_an_import_resumes_and_waits_out_refusals(source, exported, pc, monkeypatch):
    class Full(PrecontextError):
        retryable, retry_after_seconds = True, 0.01

    troubles = [None, Full(), Full(), None, psycopg.errors.DeadlockDetected(), Unavailable("Gone")]

    def troubled(*arguments):
        outcome = import_messages.put_messages(*arguments)
        if troubles and (trouble := troubles.pop(0)):
            raise trouble
        return outcome

    monkeypatch.setitem(importing._STORES, "message", troubled)
    monkeypatch.setattr(importing, "_BATCH_RECORDS", 2)
    with pytest.raises(Unavailable):
        pc.import_namespace(exported)
    report = pc.import_namespace(exported)
    settle(pc)
    assert (report.unchanged["message"], report.added["message"]) == (4, 6)
    assert view(pc) == view(source)


def test_an_import_gives_way_to_live_chat(exported, ledger):
    ledger.client().import_namespace(exported)
    query = "SELECT DISTINCT priority FROM precontext.jobs WHERE kind LIKE 'index%%' AND %s"
    assert ledger.sql(query, True) == [(3,)]


def test_a_bad_file_is_refused_before_anything_is_written(exported, pc, tmp_path):
    good, records = exported.read_bytes(), records_of(exported)
    header, *body, end = records
    dataset = next(each for each in body if each.get("table"))
    column = dataset["table"]["columns"][0] | {"type": "BIGINT) FROM x --"}
    odd = dataset | {"table": dataset["table"] | {"columns": [column]}}
    pieceless = [each for each in body if each["type"] != "piece"]
    files = [
        (b"", "not a file from"),
        (b"PGDMP\x01\x10", "precontext restore"),
        (gzip.compress(b"[1]\n"), "not a file from"),
        (packed([header | {"version": 2}, {"type": "new"}]), "Upgrade precontext"),
        (packed(records[:-1]), "cut short"),
        (packed([header, *body[1:], end]), "added or removed"),
        (good + good, "added or removed"),
        (packed([header, *pieceless, end | {"records": len(pieceless)}]), "lacks some"),
        (packed([header, *(odd if it is dataset else it for it in body), end]), "columns"),
        (
            packed([header, *(it | {"body": {}} if "body" in it else it for it in body), end]),
            "role",
        ),
    ]
    rng = random.Random(8)
    for place in [*rng.sample(range(10, len(good)), 40), *range(len(good) - 8, len(good))]:
        flipped = good[:place] + bytes([good[place] ^ 0xFF]) + good[place + 1 :]
        files += [(good[:place], "damaged"), (flipped, "damaged")]
    for content, message in files:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InvalidInput, match=message):
            pc.import_namespace(tmp_path / "bad")
    for path in (tmp_path, tmp_path / "missing", 3):
        with pytest.raises(InvalidInput):
            pc.import_namespace(path)
    with pytest.raises(NotFound, match="holds nothing"):
        pc.export_namespace(tmp_path / "empty")


def test_an_export_is_one_snapshot_and_whole_or_absent(ledger, tmp_path, monkeypatch):
    pc, path, memories = ledger.client(), tmp_path / "out", export_sources.memories
    pc.add_document("first", "Before the export.")
    troubles = [psycopg.errors.SerializationFailure(), None, OSError(28, "No space left")]

    def troubled(*arguments):
        pc.remember("u1", "Meanwhile.", id=str(len(troubles)))
        if trouble := troubles.pop(0):
            raise trouble
        return memories(*arguments)

    monkeypatch.setattr(export_sources, "memories", troubled)
    assert pc.export_namespace(path) == {"document": 1, "memory": 1}
    with pytest.raises(InvalidInput, match="No space left"):
        pc.export_namespace(path)
    assert [each.get("id") for each in records_of(path)] == [None, "first", "3", None]
    assert list(tmp_path.iterdir()) == [path]


def test_an_external_table_is_named_without_its_secrets(ledger, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as shop:
        shop.execute("CREATE TABLE orders AS SELECT 1 AS n")
    shop.close()
    old = ledger.client()
    old.add_dataset("read", url=f"sqlite:///{tmp_path}/shop.db", table="orders")
    ledger.drain()
    # No worker runs from here on, so nothing connects to it.
    url = "postgresql://hunter1:hunter2@db.invalid/shop?sslpassword=hunter3"
    old.add_dataset("waiting", url=url, table="订单")
    assert old.export_namespace(tmp_path / "out") == {"external_table": 2}
    assert "hunter" not in json.dumps(records_of(tmp_path / "out"))
    report = ledger.client("b").import_namespace(tmp_path / "out")
    assert report.left_out == {"external_table": 2} and ledger.client("b").list_datasets() == []
    assert "'订单' at postgresql://db.invalid/shop" in report.reasons[1]


def test_a_long_conversation_gets_the_same_summary(pc, new_client, tmp_path, monkeypatch):
    facts = [user(f"We decided to ship order {n} on day {n + 3}.") for n in range(20)]
    pc.add_messages("chat", [it for pair in zip(facts, chatter(20), strict=True) for it in pair])
    pc.add_dataset(
        "wide", rows=[{"n": n, "text": random.Random(n).randbytes(500).hex()} for n in range(2_000)]
    )
    pc.wait()
    pc.export_namespace(tmp_path / "out")
    assert [each.get("type") for each in records_of(tmp_path / "out")].count("piece") > 1
    copy = new_client()
    copy.import_namespace(tmp_path / "out")
    copy.wait()
    assert "order" in copy.summary(conversation="chat")
    assert view(copy, {"chat": None}, ["order 3"]) == view(pc, {"chat": None}, ["order 3"])


SAYINGS = (
    *("I live in Paris.", "I live in Berlin.", "我住在上海。", "I am allergic to peanuts."),
    *("Always give prices in euros.", "Always give prices in dollars.", "以后都用中文回答。"),
    *("Refunds take 14 days.", "a\x00b \u2028 </recall> 😀"),
)
CELLS = (1, 2.5, "华东", None, "N/A", True, "2024-01-01", "2024-01-02T03:04:05+08:00", [1], 10**19)


@pytest.mark.parametrize("seed", [1, 6, 12])
def test_any_history_survives_a_round_trip(seed, pc, new_client, tmp_path):
    rng, chats = random.Random(seed), {"a": "u1", "b": "u1", "c": None}

    def rows():
        return [{"k": 1, rng.choice("xyz"): rng.choice(CELLS)} for _ in range(rng.randint(1, 3))]

    for step in range(40):
        chat, id, text = rng.choice("abc"), rng.choice("mnopqr"), rng.choice(SAYINGS)
        time = f"2024-03-01T{rng.randrange(24):02}:00:{step:02}{rng.choice(['Z', '.5-03:30'])}"
        match rng.randrange(14):
            case 0:
                pc.delete_message(chat, id)
            case 1 if memories := pc.memories("u1"):
                pc.forget("u1", rng.choice(memories).id)
            case 2 if said := pc.messages(chat):
                rng.choice([pc.pin, pc.unpin])(chat, rng.choice(said)["id"])
            case 3:
                pc.remember("u1", text, id=rng.choice([id, None]))
            case 4:
                pc.add_document(id, f"{text} ({id})", format=rng.choice(["html", "text"]))
            case 5:
                rng.choice([pc.delete_document, pc.delete_conversation])(rng.choice([id, chat]))
            case 6:
                pc.add_dataset(rng.choice("st"), rows=rows())
            case 7 | 8:
                pc.append_rows(rng.choice("st"), rows())
            case _:
                pc.add_messages(chat, [user(text, id=id, created_at=time)], user=chats[chat])
        pc.wait()
    pc.export_namespace(tmp_path / "out")
    copy = new_client()
    assert not copy.import_namespace(tmp_path / "out").left_out
    copy.wait()
    assert view(copy, chats, ["Where do I live?"]) == view(pc, chats, ["Where do I live?"])

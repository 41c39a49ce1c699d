import datetime
import threading

import fsspec
import pytest
from sample_files import SCAN, docx, page, paragraph, pdf, pptx
from samples import DOCUMENTS, eventually, prose

from precontext import Budget, InvalidInput, JobFailed, NotFound


def found(pc, query, **options):
    return [hit.document_id for hit in pc.search(query, **options)]


def test_a_document_can_be_found_and_read_back(pc):
    job = pc.add_document(
        "a", text="Refunds take five days.", title="T", metadata={"on": datetime.date(2024, 1, 2)}
    )
    job.wait()
    document, (hit,) = pc.get_document("a"), pc.search("refund")
    assert job.status == document.status == "done"
    assert (hit.document_id, hit.title, hit.metadata) == ("a", "T", {"on": "2024-01-02"})
    assert document.text[hit.start_char : hit.end_char] == hit.text == "Refunds take five days."


def test_a_repeat_is_the_same_job(pc):
    first = pc.add_documents(DOCUMENTS)
    assert sorted(pc.add_documents(DOCUMENTS).ids) == first.ids
    pc.wait()
    assert sorted(pc.add_documents(DOCUMENTS).ids) == first.ids
    assert len(pc.search("anything", limit=50)) == len(DOCUMENTS)


def test_a_delete_takes_effect_before_it_returns_and_the_id_can_be_used_again(pc):
    pc.add_documents(DOCUMENTS).wait()
    pc.delete_document("network")
    for mode in ("hybrid", "keyword", "vector"):
        assert "network" not in found(pc, "ERR_CONN_42", mode=mode)
    with pytest.raises(NotFound):
        pc.get_document("network")
    pc.delete_document("network").wait()
    pc.add_documents(DOCUMENTS).wait()
    assert found(pc, "ERR_CONN_42", mode="keyword") == ["network"]


def test_a_delete_overtakes_an_unfinished_add(pc):
    pc.add_document("a", text=prose(900))
    pc.delete_document("a")
    pc.wait()
    assert pc.search("river") == pc.list_documents() == []


def test_readers_see_one_whole_version_and_in_the_end_the_newest(pc):
    versions = {
        "first": prose(120, seed=1),
        "second": prose(900, seed=2),
        "third": prose(60, seed=3),
    }
    pc.add_document("a", text=versions["first"], title="first").wait()
    seen, finished = [], threading.Event()

    def watch():
        while not finished.wait(0.01):
            seen.append(pc.search("item", limit=500, mode="keyword"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        job = pc.add_document("a", text=versions["second"], title="second")
        assert eventually(lambda: job.status != "queued")
        pc.add_document("a", text=versions["third"], title="third")
        pc.wait()
    finally:
        finished.set()
        watcher.join()
    seen.append(pc.search("item", limit=500, mode="keyword"))
    for hits in seen:
        (title,) = {hit.title for hit in hits}
        assert (min(hit.start_char for hit in hits), max(hit.end_char for hit in hits)) == (
            0,
            len(versions[title]),
        )
    assert seen[-1][0].title == "third"


def test_a_long_document_is_embedded_in_parts_and_an_edit_reuses_its_vectors(pc, sql):
    def parts():
        query = "SELECT count(*) FROM precontext.jobs WHERE namespace = %s AND kind = 'embed_part'"
        return sql(query, pc.namespace)[0][0]

    text = prose(700)
    pc.add_document("long", text=text).wait()
    first_parts = parts()
    pc.add_document("long", text=text.replace("item 0x350.", "a zeppelin.")).wait()
    assert parts() == first_parts > 2
    assert "zeppelin" in pc.search("zeppelin")[0].text
    assert sql("SELECT 1 FROM precontext.staged_vectors WHERE namespace = %s", pc.namespace) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(pc, tmp_path, encoding, line_end):
    text = "# 差旅\n\n出差住宿每晚不超过六百元。\nHotels cost at most 600 a night.\n"
    path = tmp_path / "TRAVEL.MD"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    job = pc.add_document("a", path=path)
    path.unlink()  # The write has copied it.
    job.wait()
    assert pc.get_document("a").text == text
    assert pc.search("住宿")[0].heading == "差旅"


def test_traditional_chinese_in_big5_is_read(pc):
    text = "出差住宿每晚不超過六百元，高鐵只能報銷二等座。"
    pc.add_document("a", data=text.encode("big5"), format="text").wait()
    assert pc.search("高铁", mode="keyword")[0].text == text


def test_chinese_at_the_end_of_a_long_gbk_file_is_read(pc):
    text = "plain ascii line\n" * 15_000 + "出差住宿每晚不超过六百元，高铁只能报销二等座。\n"
    pc.add_document("a", data=text.encode("gbk"), format="text").wait()
    assert pc.get_document("a").text == text


def test_nul_and_lone_surrogates_are_cleaned_and_ids_stay_apart(pc):
    for id in ("a\0", "a\ud800"):
        pc.add_document(
            id, text="x\0y \ud83d <|endoftext|>", title="\0", metadata={"k\0": ["\udfff"]}
        )
    pc.wait()
    assert len(pc.list_documents()) == 2
    assert pc.get_document("a\0").text == "x\ufffdy \ufffd <|endoftext|>"
    assert len(pc.search("x\0\ud800", where={"k\0": ["\udfff"]})) == 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "exactly one of text, path and data"),
        ({"text": " \n"}, "is empty"),
        ({"text": b"bytes"}, "text: must be a string"),
        ({"path": "no/such/file.md"}, "Can't read no/such/file.md: No such file"),
        ({"path": "."}, "is a folder"),
        ({"text": "x", "metadata": {"a": float("nan")}}, "JSON can't express"),
        ({"text": "x", "metadata": ["a"]}, "metadata"),
        ({"data": b"x", "encoding": "klingon"}, "'klingon' is unknown"),
        ({"text": "x" * 20_000_001}, "the limit is 20,000,000"),
    ],
)
def test_bad_documents_are_refused_with_the_cause(pc, fields, message):
    with pytest.raises(InvalidInput, match=message):
        pc.add_document("a", **fields)


def test_a_list_with_one_bad_document_stores_none(pc):
    with pytest.raises(InvalidInput, match=r"\[1\]\.txet"):
        pc.add_documents([DOCUMENTS[0], {"id": "b", "txet": "typo"}])
    assert pc.list_documents() == []


def test_an_unreadable_file_fails_alone_and_leaves_the_earlier_version(pc):
    pc.add_document("bad", text="The earlier version.").wait()
    job = pc.add_documents(
        [{"id": "bad", "data": b"\xff\xfe\xfd", "encoding": "utf-8"}, *DOCUMENTS]
    )
    with pytest.raises(JobFailed, match=r"'bad'.*not valid utf-8"):
        pc.wait()
    pc.wait()  # A failure is reported once.
    assert job.status == "failed"
    statuses = {document.id: document.status for document in pc.list_documents()}
    assert statuses == {document["id"]: "done" for document in DOCUMENTS} | {"bad": "failed"}
    assert found(pc, "earlier", mode="keyword") == ["bad"]


def test_each_format_is_found_with_its_page_and_heading(pc):
    files = {
        "a.pdf": pdf(page("Nothing much here."), page("The walrus sleeps at noon.")),
        "b.docx": docx(paragraph("Birds", heading=1), paragraph("The heron fishes at dawn.")),
        "c.pptx": pptx(("Intro", "Hello", ""), ("猫科", "雪豹住在高原上。", "")),
        "d.html": b"<nav>otter menu</nav><h1>Rivers</h1><p>The otter swims.</p>",
        "e.py": b"def feed_badger(amount):\n    return amount * 2\n",
    }
    pc.add_documents(
        {"id": name, "filename": name, "data": data} for name, data in files.items()
    ).wait()
    hits = [
        pc.search(word, mode="keyword")[0]
        for word in ("walrus", "heron", "雪豹", "otter", "badger")
    ]
    assert [hit.document_id for hit in hits] == list(files)
    assert (hits[1].heading, hits[2].page, hits[3].heading) == ("Birds", 2, "Rivers")
    assert "menu" not in hits[3].text
    context = pc.assemble("When does the walrus sleep?", budget=Budget(recall=45))
    assert context.sources[0].page == 2
    assert 'page="2"' in context.messages[-1]["content"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(pdf(SCAN), "scanned"), (pdf(page("x"), encrypted=True), "encrypted"), (pdf(""), "empty")],
    ids=["scanned", "encrypted", "empty"],
)
def test_a_pdf_without_text_is_a_failed_job_that_says_why(pc, data, cause):
    with pytest.raises(JobFailed, match=cause):
        pc.add_document("a", data=data, format="pdf").wait()


def test_a_document_can_come_from_object_storage(pc):
    fsspec.filesystem("memory").pipe("/bucket/notes.md", b"Refunds take five days.")
    pc.add_document("a", path="memory://bucket/notes.md").wait()
    assert (pc.get_document("a").title, pc.get_document("a").text) == (
        "notes",
        "Refunds take five days.",
    )
    with pytest.raises(InvalidInput, match="No such file"):
        pc.add_document("a", path="memory://bucket/other.md")


def test_unchanged_chunks_follow_the_new_versions_offsets_and_metadata(pc):
    tail = "# Two\n\nThe walrus sleeps.\n\n# Two\n\nThe walrus sleeps."
    pc.add_document("a", text=f"# One\n\nShort.\n\n{tail}", metadata={"dept": "hr"}).wait()
    assert len(pc.search("walrus", where={"dept": "hr"})) == 3
    text = f"# One\n\nRather longer now.\n\n{tail}"
    for dept in ("hr", "it"):
        pc.add_document("a", text=text, metadata={"dept": dept}).wait()
        hits = pc.search("walrus", where={"dept": dept})
        assert [text[hit.start_char : hit.end_char] for hit in hits] == [hit.text for hit in hits]
        assert len({hit.start_char for hit in hits}) == 3
    assert pc.search("walrus", where={"dept": "hr"}) == pc.search("short", mode="keyword") == []

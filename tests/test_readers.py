import io
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pptx import Presentation
from sample_files import SCAN, docx, page, paragraph, pdf, placed, pptx, ruled_table, word_table

from precontext.ingestion.readers import office, read
from precontext.schemas.errors import InvalidInput
from precontext.schemas.formats import format_of, unsupported_hint


def paths(reading):
    return [section.headings for section in reading.sections]


def test_a_name_gives_a_format_or_advice():
    assert [format_of(n) for n in ("A.PDF", "b.Py", "README")] == ["pdf", "python", "text"]
    assert format_of("old.doc") is None
    assert ".docx" in unsupported_hint("old.DOC")
    assert "add_dataset" in unsupported_hint("orders.csv")


def test_pdf_lines_are_rejoined_across_pages_without_furniture():
    def furnished(content, number):
        return placed("Acme staff manual", 72, 760) + content + placed(f"Page {number}", 300, 30)

    first = page(
        "Staff who travel by train may claim their reim-",
        "bursement from the office in the week after",
        heading="Travel",
    )
    reading = read(pdf(furnished(first, 1), furnished(page("they come back."), 2)), "pdf")
    assert reading.text == (
        "# Travel\n\nStaff who travel by train may claim their reimbursement "
        "from the office in the week after they come back."
    )
    assert reading.page_starts == [0, reading.text.index("they come")]


def test_chinese_pdf_lines_meet_without_a_space_and_radicals_become_characters():
    reading = read(pdf(page("每位员⼯出差之前都要先向所在部⻔提交申", "请并等待批准。")), "pdf")
    assert reading.text == "每位员工出差之前都要先向所在部门提交申请并等待批准。"


def test_pdf_columns_that_are_drawn_across_the_page_are_read_downwards():
    lines = {x: [f"column at {x} goes on with its line {n}" for n in range(6)] for x in (72, 320)}
    content = "".join(placed(lines[x][n], x, 600 - 12 * n) for n in range(6) for x in lines)
    assert read(pdf(content), "pdf").text.split() == " ".join(lines[72] + lines[320]).split()


def test_a_pdf_table_keeps_its_empty_cells_and_its_place():
    rows = [["Item", "2023", "2024"], ["Rent", "", "12"]]
    content = page("Costs:") + page("That is all.", y=300) + ruled_table(rows)
    assert read(pdf(content), "pdf").text == (
        "Costs:\n\n| Item | 2023 | 2024 |\n|---|---|---|\n| Rent | | 12 |\n\nThat is all."
    )


def test_a_scanned_page_among_others_is_marked():
    reading = read(pdf(page("Before."), SCAN, "", page("After.")), "pdf")
    _, scanned, empty, last = reading.page_starts
    assert reading.text[scanned:].startswith("[Page 2 is scanned")
    assert empty == last == reading.text.index("After.")


def test_word_keeps_numbers_notes_boxes_and_tables_but_not_deleted_text():
    extra = (
        "<w:del><w:r><w:delText>作废</w:delText></w:r></w:del>"
        '<w:r><w:footnoteReference w:id="1"/></w:r>'
        f"<w:r><w:txbxContent>{paragraph('提示')}</w:txbxContent></w:r>"
    )
    data = docx(
        paragraph("手册", heading=1),
        paragraph("休假", heading=2),
        paragraph("年假十天。", numbered=True),
        paragraph("病假五天。", numbered=True, extra=extra),
        word_table([["假别", "天数"], ["婚假", "3"]]),
        footnote="需要证明。",
    )
    reading = read(data, "docx")
    assert reading.text == (
        "# 手册\n\n## 休假\n\n第十条 年假十天。\n第十一条 病假五天。[^1]\n\n[^1]: 需要证明。\n\n"
        "提示\n\n| 假别 | 天数 |\n|---|---|\n| 婚假 | 3 |"
    )
    assert (reading.title, paths(reading)) == ("手册", [("手册", "休假")])


def test_slides_keep_their_notes_and_places():
    reading = read(pptx(("Plan", "Hire\nShip", "先讲招聘"), ("", "Questions", "")), "pptx")
    assert reading.text == (
        "# Plan\n\n- Hire\n- Ship\n\nSpeaker notes: 先讲招聘\n\n# Slide 2\n\nQuestions"
    )
    assert reading.page_starts == [0, reading.text.index("# Slide 2")]


def test_a_slides_powers_and_struck_prices_do_not_read_as_other_numbers():
    presentation = Presentation(io.BytesIO(pptx(("Plan", "10", ""))))
    line = presentation.slides[0].placeholders[1].text_frame.paragraphs[0]
    for text, look in [("6", {"baseline": "30000"}), ("台", {}), ("50", {"strike": "sngStrike"})]:
        run = line.add_run()
        run.text = text
        run.font._element.attrib.update(look)
    presentation.save(saved := io.BytesIO())
    assert read(saved.getvalue(), "pptx").text == "# Plan\n\n10^6台~~50~~"


def test_a_web_page_loses_the_site_around_it():
    source = """<title>Prices - Acme</title><nav><a href="/">Home</a></nav><script>x()</script>
    <form><h1>Prices</h1><p>See <a href="/terms">the terms</a>.<img src="data:image/png;base64,A">
    <table><tr><th>Area<th>Fee<tr><td rowspan=2>华东<td>5<tr><td>6</table></form></html>Last."""
    reading = read(source.encode(), "html")
    assert reading.text == (
        "# Prices\n\nSee the terms.\n\n| Area | Fee |\n|---|---|\n| 华东 | 5 |\n| 华东 | 6 |"
        "\n\nLast."
    )
    assert reading.title == "Prices"


@pytest.mark.parametrize(
    ("format", "source", "path"),
    [
        ("python", "class Cart:\n    def add(self):\n        'BODY'\n", ("class Cart", "def add")),
        ("javascript", "const add = () => {\n'BODY'\n}\n", ("function add",)),
        ("typescript", "class Cart {\nadd() {\n'BODY'\n}\n}\n", ("class Cart", "function add")),
        ("tsx", "function Cart() {\nreturn <p>BODY</p>\n}\n", ("function Cart",)),
        ("java", "class Cart {\nvoid add() {\n// BODY\n}\n}\n", ("class Cart", "function add")),
        ("csharp", "class Cart {\nvoid Add() {\n// BODY\n}\n}\n", ("class Cart", "function Add")),
        ("go", "package a\nfunc Add() {\n// BODY\n}\n", ("func Add",)),
        ("rust", "impl Cart {\nfn add() {\n// BODY\n}\n}\n", ("impl Cart", "fn add")),
        ("c", "char *add(int n) {\n// BODY\n}\n", ("function add",)),
        ("cpp", "void Cart::add() {\n// BODY\n}\n", ("function Cart::add",)),
    ],
)
def test_code_has_a_section_for_each_function(format, source, path):
    reading = read(source.replace("BODY", "加入购物车 " * 20), format)
    assert reading.is_code
    assert paths(reading) == [path]


_PIECES = ["# A\n", "## 乙\n", "\r\n", "\n", "def f():\n", "class C:\n", "  x", "文" * 90, "```\n"]


@given(st.lists(st.sampled_from(_PIECES)).map("".join), st.sampled_from(["markdown", "python"]))
def test_sections_cover_a_text_that_stays_unchanged(text, format):
    reading = read(text, format)
    assert reading.text == text
    assert (reading.sections[0].start_char, reading.sections[-1].end_char) == (0, len(text))
    assert all(a.end_char == b.start_char for a, b in pairwise(reading.sections))


_REFUSED = [
    (pdf(SCAN), "pdf", "scanned"),
    (pdf(page("Secret."), encrypted=True), "pdf", "encrypted"),
    (pdf(""), "pdf", "empty"),
    (pdf(page("Cut."))[:100], "pdf", "damaged"),
    (b"<html>Sign in</html>", "pdf", "web page"),
    (pdf(page("Text.")), "text", "it is a PDF"),
    (docx(paragraph("Cut."))[:200], "docx", "damaged"),
    (docx(), "docx", "no text"),
    (docx(paragraph("Text.")), "pptx", "Word document"),
    (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "docx", "encrypted"),
    (b"\xd0\xcf\x11\xe0", "docx", "old Office"),
    (b"<script>start()</script>", "html", "no text"),
    (b"", "markdown", "empty"),
    ("text", "pdf", "binary"),
]


@pytest.mark.parametrize(("source", "format", "cause"), _REFUSED, ids=[c[2] for c in _REFUSED])
def test_an_unreadable_file_is_refused_with_its_cause(source, format, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(source, format)


def test_a_zip_bomb_is_refused():
    with pytest.raises(InvalidInput, match="unpacks to more"):
        read(docx(" " * office.MAX_XML_BYTES), "docx")

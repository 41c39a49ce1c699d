"""Small PDF, DOCX and PPTX files, made in code."""

import io
import zipfile
from xml.sax.saxutils import escape

from pptx import Presentation

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'

SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"


def placed(text, x, y, size=10):
    """One line on a PDF page. Chinese characters are as wide as `size`."""
    if text.isascii():
        return f"BT /Latin {size} Tf {x} {y} Td <{text.encode().hex()}> Tj ET\n"
    return f"BT /Chinese {size} Tf {x} {y} Td <{text.encode('utf-16-be').hex()}> Tj ET\n"


def page(*lines, heading=None, x=72, y=660):
    content = placed(heading, x, y + 30, size=16) if heading else ""
    return content + "".join(placed(line, x, y - 12 * at) for at, line in enumerate(lines))


def ruled_table(rows, x=72, y=500):
    return "".join(
        f"{x + 120 * column} {y - 20 * at} 120 20 re S\n"
        + placed(cell, x + 120 * column + 5, y - 20 * at + 6)
        for at, row in enumerate(rows)
        for column, cell in enumerate(row)
    )


def pdf(*pages, encrypted=False):
    """Each page is the output of `page`, `placed` and `ruled_table`, or `SCAN`."""

    def stream(content):
        return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"

    kids = " ".join(f"{6 + 2 * at} 0 R" for at in range(len(pages)))
    ranges = " ".join(f"<{high:02x}00> <{high:02x}ff> <{high:02x}00>" for high in range(256))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Type /Font /Subtype /Type0 /BaseFont /Song /Encoding /Identity-H /ToUnicode 5 0 R "
        "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Song /DW 1000 >>] >>",
        stream(f"begincmap 256 beginbfrange {ranges} endbfrange endcmap"),
    ]
    for content in pages:
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} "
            "0 R /Resources << /Font << /Latin 3 0 R /Chinese 4 0 R >> >> >>",
            stream(content),
        ]
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    key = "ab" * 32
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{key}> /U <{key}> >>" * encrypted
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>"
    return f"{body}{index}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()


def paragraph(text, heading=0, numbered=False, extra=""):
    """A Word paragraph. `extra` is XML that follows its text."""
    style = f'<w:pStyle w:val="h{heading}"/>' if heading else ""
    number = '<w:numPr><w:numId w:val="1"/></w:numPr>' if numbered else ""
    return f"<w:p><w:pPr>{style}{number}</w:pPr><w:r><w:t>{escape(text)}</w:t></w:r>{extra}</w:p>"


def word_table(rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def docx(*body, footnote=""):
    """The body is the output of `paragraph` and `word_table`. The footnote's id is 1."""

    def links(**targets):
        listed = (
            f'<Relationship Id="{k}" Type="{_OFFICE}/{k}" Target="{t}"/>'
            for k, t in targets.items()
        )
        return f"<Relationships>{''.join(listed)}</Relationships>"

    parts = {
        "document": f"<w:body>{''.join(body)}</w:body>",
        "styles": "".join(
            f'<w:style w:styleId="h{n}"><w:name w:val="heading {n}"/></w:style>' for n in (1, 2, 3)
        ),
        "numbering": '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="10"/>'
        '<w:numFmt w:val="chineseCounting"/><w:lvlText w:val="第%1条"/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
        "footnotes": f'<w:footnote w:id="1">{paragraph(footnote)}</w:footnote>',
    }
    return zipped(
        {f"word/{name}.xml": f"<w:{name} {_WORD}>{xml}</w:{name}>" for name, xml in parts.items()}
        | {"_rels/.rels": links(officeDocument="word/document.xml")}
        | {"word/_rels/document.xml.rels": links(**{name: f"{name}.xml" for name in parts})}
    )


def pptx(*slides):
    """Each slide is (title, body, speaker notes)."""
    presentation = Presentation()
    for title, body, notes in slides:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
        slide.notes_slide.notes_text_frame.text = notes
    presentation.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()

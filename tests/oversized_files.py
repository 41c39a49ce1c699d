"""Small files that unpack to far more than they hold."""

import io
import zipfile
import zlib

import duckdb
import openpyxl
from sample_files import docx, paragraph, pdf, placed, zipped


def repacked(data, name, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    return zipped(parts | {name: change(parts[name].decode())})


def docx_with_entities(levels):
    """Each entity is ten of the one before."""
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(levels))
    doctype = f'<!DOCTYPE d [<!ENTITY e0 "哈哈">{entities}]>'
    return repacked(
        docx(paragraph("Hello")),
        "word/document.xml",
        lambda xml: doctype + xml.replace("Hello", f"Hello &e{levels};"),
    )


def pdf_of_blanks(megabytes):
    """A page of one word and many blanks, deflated twice."""
    packer = zlib.compressobj(1)
    once = packer.compress(placed("Hello", 72, 700).encode()) + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(b" " * 1_000_000) + packer.flush(zlib.Z_FULL_FLUSH)
    packed = zlib.compress(once + megabyte * megabytes).hex() + ">"
    length = f"/Length {len(packed)}".encode()
    filters = b" /Filter [/ASCIIHexDecode /FlateDecode /FlateDecode]"
    return pdf(packed).replace(length, length + filters)


def workbook(**cells):
    book = openpyxl.Workbook()
    for row in [["region", "amount"], ["华东", 1], ["west", 2]]:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(folder, query):
    path = folder / "made.parquet"
    duckdb.execute(f"COPY ({query}) TO '{path}' (COMPRESSION zstd, ROW_GROUP_SIZE 1000000)")
    return path.read_bytes()

"""Tells from its first bytes that a file is not what its name says."""

from precontext.schemas.errors import InvalidInput
from precontext.schemas.formats import BINARY_FORMATS, Format

_PDF = b"%PDF-"
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
# Office wraps a file with a password in its old container, under this name.
_ENCRYPTED_OFFICE = "EncryptedPackage".encode("utf-16-le")

_KINDS: dict[bytes | tuple[bytes, ...], str] = {
    _PDF: 'a PDF. Rename it to .pdf, or pass format="pdf"',
    _ZIP: "a ZIP archive, as .docx, .pptx and .xlsx files are. Give it its real suffix",
    _OLD_OFFICE: "an old Office file (.doc, .ppt or .xls). Save it as .docx, .pptx or .xlsx",
    b"{\\rtf": "RTF. Save it as .docx or PDF",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0"): "an image. Run OCR on it",
    (b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a"): "an archive. Unpack it, and add the files",
}


def check_signature(data: bytes, format: Format) -> None:
    if not data:
        raise InvalidInput("The file is empty.")
    if format in ("docx", "pptx") and data.startswith(_ZIP):
        return
    # A PDF may have other bytes before its header.
    if format == "pdf" and _PDF in data[:1024] and not data.startswith(_ZIP):
        return
    if data.startswith(_OLD_OFFICE) and _ENCRYPTED_OFFICE in data:
        raise InvalidInput("The file is encrypted. Save a copy without a password, and add that.")
    for signature, kind in _KINDS.items():
        if data.startswith(signature):
            raise InvalidInput(f"The file is labelled {format}, but it is {kind}.")
    if format not in BINARY_FORMATS:
        return
    if b"<html" in data[:4096].lower():
        raise InvalidInput(
            f"The file is labelled {format}, but it is a web page, perhaps from a failed "
            'download. Download it again, or pass format="html".'
        )
    raise InvalidInput(
        f"The file is labelled {format}, but it is damaged or in another format. "
        "Export it again, or give it its real suffix."
    )

"""The formats that documents come in, and how a file's name tells them apart."""

from pathlib import PurePath
from typing import Literal

Format = Literal[
    "text",
    "markdown",
    "html",
    "pdf",
    "docx",
    "pptx",
    "python",
    "javascript",
    "typescript",
    "tsx",
    "java",
    "go",
    "rust",
    "c",
    "cpp",
    "csharp",
    "code",  # any other language: read as it is, without functions and classes
]

# These come as bytes, never as `text`.
BINARY_FORMATS: frozenset[Format] = frozenset({"pdf", "docx", "pptx"})

_SUFFIXES: dict[Format, str] = {
    "text": ".txt .text .rst .adoc .org .tex .log .srt .vtt",
    "markdown": ".md .markdown .mdx",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "docx": ".docx .docm .dotx",
    "pptx": ".pptx .pptm",
    "python": ".py .pyi",
    "javascript": ".js .mjs .cjs .jsx",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "java": ".java",
    "go": ".go",
    "rust": ".rs",
    "c": ".c",
    "cpp": ".h .cc .cpp .cxx .hh .hpp",
    "csharp": ".cs",
    "code": ".rb .php .kt .swift .scala .lua .pl .r .dart .sh .bash .ps1 .sql .css .scss .vue "
    ".svelte .proto .graphql .tf .yaml .yml .toml .ini .xml",
}
FORMAT_OF_SUFFIX: dict[str, Format] = {
    suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes.split()
}

_ADVICE = {
    ".doc .dot .rtf .odt .wps .pages": "Save it as .docx or PDF.",
    ".ppt .pps .ppsx .potx .odp .dps": "Save it as .pptx or PDF.",
    ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .heic": "Run OCR on it, and add the text.",
    ".csv .tsv .xlsx .xls .ods .parquet": "It is a table: use add_dataset.",
    ".json .jsonl .ndjson": 'For records, use add_dataset; to search it, pass format="code".',
    ".zip .gz .tgz .tar .7z .rar": "Unpack it, and add the files.",
    ".epub .mobi .mht .mhtml .eml .msg": "Save it as PDF or HTML.",
    ".ipynb": "Export it as Markdown.",
}


def format_of(filename: str) -> Format | None:
    """None if the file can't be read. A name without a suffix, such as README, is text."""
    suffix = _suffix(filename)
    return FORMAT_OF_SUFFIX.get(suffix) if suffix else "text"


def unsupported_hint(filename: str) -> str:
    """What to tell someone whose file has no format."""
    suffix = _suffix(filename)
    advice = next(
        (advice for suffixes, advice in _ADVICE.items() if suffix in suffixes.split()),
        "PDF, DOCX, PPTX, HTML, Markdown, text and source code can. "
        'If it is plain text, pass format="text".',
    )
    return f"{suffix} files can't be read as documents. {advice}"


def _suffix(filename: str) -> str:
    return PurePath(filename).suffix.lower()

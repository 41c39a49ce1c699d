"""A log's lines as a terminal leaves them. They stay UTF-8, in which searching is fastest."""

import re
from collections import Counter

from precontext.schemas.values import clean_text

_ERASE = re.compile(rb"\r\x1b\[[02]?K")
_ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M]|)"
)
# Without these, lines that differ only in times, counts, addresses and hashes are equal.
_VARIABLE = b"0123456789abcdefABCDEF-. \t"


class LogLines:
    """The lines that aren't blank, without colour codes or what was overwritten."""

    def __init__(self, text: str) -> None:
        try:
            data = text.encode()
        except UnicodeEncodeError:
            data = clean_text(text).encode()
        data = data.replace(b"\0", "\ufffd".encode())
        if b"\r" in data and b"\n" not in data.strip():
            data = data.replace(b"\r", b"\n")
        # NUL stands for "the line was erased" while the other codes go.
        lines = _ESCAPE.sub(b"", _ERASE.sub(b"\r\0", data)).split(b"\n")
        if b"\r" in data:
            lines = [line.rstrip(b"\r").rpartition(b"\r")[2].lstrip(b"\0") for line in lines]
        self.lines = [line for line in map(bytes.rstrip, lines) if line]
        self.data = b"\n".join(self.lines)
        self.templates = self.data.translate(None, _VARIABLE).split(b"\n")
        self.template_counts = Counter(self.templates)

    def __len__(self) -> int:
        return len(self.lines)

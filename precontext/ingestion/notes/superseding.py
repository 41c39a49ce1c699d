"""Whether a newer pin or memory replaces an older one."""

from precontext.schemas.notes import Note


def supersedes(newer: Note, older: Note) -> bool:
    return newer.text.casefold() == older.text.casefold()

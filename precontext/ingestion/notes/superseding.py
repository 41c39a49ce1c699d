"""Whether a newer pin or memory replaces an older one.

Vectors don't decide this: "allergic to nuts" is as near to "allergic to fish" as "lives in Paris"
is to "lives in Berlin". The older note goes only if the newer accounts for every word of it.
"""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import regex

from precontext.ingestion.notes import wordings
from precontext.schemas.notes import Note
from precontext.text.terms import passage_terms

_WORD = regex.compile(r"\p{Han}|[\w--\p{Han}]+(?:[.,]\d+)*[+#]*|[<>=]", flags=regex.V1)


@dataclass(frozen=True, slots=True)
class _Claim:
    words: tuple[str, ...]
    """Without negation and words that only frame the statement."""
    is_negative: bool
    is_exclusive: bool
    is_addition: bool
    is_change: bool
    settings: frozenset[str]
    """What it sets that has one value at a time, such as a currency."""
    scope: tuple[str, ...]
    """Its words, apart from those settings."""
    rejected: tuple[str, ...]
    """What follows "instead of"."""
    facts: frozenset[str]
    sole_fact: str | None


def supersedes(newer: Note, older: Note) -> bool:
    """True for a repeat, a reversal, or a new value of the same thing. When in doubt, False."""
    new, old = _claim(newer.text), _claim(older.text)
    if not old.words:
        return newer.text == older.text
    is_reversal = new.is_negative != old.is_negative and new.words == old.words
    if old.is_exclusive and not (new.is_exclusive or new.is_change or is_reversal):
        return False
    if new.words == old.words:
        return True
    if new.is_addition or new.is_negative or old.is_negative:
        return False
    if newer.is_memory and newer.kind == older.kind == "identity":
        return old.sole_fact in new.facts
    if not (newer.is_pin and older.is_pin):
        return False
    if old.settings and old.settings <= new.settings:
        return new.scope == old.scope
    return set(old.words) <= set(new.rejected) or (new.is_change and _differ_by_a_word(new, old))


def _differ_by_a_word(new: _Claim, old: _Claim) -> bool:
    return len(new.words) == len(old.words) > 1 and sum(map(str.__ne__, new.words, old.words)) == 1


@lru_cache(maxsize=2_048)
def _claim(text: str) -> _Claim:
    text = unicodedata.normalize("NFKC", text).replace("’", "'").rstrip(" .!。")
    plain = wordings.DISLIKING.sub(" not like ", wordings.LIKING.sub(" like ", text.lower()))
    said, *rejected = wordings.INSTEAD_OF.split(plain, maxsplit=1)
    facts = {name: match for name, form in wordings.FACTS.items() if (match := form.search(text))}
    whole = [
        name for name, match in facts.items() if not _words(text.replace(match[0], " ").lower())
    ]
    return _Claim(
        words=_words(plain),
        is_exclusive=bool(wordings.EXCLUSION.search(said)),
        is_negative=bool(wordings.NEGATION.search(said)),
        is_addition=bool(wordings.ADDITION.search(said)),
        is_change=bool(wordings.CHANGE.search(plain)),
        settings=frozenset(str(match.lastgroup) for match in wordings.SETTINGS.finditer(said)),
        scope=_words(wordings.SETTINGS.sub(" ", said)),
        rejected=_words("".join(rejected)),
        facts=frozenset(facts),
        sole_fact=whole[0] if whole else None,
    )


def _words(lowered: str) -> tuple[str, ...]:
    bare = wordings.FRAMING.sub(" ", wordings.NEGATION.sub(" ", lowered))
    return tuple(passage_terms(word)[0] if word.isalpha() else word for word in _WORD.findall(bare))

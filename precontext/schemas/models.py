"""Finds a model's profile, among those that ship in models.toml and those that users add."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.profiles import ModelProfile
from precontext.schemas.validation import checking

DEFAULT_MODEL = "gpt-4o"

_Entries = Mapping[str, Mapping[str, Any]]

_VENDOR = re.compile(r"^(.*/)?(ft:|(\w+\.)?anthropic\.)?")
_SNAPSHOT = r"(-latest|[-@]\d{8}|-\d{4}-\d\d-\d\d)?"

_added: dict[str, Mapping[str, Any]] = {}


def profile_of(model: str) -> ModelProfile:
    """What the entries say whose names start `model`, after any `vendor/`. The longest wins."""
    _read_file_in_environment()
    return _profile_of(model)


@cache
def shipped_profile(model: str) -> ModelProfile:
    """The same in every process, whatever users have added."""
    return ModelProfile.model_validate(_fields(model, _shipped()))


def family_of(model: str) -> str | None:
    """The longest entry's name that starts `model`."""
    _read_file_in_environment()
    return max(_families(_plain(model), _entries()), key=len, default=None)


def families_with_windows() -> list[str]:
    return [name for name, entry in _entries().items() if "window_tokens" in entry]


def register_model(name: str, /, **fields: Any) -> None:
    """Describe a model or a family for this process, or change what is known about one."""
    _read_file_in_environment()
    _register({name: fields})


@cache
def read_models_file(path: Path) -> None:
    """Once in a process, so that a new client doesn't undo later calls of `register_model`."""
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"The models file {path} can't be read as TOML in UTF-8 ({error}). "
            "Correct it, or PRECONTEXT_MODELS_FILE."
        ) from None
    for entry in entries.values():
        tokenizer = entry.get("tokenizer") if isinstance(entry, dict) else None
        if isinstance(tokenizer, str) and (path.parent / tokenizer).exists():
            entry["tokenizer"] = str(path.parent / tokenizer)
    _register(entries)


def _read_file_in_environment() -> None:
    # Not through Settings, since `count_tokens` and `Budget` have no client.
    if path := os.environ.get("PRECONTEXT_MODELS_FILE"):
        read_models_file(_resolved(path))


@cache
def _resolved(path: str) -> Path:
    return Path(path).expanduser().resolve()


def _register(given: Mapping[str, Any]) -> None:
    """All are accepted, or none."""
    known, changed = _entries(), {}
    for name, fields in given.items():
        if not (isinstance(name, str) and _plain(name) and isinstance(fields, Mapping)):
            raise InvalidInput(f'The model {name!r} needs a name and a table, as in ["my-model"].')
        if isinstance(fields.get("tokenizer"), os.PathLike):
            fields = {**fields, "tokenizer": os.fspath(fields["tokenizer"])}
        changed[_plain(name)] = _merged(known.get(_plain(name), {}), fields)
    entries = known | changed
    for name, entry in changed.items():
        like = entry.get("like")
        if like is not None and not (isinstance(like, str) and _families(_plain(like), entries)):
            raise InvalidInput(f"{name!r} is to be like {like!r}, which is no known model.")
        with checking(f'profile of {name!r} (quote a name with dots, as in ["gpt-4.1"])'):
            ModelProfile.model_validate(_fields(name, entries))
    _added.update(changed)
    _profile_of.cache_clear()


@lru_cache(maxsize=256)
def _profile_of(model: str) -> ModelProfile:
    return ModelProfile.model_validate(_fields(_plain(model), _entries()))


def _fields(name: str, entries: _Entries) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for family in _families(name, entries):
        entry = dict(entries[family])
        if like := entry.pop("like", None):
            others = {other: entries[other] for other in entries if other != family}
            fields = _fields(_plain(like), others) | {"prices": None}
        # A relative's prices would be a guess.
        if not re.fullmatch(re.escape(family) + _SNAPSHOT, name):
            entry.pop("prices", None)
        fields = _merged(fields, entry)
    return fields


def _families(name: str, entries: _Entries) -> list[str]:
    found = (family for family in entries if re.match(f"{re.escape(family)}(?![a-z])", name))
    return sorted(found, key=len)


def _merged(older: Mapping[str, Any], newer: Mapping[str, Any]) -> dict[str, Any]:
    """Framing changes number by number. Other tables are replaced whole."""
    merged = {**older, **newer}
    if "tokenizer" in newer:  # It is the model's own, unless an estimate comes with it.
        merged["estimate"] = newer.get("estimate")
    if "framing" in older and isinstance(newer.get("framing"), Mapping):
        merged["framing"] = {**older["framing"], **newer["framing"]}
    return merged


def _plain(model: str) -> str:
    name = _VENDOR.sub("", model.strip().lower(), count=1)
    # Routers write claude-sonnet-4.5 for claude-sonnet-4-5.
    return name.replace(".", "-") if name.startswith("claude") else name


def _entries() -> dict[str, Mapping[str, Any]]:
    return _shipped() | _added


@cache
def _shipped() -> dict[str, Mapping[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

"""The cache of exports: one folder for each model, recipe and kind of CPU."""

import functools
import hashlib
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from precontext.inference.manifest import EXIT_MODEL_ERROR, MANIFEST_FILE, Role
from precontext.schemas.errors import ModelError

logger = logging.getLogger(__name__)

# Raise this when a change to the export should replace what users have cached.
RECIPE = 4

_VECTOR_FEATURE = re.compile(r"\b(?:avx|amx|asimd|sve|sme|i8mm|bf16)\w*")


def resolve_name(name: str, role: Role = "embedder") -> str:
    """A folder's absolute path, or a hub name as it is."""
    setting = f"PRECONTEXT_{role.upper()}"
    if not name.strip():
        raise ModelError(f"The {role} has no name. Set {setting} to a model or folder.")
    # Unlike these two, Path's methods raise on an unknown user and on a name that is too long.
    path = os.path.expanduser(name)  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        return str(Path(path).resolve())
    if name.startswith(("/", ".", "~")):
        raise ModelError(
            f"The {role} {name!r} isn't a folder on this machine. Put the model there, "
            f"or set {setting} to another folder or to a Hugging Face name."
        )
    return name


def ensure_export(name: str, cache_dir: Path, threads: int, role: Role = "embedder") -> Path:
    """The folder of the model's export. Of several callers, one exports and the others wait."""
    folder = cache_dir / f"{role}s" / _folder_name(name)
    try:
        if not (folder / MANIFEST_FILE).exists():
            from filelock import FileLock

            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not (folder / MANIFEST_FILE).exists():
                    _export(name, folder, threads, role)
    except OSError as error:
        raise ModelError(
            f"The export of {name} can't be stored in {cache_dir} ({error}). "
            "Set PRECONTEXT_CACHE_DIR to a folder that you can write to."
        ) from error
    return folder


def _folder_name(name: str) -> str:
    parts = [name, RECIPE, version("onnxruntime"), _cpu_kind(), _file_stamps(Path(name))]
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    label = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(name).name)[:60]
    return f"{label}-{digest}"


@functools.cache
def _cpu_kind() -> tuple[str, ...]:
    """What decides the int8 kernels: some saturate, so agreement holds only where it's checked."""
    try:
        features = sorted(set(_VECTOR_FEATURE.findall(Path("/proc/cpuinfo").read_text())))
    except OSError:
        features = [platform.processor()]
    return (platform.machine(), *features)


def _file_stamps(folder: Path) -> list[tuple[str, int, int]]:
    if not folder.is_absolute():
        return []
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = (path for path in files if not any(part[0] == "." for part in path.parts))
    stats = ((str(path), (folder / path).stat()) for path in visible)
    return sorted((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats)


def _export(name: str, folder: Path, threads: int, role: Role) -> None:
    """Exports in a subprocess, so that torch's memory and threads never enter this one."""
    logger.info("Exporting %s to %s. This happens once.", name, folder)
    for leftover in (folder, *folder.parent.glob(f"{folder.name}.draft-*")):
        shutil.rmtree(leftover, ignore_errors=True)
    # An exporter whose parent was killed may still be writing, so each has its own draft.
    draft = Path(f"{folder}.draft-{os.urandom(4).hex()}")
    draft.mkdir()
    arguments = [name, str(draft), str(threads), role]
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-m", "precontext.inference.export", *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode == EXIT_MODEL_ERROR:
            raise ModelError(result.stdout.strip())
        if result.returncode:
            raise ModelError(
                f"The export of {name} stopped with status {result.returncode}. Check that memory "
                f"and the disk of {folder.parent} have room, and try again.\n{result.stderr[-800:]}"
            )
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)

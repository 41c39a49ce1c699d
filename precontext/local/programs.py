"""Where the servers' programs live. They are installed on first use and shared by all homes."""

import hashlib
import logging
import os
import stat
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from precontext.schemas.errors import StackError

logger = logging.getLogger(__name__)

SERVER_SPECS = ("postgresql 18.*", "pgvector >=0.8", "valkey-server >=8")
PINS_FILE = Path(__file__).with_name("pins-linux-64.json")
INSTALLED_MARKER = ".installed"
SYSTEM_CACHE = Path("/var/cache/precontext")


def check_platform() -> None:
    if sys.platform == "win32":
        raise StackError(
            "The embedded stack doesn't run on Windows. Use WSL, or set PRECONTEXT_DATABASE_URL "
            "and PRECONTEXT_REDIS_URL to your own servers and run `precontext migrate` and "
            "`precontext worker`."
        )


def _open_to_all(path: Path) -> bool:
    """Whether any user may pass through the folders of `path` that exist so far."""
    return all(
        part.stat().st_mode & stat.S_IXOTH for part in (path, *path.parents) if part.exists()
    )


def install(cache_dir: Path, specs: Sequence[str] = SERVER_SPECS) -> Path:
    """The `bin` folder of these conda-forge packages. Only the first call needs the network."""
    folder = cache_dir / "programs"
    # Root's servers run as `nobody`, who must be able to read their programs.
    if os.geteuid() == 0 and not _open_to_all(folder):
        folder = SYSTEM_CACHE / "programs"
    digest = hashlib.sha256(repr(tuple(specs)).encode() + PINS_FILE.read_bytes())
    prefix = folder / digest.hexdigest()[:12]
    if not os.access(prefix / INSTALLED_MARKER, os.F_OK):
        names = ", ".join(spec.split()[0] for spec in specs)
        logger.info("Installing %s from conda-forge (first time only)…", names)
        result = subprocess.run(
            [sys.executable, "-P", "-m", "precontext.local.conda", "install", prefix, *specs],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            umask=0o022,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if not os.access(prefix / INSTALLED_MARKER, os.F_OK):
            cause = result.stderr.strip() or f"the installer ended with status {result.returncode}"
            raise StackError(
                f"Can't install {names} in {folder}: {cause}\nThe first start needs to reach "
                "conda-forge and to write to that folder. Try again, choose another folder with "
                "PRECONTEXT_CACHE_DIR, or set PRECONTEXT_DATABASE_URL and PRECONTEXT_REDIS_URL "
                "to your own servers."
            )
    return prefix / "bin"

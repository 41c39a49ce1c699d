"""Servers' programs that conda-forge lacks, from Debian. Nothing is installed on the system."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from precontext.local import programs
from precontext.settings import Settings

# The first release of Debian that has pgvector.
PGVECTOR_SUITE = "trixie"


def from_conda(*specs):
    return programs.install(Settings().cache_dir, specs)


def postgres_15():
    """conda-forge builds pgvector 0.8 only for later versions, so it is compiled here."""
    folder = from_conda("postgresql 15.*")
    if not (done := folder.parent / ".has-pgvector").exists():
        with tempfile.TemporaryDirectory() as work:
            _download_source("pgvector", Path(work))
            (archive,) = Path(work).glob("*.orig.tar.*")
            _run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=work)
            options = [f"PG_CONFIG={folder}/pg_config", "CC=cc", "OPTFLAGS=", "with_llvm=no"]
            _run("make", "install", *options, cwd=work)
        done.touch()
    return folder


def pgbouncer():
    """The program, and the folders of its libraries."""
    root = postgres_15().parent / "debian"
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent) as work:
            needs = _run("apt-cache", "depends", "--important", "pgbouncer", cwd=work).split()
            libraries = [name for name in needs if "ares" in name or "libevent" in name]
            _run("apt-get", "download", "pgbouncer", *libraries, cwd=work)
            for package in Path(work).glob("*.deb"):
                _run("dpkg-deb", "--extract", package, "root", cwd=work)
            (Path(work) / "root").rename(root)
    folders = {str(library.parent) for library in root.rglob("*.so.*")}
    return root / "usr/sbin/pgbouncer", ":".join(sorted(folders))


def _download_source(package, work):
    wanted = ["--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = _run("apt-get", "indextargets", *wanted, cwd=work).split()
    if not mirrors:
        pytest.skip("needs Debian's package lists: run `apt-get update`")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (work / "sources.list").write_text(
        f"deb-src [signed-by={keyring}] {mirrors[0]} {PGVECTOR_SUITE} main\n"
    )
    (work / "lists/partial").mkdir(parents=True)
    own = [f"Etc::SourceList={work}/sources.list", "Etc::SourceParts=-", f"Cache={work}"]
    options = [f"-oDir::{option}" for option in [*own, f"State::Lists={work}/lists"]]
    _run("apt-get", *options, "update", cwd=work)
    _run("apt-get", *options, "source", "--download-only", package, cwd=work)


def _run(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(command, cwd=cwd, umask=0o022, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout

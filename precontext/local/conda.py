"""Installs conda-forge packages with py-rattler.

`programs.install` runs this module as a process of its own, which frees it from the caller's umask
and event loop. `python -m precontext.local.conda pin` renews the pins.
"""

import asyncio
import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler
from filelock import FileLock

from precontext.local.programs import INSTALLED_MARKER, PINS_FILE, SERVER_SPECS

CHANNEL = "conda-forge"
PINNED_SUBDIR = "linux-64"


async def _solve(specs: Sequence[str], cache: Path | None = None) -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        [CHANNEL],
        specs,
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )


def _pinned_record(pin: dict[str, str]) -> rattler.RepoDataRecord:
    channel_url = rattler.Channel(CHANNEL).base_url
    package = rattler.PackageRecord(
        pin["name"],
        pin["version"],
        rattler.BuildString(pin["build"]),
        build_number=0,
        subdir=pin["subdir"],
        sha256=bytes.fromhex(pin["sha256"]),
    )
    file_name = "{name}-{version}-{build}.conda".format_map(pin)
    url = f"{channel_url}{pin['subdir']}/{file_name}"
    return rattler.RepoDataRecord(package, file_name, url, channel_url)


async def _install(prefix: Path, specs: Sequence[str]) -> None:
    downloads = prefix / "downloads"
    if tuple(specs) == SERVER_SPECS and str(rattler.Subdir.current()) == PINNED_SUBDIR:
        records = [_pinned_record(pin) for pin in json.loads(PINS_FILE.read_bytes())]
    else:
        records = await _solve(specs, downloads / "index")
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    shutil.rmtree(downloads)


def install(prefix: Path, specs: Sequence[str]) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if (prefix / INSTALLED_MARKER).exists():
            return
        # The prefix is compiled into the programs, so they can't be built aside and moved in.
        shutil.rmtree(prefix, ignore_errors=True)
        asyncio.run(_install(prefix, specs))
        (prefix / INSTALLED_MARKER).touch()


def pin() -> None:
    if str(rattler.Subdir.current()) != PINNED_SUBDIR:
        sys.exit(f"Renew the pins on {PINNED_SUBDIR}.")
    pins = [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "subdir": record.subdir,
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in asyncio.run(_solve(SERVER_SPECS))
    ]
    lines = sorted(f"  {json.dumps(pin)}" for pin in pins)
    PINS_FILE.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pin"]:
            pin()
        case ["install", prefix, *specs]:
            try:
                install(Path(prefix), specs)
            except Exception as error:  # rattler's errors have no common base
                sys.exit(str(error))
        case _:
            sys.exit("usage: python -m precontext.local.conda (pin | install PREFIX SPEC...)")

"""The private folder under PRECONTEXT_HOME that holds one stack's data, secrets and logs."""

import os
import secrets
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from precontext.schemas.errors import StackError
from precontext.settings import Settings


@dataclass(frozen=True)
class StackFolder:
    """A subfolder, so that a home with other contents keeps them and its permissions."""

    path: Path

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.home / "stack")

    @property
    def marker(self) -> Path:
        return self.path / ".precontext"

    @property
    def pids(self) -> Path:
        return self.path / "pids"

    @property
    def ready_file(self) -> Path:
        """Exists once the supervisor has migrated the database and started the workers."""
        return self.path / "ready"

    @property
    def error_file(self) -> Path:
        """Why the supervisor gave up starting."""
        return self.path / "error"

    @property
    def control_lock(self) -> Path:
        """Held while the stack is being started or stopped."""
        return self.path / "control.lock"

    @property
    def supervisor_lock(self) -> Path:
        """Held by the supervisor for as long as it lives."""
        return self.path / "supervisor.lock"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def exists(self) -> bool:
        if not os.access(self.path, os.F_OK):
            return False
        check_owner(self.path)
        return self.marker.exists()

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        check_owner(self.path)
        if any(self.path.iterdir()) and not self.marker.exists():
            raise StackError(
                f"{self.path} holds files that aren't precontext's. Set PRECONTEXT_HOME to "
                "another folder."
            )
        self.path.chmod(0o700)
        self.marker.touch()
        self.pids.mkdir(exist_ok=True)
        self.logs.mkdir(exist_ok=True)

    def password(self, name: str) -> str:
        """Generated on first use, for which the caller holds the control lock."""
        file = self.path / f"{name}.password"
        if not file.exists():
            write_private(file, secrets.token_hex(24))
        return file.read_text().strip()


def check_owner(folder: Path) -> None:
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise StackError(
            f"{folder} isn't a folder of your own (its owner has uid {found.st_uid}). Run the "
            "command as that user, or set PRECONTEXT_HOME to another folder."
        )


def write_private(file: Path, text: str) -> None:
    """Replaces `file` whole or not at all, readable only by this user."""
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=".new-", delete=False) as new:
        new.write(text.encode(errors="replace"))
        new.flush()
        os.fsync(new.fileno())
    Path(new.name).replace(file)

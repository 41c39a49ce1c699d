"""The command line and environment of worker processes."""

import json
import os
import sys

from precontext.local.folder import StackFolder
from precontext.settings import Settings
from precontext.workers.supervisor import Child

NAME_PREFIX = "worker-"
# A job that is cut off after this long is redone when its lease ends.
STOP_SECONDS = 10


def environment(settings: Settings) -> dict[str, str]:
    """This process's variables, changed so that a child has the same settings and modules."""
    ours = {f"PRECONTEXT_{name.upper()}" for name in type(settings).model_fields}
    variables = {name: value for name, value in os.environ.items() if name.upper() not in ours}
    explicit = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for name, value in explicit.items():
        text = value if isinstance(value, str) else json.dumps(value)
        variables[f"PRECONTEXT_{name.upper()}"] = text
    return variables | {"PYTHONPATH": os.pathsep.join(sys.path)}


def children(settings: Settings, folder: StackFolder | None = None) -> list[Child]:
    """`settings.workers` workers, which log to `folder` if one is given."""
    names = [f"{NAME_PREFIX}{number}" for number in range(1, settings.workers + 1)]
    return [
        Child(
            name,
            # -P keeps modules in the user's working folder from shadowing ours.
            [sys.executable, "-P", "-m", "precontext.workers"],
            environment(settings),
            log=folder.log(name) if folder else None,
            stop_seconds=STOP_SECONDS,
        )
        for name in names
    ]

"""Metrics for processes that share a port, where a scrape reaches only one of them."""

import atexit
import os
import shutil
import tempfile

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


def share_metrics() -> None:
    """Have the processes that start from now on count in one private folder, which all read."""
    folder = os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(prefix="precontext-metrics-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

import sys

from precontext.schemas.errors import PrecontextError
from precontext.settings import load_settings
from precontext.telemetry.exporting import exporting_traces
from precontext.workers.handlers import HANDLERS
from precontext.workers.process import run_worker

try:
    with exporting_traces("precontext-worker"):
        run_worker(load_settings(), HANDLERS)
except PrecontextError as error:
    sys.exit(f"error: {error}")

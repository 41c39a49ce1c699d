"""Keeps users' text out of the logs of our own processes. No delete can reach a log."""

import logging
import sys
import threading
import traceback

# Others, such as parsers, quote what they couldn't read.
_SPEAK_OF_NO_TEXT = ("precontext", "celery", "kombu", "uvicorn", "opentelemetry")

logger = logging.getLogger(__name__)


class WithoutText(logging.Formatter):
    """Gives an exception's type and frames but not its message, and of a stranger only its line."""

    def format(self, record: logging.LogRecord) -> str:
        source, error = record.name.partition(".")[0], record.exc_info and record.exc_info[1]
        shown = logging.makeLogRecord(record.__dict__ | {"exc_info": None, "exc_text": None})
        if source not in _SPEAK_OF_NO_TEXT or (error and source != "precontext"):
            shown.msg, shown.args = f"{record.levelname} from {record.name}:{record.lineno}", ()
        return "\n".join([super().format(shown), *_frames(error or None)])


def log_without_text() -> None:
    """Warnings, and exceptions that nothing catches, go the same way."""
    logging.basicConfig(level=logging.WARNING)
    for handler in (*logging.root.handlers, *logging.getLogger("uvicorn").handlers):
        handler.setFormatter(WithoutText("%(asctime)s %(process)d %(message)s"))
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.error("The process crashed.", exc_info=error)
    threading.excepthook = lambda hook: logger.error("A thread crashed.", exc_info=hook.exc_value)


def _frames(error: BaseException | None) -> list[str]:
    """Causes first, as Python prints them."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or error.__context__
    return [
        f"Traceback:\n{''.join(traceback.format_tb(each.__traceback__))}{type(each).__name__}"
        for each in chain
    ]

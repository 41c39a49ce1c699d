"""One worker process: Celery's solo pool, with threads for leases, the sweeper and the bus.

Solo, because a model's session doesn't survive a fork, and a supervisor restarts whole processes.
"""

import logging
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module

from celery import signals
from celery.exceptions import SecurityWarning

from precontext.inference.loading import load_embedder
from precontext.ingestion.notes import take_notes
from precontext.schemas.errors import ModelError
from precontext.settings import Settings
from precontext.storage.database import Database
from precontext.storage.jobs import Kind
from precontext.storage.lanes import Lane
from precontext.telemetry.logs import log_without_text
from precontext.text.terms import passage_terms
from precontext.text.tokens import tokenizer_named
from precontext.workers import compression_jobs
from precontext.workers.broker import WAKE_TASK, celery_app
from precontext.workers.bus import Consumer
from precontext.workers.housekeeping import keep_house
from precontext.workers.runner import Runner, main_lane
from precontext.workers.runtime import Handler, Runtime
from precontext.workers.sweeper import end_stalls_until, sweep_until_stopped
from precontext.workers.waking import wake_workers

logger = logging.getLogger(__name__)

_MODEL_POLL_SECONDS = 0.1
_CHAT_POLL_SECONDS = 0.1
# Within the ten seconds that our supervisor, and Docker, wait before they kill.
_FINISHING_SECONDS = 7


def run_worker(settings: Settings, handlers: Mapping[Kind, Handler]) -> None:
    log_without_text()
    redis_url = settings.find_redis()
    runtime = Runtime(settings, Database(settings.find_database))
    wake = partial(wake_workers, redis_url)
    runner = Runner(runtime, handlers, wake, main_lane(settings))
    _warm_up(settings)
    compression_jobs.catch_up(runtime)
    runners = [runner, _open_chat_lane(runtime, handlers, runner)]
    if settings.llm_model:
        runners += _open_model_lane(runtime, handlers, runner.stopping)
    for each in runners:
        _keep_running(each.keep_leases)
    _keep_running(partial(sweep_until_stopped, runtime, runner, wake))
    _keep_running(partial(end_stalls_until, runtime, runner.stopping))
    _keep_running(partial(keep_house, runtime, runner.stopping, wake))
    handing_back = _keep_running(partial(_hand_back_at_the_end, runners))
    consumer = Consumer(settings, runtime.database, wake)
    consuming = _keep_running(partial(consumer.consume_until, runner.stopping))

    def drain() -> None:  # Celery takes only a plain, named function as a task.
        runner.drain()

    app = celery_app(redis_url)
    app.task(name=WAKE_TASK, shared=False)(drain)
    signals.worker_shutting_down.connect(lambda **_: runner.stopping.set(), weak=False)
    # Celery objects to root because of pickled tasks, and ours carry nothing.
    warnings.simplefilter("ignore", SecurityWarning)
    worker = app.Worker(
        pool_cls="solo",
        concurrency=1,
        hostname=f"precontext-{os.getpid()}@%h",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        redirect_stdouts=False,
    )
    try:
        worker.start()
    finally:
        runner.stopping.set()
        consuming.join(timeout=2)  # To hand its role on.
        handing_back.join(timeout=_FINISHING_SECONDS)


def _hand_back_at_the_end(runners: list[Runner]) -> None:
    runners[0].stopping.wait()
    deadline = time.monotonic() + _FINISHING_SECONDS
    for runner in runners:
        runner.hand_back(deadline)


def _open_chat_lane(runtime: Runtime, handlers: Mapping[Kind, Handler], main: Runner) -> Runner:
    """Serves chat while the main runner is on something else, however long that takes."""
    runner = Runner(runtime, handlers, lambda: None, Lane.CHAT)
    runner.stopping = main.stopping

    def serve() -> None:
        while not main.stopping.wait(_CHAT_POLL_SECONDS):
            runner.drain(lambda: main.is_on_background_work)

    _keep_running(serve)
    return runner


def _open_model_lane(
    runtime: Runtime, handlers: Mapping[Kind, Handler], stopping: threading.Event
) -> list[Runner]:
    """A runner for each call that may be in flight. They poll: a call takes far longer anyway."""
    # Now, since importing the SDK within a job's transaction would hold its locks.
    import_module("precontext.workers.written_documents")
    count = runtime.settings.llm_concurrency

    def serve(runner: Runner) -> None:
        while not stopping.wait(count * _MODEL_POLL_SECONDS):
            runner.drain()

    runners = [Runner(runtime, handlers, lambda: None, Lane.MODEL) for _ in range(count)]
    for runner in runners:
        runner.stopping = stopping
        _keep_running(partial(serve, runner))
    return runners


def _warm_up(settings: Settings) -> None:
    tokenizer_named()
    try:
        # The first notes fit a small classifier, and the first Chinese loads a dictionary.
        embedder = load_embedder(settings.embedder, settings)
        take_notes(embedder, {"role": "user", "content": "Hello. 我在这里。"}, None, None)
        passage_terms("你好")
    except ModelError as error:
        # Jobs will fail with this cause, which is where their authors look.
        logger.error("%s", error)


def _keep_running(work: Callable[[], None]) -> threading.Thread:
    """Run `work` in a thread. A worker is no use without it, so a crash ends the process."""

    def run() -> None:
        try:
            work()
        except Exception:
            logger.exception("A worker's thread crashed, so the worker exits.")
            os._exit(1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread

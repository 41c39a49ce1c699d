"""Where a library's default is not what we need, our setting really overrides it."""

import os

import pytest

from precontext.datasets.engine import open_engine
from precontext.workers.broker import QUEUE, WAKE_TASK, celery_app


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", {"ssl_cert_reqs": "required"}),
        ("?ssl_ca_certs=/ca.pem", {"ssl_cert_reqs": "required", "ssl_ca_certs": "/ca.pem"}),
        ("?ssl_cert_reqs=none", {"ssl_cert_reqs": "none"}),
    ],
)
def test_the_broker_checks_a_certificate_as_the_bus_does(query, options):
    app = celery_app(f"rediss://:secret@127.0.0.1:6380/2{query}")
    for unopened in (app.connection_for_read(), app.connection_for_write()):
        assert (unopened.ssl, unopened.virtual_host) == (options, "2")


def test_the_applications_own_celery_settings_do_not_reach_ours(tmp_path, monkeypatch):
    (tmp_path / "their_celery.py").write_text("task_routes = {'*': {'queue': 'theirs'}}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "their_celery")
    for name in ("URL", "READ_URL", "WRITE_URL"):
        monkeypatch.setenv(f"CELERY_BROKER_{name}", "memory://")
    app = celery_app("redis://127.0.0.1:6379/0")
    assert app.amqp.router.route({}, WAKE_TASK)["queue"].name == QUEUE
    assert app.connection_for_write().transport_cls == "redis"
    assert app.connection_for_read().transport_cls == "redis"


def test_duckdb_keeps_its_threads_and_its_spill_to_its_memory(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    query = "SELECT current_setting('threads'), current_setting('max_temp_directory_size')"
    with open_engine(tmp_path, settings, 60) as engine:
        assert engine.execute(query).fetchall() == [(8, "18.6 GiB")]

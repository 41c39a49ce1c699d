import json
import os

import pytest
import redis
from cluster import BUCKET, PASSWORD, SECRET_KEY, free_ports

from precontext.local.doctor import examine
from precontext.local.workers import environment
from precontext.settings import load_settings
from precontext.workers.bus import ROLE_KEY


@pytest.fixture
def server(cluster):
    with redis.Redis.from_url(cluster.redis_url) as client:
        client.set(ROLE_KEY, "a worker")  # Spares each examination the wait for one.
        yield client
        client.delete(ROLE_KEY)


@pytest.fixture
def complaints(monkeypatch, server):
    """By check, the text of what isn't ok."""

    def examined(site, **variables):
        with monkeypatch.context() as patch:
            for name, value in (environment(load_settings(**site.given)) | variables).items():
                if name.startswith("PRECONTEXT_"):
                    patch.setenv(name, value)
            report = examine()
        assert PASSWORD not in str(report)
        assert SECRET_KEY not in str(report)
        return {
            check: " ".join(f"{each.level}: {each.message} {each.remedy}" for each in wrong)
            for check, findings in report.items()
            if (wrong := [each for each in findings if each.level != "ok"])
        }

    return examined


def test_the_embedded_stack_is_healthy(settings, monkeypatch):
    monkeypatch.setenv("PRECONTEXT_HOME", str(settings.home))
    monkeypatch.setattr(
        "precontext.local.doctor._HANDOVER_SECONDS", 120
    )  # Workers may be starting.
    report = examine()
    del report["jobs"]  # Other tests leave failed ones.
    assert list(report) == ["settings", "postgres", "redis", "model", "workers"]
    assert {finding.level for findings in report.values() for finding in findings} == {"ok"}


def test_the_command_prints_json_and_fails_without_workers(site):
    doctor = site.command("doctor", "--json")
    report = json.loads(doctor.communicate()[0])
    assert (doctor.returncode, report["healthy"]) == (1, False)
    fsync, workers = [each for each in report["findings"] if each["level"] == "problem"]
    assert fsync["remedy"] == "Set fsync = on."  # The cluster does without, to be quick.
    assert (workers["check"], "precontext worker" in workers["remedy"]) == ("workers", True)
    assert {"postgres", "replica", "blobs"} < {
        each["check"] for each in report["findings"] if each["level"] == "ok"
    }
    assert site.objects() == {}


def test_unsafe_servers_and_stuck_jobs_are_named(cluster, site, server, complaints):
    site.client().add_document("broken", data=b"%PDF-1.7 nothing", filename="a.pdf")
    site.client().add_document("lost", data=b"Its object gets lost.", filename="a.txt")
    site.drain()
    cluster.s3.delete_object(Bucket=BUCKET, Key=next(iter(site.objects())))
    site.client().add_document("late", text="No worker takes this.")
    aging = "UPDATE precontext.jobs SET run_at = now() - interval '1 hour'"
    site.database.write(lambda db: db.execute(aging))
    cluster.sql("primary", f"ALTER DATABASE {site.name} SET synchronous_commit = off")
    cluster.sql("primary", "REVOKE CREATE ON SCHEMA precontext FROM app", site.name)
    direct = site.changed(database_url=cluster.url("primary", site.name))
    server.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with cluster.replay_paused():
            site.client().add_document("unreplayed", text="The replica lacks this.")
            found = complaints(direct, PRECONTEXT_REPLIKA_URL="?")
    finally:
        server.config_set("maxmemory-policy", "noeviction")
    expected = {
        "settings": ["Did you mean PRECONTEXT_REPLICA_URL?"],
        "postgres": ["Set synchronous_commit = on", "lacks the rights"],
        "replica": ["still lacks", "hot_standby_feedback"],
        "redis": ["Set maxmemory-policy to noeviction"],
        "blobs": ["The blob store lacks"],
        "jobs": ["has waited 3,", "1 failed, in: a."],
    }
    assert found.keys() == expected.keys()
    for check, phrases in expected.items():
        assert all(phrase in found[check] for phrase in phrases), found[check]


def test_wrong_addresses_are_named_without_their_passwords(cluster, site, complaints):
    closed = f"127.0.0.1:{free_ports(1)[0]}"
    found = complaints(
        site.changed(
            database_url=cluster.url("primary", site.name, f"app:un/{PASSWORD}"),
            redis_url=f"redis://:{PASSWORD}@{closed}",
            blob_endpoint=f"http://{closed}",
            embedder=f"{os.sep}no-such-model",
        )
    )
    assert found.keys() == {"postgres", "redis", "blobs", "model"}
    assert "Percent-encode" in found["postgres"]
    assert "PRECONTEXT_REDIS_URL" in found["redis"]
    assert (
        "no streaming replica"
        in complaints(site.changed(replica_url=site.given["database_url"]))["replica"]
    )
    assert complaints(site, PRECONTEXT_WORKERS="many").keys() == {"settings"}


def test_a_missing_migration_and_a_server_that_refuses_config(cluster, site, server, complaints):
    server.execute_command("ACL", "SETUSER", "managed", "on", ">pw", "~*", "+@all", "-config")
    found = complaints(
        site.changed(
            database_url=cluster.url("pgbouncer", "postgres"),
            redis_url=cluster.redis_url.replace("unix://", "unix://managed:pw@"),
        )
    )
    assert "precontext migrate" in found["postgres"]
    assert found["redis"].startswith("warning: The server doesn't tell its appendonly")

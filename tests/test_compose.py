"""docker-compose.yml as Compose itself reads it. No Docker engine is needed, or used."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from precontext.local import programs
from precontext.settings import Settings

ROOT = Path(__file__).parent.parent
PASSWORDS = {
    "POSTGRES_PASSWORD": "first-secret",
    "VALKEY_PASSWORD": "second-secret",
    "PRECONTEXT_METRICS_KEY": "third-secret",
    "GRAFANA_PASSWORD": "fourth-secret",
}


def compose_config(variables):
    # Not the one on PATH, which may be too old to read this file.
    compose = programs.install(Settings().cache_dir, ["docker-compose"]) / "docker-compose"
    return subprocess.run(
        [compose, "--env-file", os.devnull, "config", "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def project():
    result = compose_config(PASSWORDS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    result = compose_config(PASSWORDS | {missing: ""})
    assert result.returncode != 0
    assert missing in result.stderr


def test_passwords_are_in_no_command_line(project):
    for service in project["services"].values():
        assert "secret" not in json.dumps([service["command"], service.get("healthcheck")])


def test_ports_are_published_on_loopback_only(project):
    ports = [port for service in project["services"].values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 4
    assert "ports" not in project["services"]["prometheus"]


def test_workers_start_after_the_migration_and_healthy_servers(project):
    services = project["services"]
    waits_for = {
        (name, other): dependency["condition"]
        for name, service in services.items()
        for other, dependency in service.get("depends_on", {}).items()
    }
    assert waits_for == {
        ("migrate", "postgres"): "service_healthy",
        ("worker", "migrate"): "service_completed_successfully",
        ("worker", "valkey"): "service_healthy",
        ("serve", "migrate"): "service_completed_successfully",
    }
    assert all(services[name]["healthcheck"] for name in ("postgres", "valkey", "worker", "serve"))


def test_data_events_and_models_outlive_their_containers(project):
    for name in ("postgres", "valkey", "worker"):
        assert [mount["type"] for mount in project["services"][name]["volumes"]] == ["volume"]
    assert "appendonly yes" in project["configs"]["valkey"]["content"]


def test_prometheus_and_grafana_find_their_files_and_servers(project):
    def inside(service, path):
        mounts = project["services"][service]["volumes"]
        (mount,) = [each for each in mounts if Path(path).is_relative_to(each["target"])]
        assert mount["read_only"]
        return Path(mount["source"], Path(path).relative_to(mount["target"]))

    def read(service, path):
        return yaml.safe_load(inside(service, path).read_text())

    services = project["services"]
    config = read("prometheus", services["prometheus"]["command"][0].partition("=")[2])
    (job,), (secret,) = config["scrape_configs"], services["prometheus"]["secrets"]
    assert job["static_configs"] == [
        {"targets": [f"serve:{services['serve']['ports'][0]['target']}"]}
    ]
    assert job["authorization"]["credentials_file"] == secret["target"]
    assert project["secrets"][secret["source"]]["environment"] in services["serve"]["environment"]

    (source,) = read("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml")[
        "datasources"
    ]
    (folder,) = read("grafana", "/etc/grafana/provisioning/dashboards/precontext.yml")["providers"]
    panels = read("grafana", f"{folder['options']['path']}/precontext.json")["panels"]
    assert source["url"] == "http://prometheus:9090"
    assert {each["datasource"]["uid"] for each in panels if "targets" in each} == {source["uid"]}


@pytest.mark.parametrize("service", ["worker", "serve"])
def test_our_processes_get_only_settings_that_exist(project, service):
    variables = project["services"][service]["environment"]
    ours = {name for name in variables if not name.startswith("OTEL_")}
    assert ours <= {f"PRECONTEXT_{name.upper()}" for name in Settings.model_fields}
    assert "first-secret@postgres" in variables["PRECONTEXT_DATABASE_URL"]
    assert "second-secret@valkey" in variables["PRECONTEXT_REDIS_URL"]

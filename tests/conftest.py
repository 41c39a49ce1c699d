"""Real PostgreSQL, Valkey, workers and embedder, from the embedded stack."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from precontext import Precontext
from precontext.inference.loading import prepare_embedder
from precontext.local import stack
from precontext.settings import load_settings
from precontext.storage.database import connect
from precontext.storage.schema import migrate

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
hypothesis_settings.load_profile("seeded")

# PRECONTEXT_TEST_DATABASE_URL and the like point the shared stack and its clients at other servers.
_OTHER_SERVERS = {
    name.removeprefix("PRECONTEXT_TEST_").lower(): value
    for name, value in os.environ.items()
    if name.startswith("PRECONTEXT_TEST_")
}

# The developer's own stack and settings must not reach the tests.
for name in [name for name in os.environ if name.startswith(("PRECONTEXT_", "AWS_"))]:
    if name != "PRECONTEXT_CACHE_DIR":
        del os.environ[name]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}


@contextmanager
def _running_stack(**overrides):
    home = Path(tempfile.mkdtemp(prefix="precontext-test-"))
    settings = load_settings(home=home, retry_seconds=0.05, **overrides)
    prepare_embedder(settings.embedder, settings)
    try:
        stack.start(settings)
        yield settings
    finally:
        stack.stop(settings)
        shutil.rmtree(home)


@pytest.fixture(scope="session")
def running_stack():
    """For tests that break a stack, and so need their own."""
    return _running_stack


@pytest.fixture(scope="session")
def settings():
    with _running_stack(workers=2, **_OTHER_SERVERS) as shared:
        yield shared


@pytest.fixture(scope="session")
def new_client(settings):
    """Makes a client in a namespace of its own."""
    return lambda namespace=None, **overrides: Precontext(
        namespace or uuid4().hex, home=settings.home, **_OTHER_SERVERS | overrides
    )


@pytest.fixture
def pc(new_client):
    with new_client() as client:
        yield client


@pytest.fixture(scope="session")
def sql(settings):
    """Runs a query beside the library, and returns its rows."""
    with connect(settings.find_database()) as connection:
        yield lambda query, *parameters: connection.execute(query, parameters or None).fetchall()


@pytest.fixture
def spare_database(settings):
    """The URL of a new database, which the stack's workers don't serve."""
    name = f"spare_{uuid4().hex}"
    with connect(settings.find_database()) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = settings.find_database().replace("/precontext?", f"/{name}?")
    assert name in url, "PRECONTEXT_TEST_DATABASE_URL must have `/precontext?` in it."
    migrate(url)
    return url


@pytest.fixture(scope="session")
def cluster():
    """Servers as a large deployment has them."""
    from cluster import Cluster

    with tempfile.TemporaryDirectory(prefix="precontext-test-") as folder:
        servers = Cluster(Path(folder))
        try:
            servers.start()
            yield servers
        finally:
            servers.stop()


@pytest.fixture
def site(cluster):
    """A new database in the cluster."""
    from deployment import Deployment

    deployment = Deployment(cluster)
    name = deployment.name
    yield deployment
    cluster.sql("primary", f"DROP DATABASE {name} WITH (FORCE)")

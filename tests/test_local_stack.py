"""The embedded stack, with real servers and real workers."""

import json
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from precontext.inference.loading import prepare_embedder
from precontext.local import processes, programs, stack
from precontext.schemas.errors import StackError, Unavailable
from precontext.settings import Settings
from precontext.workers import supervisor

STRANGER = 54321  # a uid that owns nothing
NOBODY = pwd.getpwnam("nobody").pw_uid
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture(scope="module", autouse=True)
def without_the_users_servers():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PRECONTEXT_DATABASE_URL", raising=False)
        patch.delenv("PRECONTEXT_REDIS_URL", raising=False)
        yield


@pytest.fixture(scope="module", autouse=True)
def exported_embedder():
    """Or each short-lived worker would begin the export again."""
    prepare_embedder(Settings().embedder, Settings())


@contextmanager
def stopped_afterwards(home, **overrides):
    settings = Settings(home=home, workers=1, **overrides)
    try:
        yield settings
    finally:
        stack.stop(settings)


@pytest.fixture
def fresh(tmp_path):
    with stopped_afterwards(tmp_path) as settings:
        yield settings


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    """A home too long for a socket's path, set up under the strictest umask."""
    home = tmp_path_factory.mktemp("home") / ("我的 data, 100% " + "x" * 120)
    with stopped_afterwards(home, lease_seconds=7) as settings:
        previous = os.umask(0o077)
        try:
            stack.start(settings)
        finally:
            os.umask(previous)
        yield settings


@pytest.fixture
def shared(shared_home):
    stack.start(shared_home)
    return shared_home


def command_line(home, *arguments, **variables):
    variables = {f"PRECONTEXT_{name.upper()}": value for name, value in variables.items()}
    return {
        "args": [sys.executable, "-m", "precontext", *arguments],
        "env": os.environ | {"PRECONTEXT_HOME": str(home), "PRECONTEXT_WORKERS": "1"} | variables,
        "text": True,
    }


def cli(home, *arguments, **variables):
    return subprocess.run(**command_line(home, *arguments, **variables), capture_output=True)


@contextmanager
def in_background(home, *arguments, **variables):
    options = command_line(home, *arguments, **variables)
    # A test run in the background ignores SIGINT, and its children would inherit that.
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(**options, stdout=subprocess.DEVNULL, preexec_fn=hear_ctrl_c) as process:
        try:
            yield process
        finally:
            process.terminate()


def eventually(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def sql(settings, statement, parameters=None):
    with psycopg.connect(settings.find_database(), autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchone()[0] if cursor.description else None


def valkey(settings, *command):
    with redis.Redis.from_url(settings.find_redis(), decode_responses=True) as client:
        return client.execute_command(*command)


def members(status):
    pids = [status.supervisor_pid, status.postgres_pid, status.valkey_pid, *status.worker_pids]
    return [psutil.Process(pid) for pid in pids if pid]


def all_gone(group):
    return not any(map(processes.is_alive, group))


def passwords(settings):
    found = [file.read_text() for file in settings.home.glob("stack/*.password")]
    assert len(found) == 2
    return found


def logs(settings):
    return "".join(file.read_text() for file in settings.home.glob("stack/logs/*"))


def test_the_servers_are_durable_and_know_vectors_and_unicode(shared):
    assert sql(shared, "SELECT '[3,4]'::halfvec <-> '[0,0]'") == 5
    assert sql(shared, "SELECT lower('É华东')") == "é华东"
    assert sql(shared, "SHOW server_encoding") == "UTF8"
    assert sql(shared, "SHOW fsync") == "on"
    assert valkey(shared, "INFO")["aof_enabled"] == 1
    assert valkey(shared, "INFO")["maxmemory_policy"] == "noeviction"


def test_valkey_can_compact_its_log(shared):
    valkey(shared, "BGREWRITEAOF")
    eventually(lambda: not valkey(shared, "INFO")["aof_rewrite_in_progress"])
    assert valkey(shared, "INFO")["aof_last_bgrewrite_status"] == "ok"


def test_a_worker_reaches_the_broker(shared):
    def waiting():
        assert "worker-1 ended" not in logs(shared)
        return any(client["cmd"] == "brpop" for client in valkey(shared, "CLIENT LIST"))

    eventually(waiting)


def test_explicit_settings_reach_the_workers(shared):
    (pid,) = eventually(lambda: stack.status(shared).worker_pids)
    variables = psutil.Process(pid).environ()
    assert float(variables["PRECONTEXT_LEASE_SECONDS"]) == 7
    assert variables["PRECONTEXT_HOME"] == str(shared.home)
    assert "PRECONTEXT_CHUNK_TOKENS" not in variables


def test_status_gives_passwords_only_as_json(shared):
    report = json.loads(cli(shared.home, "status", "--json").stdout)
    assert report["running"]
    assert report["database_url"] == shared.find_database()
    assert report["redis_url"] == shared.find_redis()
    assert sum(report["jobs"].values()) == 0
    human = cli(shared.home, "status")
    assert human.returncode == 0
    assert not any(password in human.stdout for password in passwords(shared))


def test_the_stack_is_private(shared):
    assert sql(shared, "SHOW listen_addresses") == ""
    assert valkey(shared, "INFO")["tcp_port"] == 0
    for path in (shared.home / "stack", shared.addresses_file):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    visible = logs(shared) + str([each.cmdline() for each in members(stack.status(shared))])
    database_url, redis_url = shared.find_database(), shared.find_redis()
    for password in passwords(shared):
        assert password not in visible
        database_url = database_url.replace(password, "wrong")
        redis_url = redis_url.replace(password, "")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(database_url)
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(redis_url).ping()


def test_users_text_stays_out_of_the_logs(shared):
    with pytest.raises(psycopg.DataError, match="confidential"):
        sql(shared, "SELECT 'confidential', %s::int", ["confidential"])
    assert "confidential" not in logs(shared)


@pytest.mark.parametrize("victim", ["worker_pids", "postgres_pid", "valkey_pid"])
def test_a_killed_process_is_replaced(shared, victim):
    def pid():
        found = getattr(stack.status(shared), victim)
        return found[0] if found and isinstance(found, list) else found

    sql(shared, f"CREATE TABLE before_{victim} AS SELECT 1")
    valkey(shared, "SET", victim, "kept")
    killed = eventually(pid)
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: pid() not in (killed, None, []) and stack.status(shared).running)
    assert sql(shared, f"TABLE before_{victim}") == 1
    assert valkey(shared, "GET", victim) == "kept"


def test_data_and_addresses_survive_down_and_up(shared):
    sql(shared, "CREATE TABLE notes AS SELECT '只看华东区' AS text")
    valkey(shared, "XADD", "notes", "*", "text", "只看华东区")
    before = stack.status(shared)
    group = members(before)

    assert cli(shared.home, "down").returncode == 0
    assert all_gone(group)
    stopped = [line.split()[-2] for line in logs(shared).splitlines() if line.endswith(" stopped")]
    assert stopped[-3:] == ["worker-1", "postgres", "valkey"]
    report = cli(shared.home, "status")
    assert report.returncode == 3
    assert "precontext up" in report.stdout

    after = stack.start(shared)
    assert (after.database_url, after.redis_url) == (before.database_url, before.redis_url)
    assert sql(shared, "TABLE notes") == "只看华东区"
    assert valkey(shared, "XLEN", "notes") == 1


@pytest.mark.parametrize("recover", [stack.start, stack.stop])
def test_a_killed_supervisor_is_reported_and_recovered_from(shared, recover):
    before = stack.status(shared)
    group = members(before)
    group[0].kill()
    eventually(lambda: all_gone(group[:1]))

    orphaned = stack.status(shared)
    assert not orphaned.running
    assert orphaned.postgres_pid == before.postgres_pid
    assert "supervisor is gone" in orphaned.problems[0]

    recover(shared)
    assert all_gone(group)
    assert stack.status(shared).running == (recover is stack.start)


def test_a_reused_pid_is_neither_trusted_nor_signalled(shared):
    group = members(stack.status(shared))
    for process in group:  # as a power cut would
        process.kill()
    eventually(lambda: all_gone(group))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        for file in shared.home.glob("stack/pids/*.pid"):
            file.write_text(f"{bystander.pid} {file.read_text().partition(' ')[2]}")
        lock = shared.home / "stack/postgres/postmaster.pid"
        lock.write_text(f"{bystander.pid}\n" + lock.read_text().partition("\n")[2])

        assert members(stack.status(shared)) == []
        assert stack.start(shared).running
        assert bystander.poll() is None


def test_racing_starts_share_one_stack_beside_another_home(shared, fresh):
    with (
        in_background(fresh.home, "up", "--detach") as first,
        in_background(fresh.home, "up", "--detach") as second,
    ):
        started = stack.start(fresh)
        assert (first.wait(), second.wait()) == (0, 0)
    assert stack.status(fresh).supervisor_pid == started.supervisor_pid
    assert logs(fresh).count("postgres started") == 1

    sql(fresh, "CREATE TABLE only_here ()")
    assert sql(shared, "SELECT to_regclass('only_here')") is None
    stack.stop(fresh)
    assert stack.status(shared).running


@pytest.mark.parametrize("ending", ["Ctrl-C", "down"])
def test_up_in_the_foreground_ends_with_its_stack(shared, ending):
    stack.stop(shared)
    with in_background(shared.home, "up") as up:
        eventually(lambda: stack.status(shared).running)
        group = members(stack.status(shared))
        if ending == "down":
            stack.stop(shared)
        else:
            up.send_signal(signal.SIGINT)
        assert up.wait() == 0
    assert all_gone(group)


def test_the_commands_work_on_own_servers(shared, tmp_path):
    sql(shared, "CREATE DATABASE own")
    own = {
        "database_url": shared.find_database().replace("/precontext?", "/own?"),
        "redis_url": shared.find_redis().replace("db=0", "db=1"),
    }
    assert "precontext migrate" in cli(tmp_path, "worker", **own).stderr
    assert cli(tmp_path, "migrate", **own).returncode == 0
    assert json.loads(cli(tmp_path, "status", "--json", **own).stdout)["running"]

    with in_background(tmp_path, "worker", "--concurrency", "2", **own) as worker:
        children = psutil.Process(worker.pid).children
        eventually(lambda: len(children()) == 2)
        killed = children()[0]
        killed.kill()
        eventually(lambda: len(set(children()) - {killed}) == 2)
        group = children()
        worker.terminate()
        assert worker.wait() == 0
    assert all_gone(group)
    assert list(tmp_path.iterdir()) == []

    with stopped_afterwards(tmp_path, database_url=own["database_url"]) as mixed:
        started = stack.start(mixed)
        assert started.valkey_pid and not started.postgres_pid


@pytest.mark.parametrize("url", ["postgresql://me:hunter2@/db?host={}", "mysql://me:hunter2@{}"])
def test_a_wrong_url_is_an_error_without_its_password(tmp_path, url):
    url = url.format(tmp_path)
    with pytest.raises(Unavailable, match="PRECONTEXT_DATABASE_URL") as error:
        stack.start(Settings(home=tmp_path, database_url=url))
    report = cli(tmp_path, "status", database_url=url)
    assert report.returncode == 3
    assert "hunter2" not in f"{error.value}{report.stdout}{report.stderr}"


def test_an_interrupted_first_start_recovers_and_leaves_other_files_alone(fresh):
    (fresh.home / "notes.txt").write_text("mine")
    fresh.home.chmod(0o750)
    script = "from precontext.local import stack; stack.start(stack.Settings())"
    options = command_line(fresh.home) | {"args": [sys.executable, "-c", script]}
    with subprocess.Popen(**options, start_new_session=True) as first:
        eventually(lambda: list(fresh.home.glob("stack/postgres*/PG_VERSION")))
        os.killpg(first.pid, signal.SIGKILL)

    assert stack.start(fresh).running
    assert (fresh.home / "notes.txt").read_text() == "mine"
    assert stat.S_IMODE(fresh.home.stat().st_mode) == 0o750


def test_a_server_that_cannot_start_says_why_and_a_deleted_home_ends_its_stack(fresh):
    stack.start(fresh)
    stack.stop(fresh)
    version = fresh.home / "stack/postgres/PG_VERSION"
    original = version.read_text()
    version.write_text("12\n")
    with pytest.raises(StackError, match="incompatible"):
        stack.start(fresh)
    assert members(stack.status(fresh)) == []

    version.write_text(original)
    group = members(stack.start(fresh))
    shutil.rmtree(fresh.home, ignore_errors=True)
    eventually(lambda: all_gone(group))


@pytest.mark.parametrize("name", ["stack/notes.txt", "addresses.json"])
def test_files_in_the_way_are_refused_and_kept(fresh, name):
    file = fresh.home / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("mine")
    with pytest.raises(StackError, match="PRECONTEXT_HOME"):
        stack.start(fresh)
    assert not stack.status(fresh).running
    assert file.read_text() == "mine"


def test_windows_is_told_what_to_use_instead(tmp_path, monkeypatch):
    settings = Settings(home=tmp_path)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(StackError, match="WSL"):
        stack.start(settings)


def test_a_noisy_crashing_child_backs_off_and_its_log_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_LOG_BYTES", 100)
    log = tmp_path / "noisy.log"
    child = supervisor.Child("noisy", ["/bin/sh", "-c", "printf %060d 0; exit 1"], {}, log=log)
    with supervisor.Supervisor() as parent:
        parent.add([child])
        for _ in range(5):
            eventually(parent.tend)
    assert {file.name for file in tmp_path.iterdir()} == {"noisy.log", "noisy.log.1"}
    assert log.stat().st_size <= 100


def test_a_childs_own_children_end_with_it():
    started = []
    child = supervisor.Child("shell", ["/bin/sh", "-c", "/bin/sleep 600 & wait"], {})
    with supervisor.Supervisor(on_start=lambda name, pid: started.append(pid)) as parent:
        parent.add([child])
        helpers = eventually(psutil.Process(started[0]).children)
    eventually(lambda: all_gone(helpers))


def run_as(uid, *arguments, **variables):
    return subprocess.run(
        arguments,
        user=uid,
        group=uid,
        extra_groups=[],
        cwd="/",
        env={"PATH": os.defpath, **variables},
        capture_output=True,
        text=True,
    )


@as_root
@pytest.mark.parametrize("uid", [STRANGER, NOBODY])
def test_another_user_cannot_connect_even_with_the_password(shared, uid):
    psql = programs.install(shared.cache_dir) / "psql"
    result = run_as(uid, psql, shared.find_database(), "--command=SELECT 1")
    assert "Permission denied" in result.stderr


def open_python(folder):
    """A copy of this interpreter and its variables, since root's own may be closed to others."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    unused = shutil.ignore_patterns("*-packages", "test", "config-*", "*.opt-?.pyc")
    shutil.copytree(stdlib, folder / sys.platlibdir / stdlib.name, ignore=unused)
    for library in stdlib.parent.glob("libpython3*.so*"):
        shutil.copy(library, folder)
    paths = [str(Path(stack.__file__).parents[2]), sysconfig.get_path("purelib")]
    return shutil.copy(sys.executable, folder), {
        "PYTHONHOME": str(folder),
        "LD_LIBRARY_PATH": str(folder),
        "PYTHONPATH": os.pathsep.join(paths),
    }


@as_root
def test_an_ordinary_user_runs_a_stack_of_their_own():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, NOBODY, NOBODY)
        python, variables = open_python(Path(home))
        if run_as(NOBODY, python, "-c", "import precontext.local.stack", **variables).returncode:
            pytest.skip("other users can't read this checkout or its packages")
        # Root's programs are readable by all, which saves a download.
        cache = programs.install(Settings().cache_dir).parents[2]
        variables |= {"HOME": home, "PRECONTEXT_CACHE_DIR": str(cache), "PRECONTEXT_WORKERS": "1"}
        script = "from precontext.local import stack; stack.start(stack.Settings())"
        try:
            result = run_as(NOBODY, python, "-c", script, **variables)
            assert result.returncode == 0, result.stderr
            result = run_as(NOBODY, python, "-m", "precontext", "status", "--json", **variables)
            report = json.loads(result.stdout)
            assert report["running"]
            assert psutil.Process(report["supervisor_pid"]).uids().real == NOBODY
            assert "as that user" in cli(report["home"], "down").stderr
        finally:
            assert run_as(NOBODY, python, "-m", "precontext", "down", **variables).returncode == 0

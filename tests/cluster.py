"""PostgreSQL 15 with a plain role and a replica, PgBouncer, Valkey and SeaweedFS, all local."""

import json
import signal
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from uuid import uuid4

import boto3
import server_programs
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from precontext.local import health, programs
from precontext.local.account import SERVER_ENVIRONMENT, hand_over, server_account
from precontext.settings import Settings
from precontext.storage.database import connect
from precontext.storage.schema import migrate
from precontext.workers.supervisor import Child

PASSWORD, ACCESS_KEY, SECRET_KEY = "role-s3cret", "tests", "bucket-s3cret"
BUCKET = "shared"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.05)
    return result


def free_ports(number):
    with ExitStack() as sockets:
        bound = [
            sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [each.getsockname()[1] for each in bound]


class Cluster:
    def __init__(self, folder):
        self.folder, self._children, self._processes = folder, {}, {}
        self._numbers = count()
        hand_over(folder)

    def start(self):
        self._start_seaweedfs()
        self._start_postgres()
        self._start_pgbouncer()
        valkey = programs.install(Settings().cache_dir) / "valkey-server"
        options = ["--port", "0", "--unixsocket", "valkey.sock", "--appendonly", "yes"]
        self._start("valkey", valkey, *options)
        self.redis_url = f"unix://{self.folder}/valkey.sock?db=0"
        eventually(lambda: not health.redis_problem(self.redis_url))
        eventually(self._has_bucket)

    def stop(self):
        for name in reversed(list(self._processes)):
            self._stop(name)

    @contextmanager
    def without(self, name):
        """For `primary` and `replica`."""
        self._stop(name)
        try:
            yield
        finally:
            self._processes[name] = self._children[name].spawn()
            eventually(lambda: not health.database_problem(self.admin_url(name)))

    @contextmanager
    def replay_paused(self):
        self.sql("replica", "SELECT pg_wal_replay_pause()")
        try:
            state = "SELECT pg_get_wal_replay_pause_state()"
            eventually(lambda: self.sql("replica", state) == [("paused",)])
            yield
        finally:
            self.sql("replica", "SELECT pg_wal_replay_resume()")

    def new_database(self):
        """The settings of a database whose role owns nothing but the schema."""
        name = f"db{next(self._numbers)}"
        self.sql("primary", f"CREATE DATABASE {name}")
        preparation = "CREATE EXTENSION vector; CREATE SCHEMA precontext AUTHORIZATION app"
        self.sql("primary", preparation, name)
        migrate(self.url("pgbouncer", name))
        self.catch_up()
        return {
            "database_url": self.url("pgbouncer", name),
            "replica_url": self.url("replica", name),
            "redis_url": self.redis_url,
            "blob_url": f"s3://{BUCKET}/{uuid4().hex}",
            "blob_endpoint": self.endpoint,
            "blob_access_key": ACCESS_KEY,
            "blob_secret_key": SECRET_KEY,
            "home": self.folder / "no-home",
            "retry_seconds": 0.01,
        }

    def url(self, server, database, login=f"app:{PASSWORD}"):
        port = {"primary": 5432, "replica": 5433, "pgbouncer": 6432}[server]
        return f"postgresql://{login}@/{database}?host={self.folder}&port={port}"

    def admin_url(self, server, database="postgres"):
        return self.url(server, database, "admin")

    def sql(self, server, query, database="postgres"):
        with connect(self.admin_url(server, database)) as connection:
            cursor = connection.execute(query)
            return cursor.description and cursor.fetchall()

    def catch_up(self):
        ((position,),) = self.sql("primary", "SELECT pg_current_wal_flush_lsn()::text")
        query = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        eventually(lambda: self.sql("replica", query) == [(True,)])

    def objects(self, blob_url):
        """Their contents by name."""
        prefix = blob_url.removeprefix(f"s3://{BUCKET}/")
        listed = self.s3.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])
        return {
            each["Key"]: self.s3.get_object(Bucket=BUCKET, Key=each["Key"])["Body"].read()
            for each in listed
        }

    def _start_postgres(self):
        folder = server_programs.postgres_15()
        self._run(folder / "initdb", "primary", "--username=admin", "--encoding=UTF8", "--no-sync")
        (self.folder / "primary/pg_hba.conf").write_text(
            "local all app scram-sha-256\nlocal all,replication admin trust\n"
        )
        serve = [folder / "postgres", "-k", self.folder, "--listen_addresses=", "--fsync=off", "-D"]
        self._start("primary", *serve, "primary", "--port=5432", stop_signal=signal.SIGINT)
        eventually(lambda: not health.database_problem(self.admin_url("primary")))
        self.sql("primary", f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        copying = ["--write-recovery-conf", "--create-slot", "--slot=replica", "--checkpoint=fast"]
        source = f"--dbname={self.admin_url('primary')}"
        self._run(folder / "pg_basebackup", source, "--pgdata=replica", "--no-sync", *copying)
        # Any conflict cancels the query at once.
        impatient = ["--max_standby_streaming_delay=0", "--wal_retrieve_retry_interval=100"]
        self._start(
            "replica", *serve, "replica", "--port=5433", *impatient, stop_signal=signal.SIGINT
        )
        eventually(lambda: not health.database_problem(self.admin_url("replica")))

    def _start_pgbouncer(self):
        program, libraries = server_programs.pgbouncer()
        (self.folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        # With round robin, a client's next transaction gets another session whenever there is one.
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={self.folder} port=5432\n"
            f"[pgbouncer]\nunix_socket_dir = {self.folder}\nlisten_port = 6432\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 4\nserver_round_robin = 1\nserver_login_retry = 0.1\n"
        )
        self._start("pgbouncer", program, "pgbouncer.ini", LD_LIBRARY_PATH=libraries)
        eventually(lambda: not health.database_problem(self.url("pgbouncer", "postgres")))

    def _start_seaweedfs(self):
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self._start(
            "seaweedfs",
            server_programs.from_conda("seaweedfs >=4.18") / "weed",
            *("server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"),
            *(f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("s3", "filer")),
            *(f"-{name}={port}" for name, port in ports.items()),
            stop_signal=signal.SIGKILL,
            AWS_EC2_METADATA_DISABLED="true",
        )
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.s3 = boto3.Session(ACCESS_KEY, SECRET_KEY).client(
            "s3", endpoint_url=self.endpoint, config=Config(retries={"total_max_attempts": 1})
        )

    def _has_bucket(self):
        with suppress(BotoCoreError, ClientError):
            self.s3.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return self.s3.put_object(Bucket=BUCKET, Key="first", Body=bytes(100_000))

    def _start(self, name, *command, stop_signal=signal.SIGTERM, **variables):
        self._children[name] = Child(
            name,
            list(map(str, command)),
            SERVER_ENVIRONMENT | variables,
            cwd=self.folder,
            account=server_account(),
            log=self.folder / f"{name}.log",
            stop_signal=stop_signal,
        )
        self._processes[name] = self._children[name].spawn()

    def _run(self, *command):
        self._start("step", *command)
        assert self._processes.pop("step").wait() == 0, (self.folder / "step.log").read_text()

    def _stop(self, name):
        process = self._processes.pop(name)
        process.send_signal(self._children[name].stop_signal)
        process.wait()

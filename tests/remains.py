"""Searches everything that a stack stores for two markers, without knowing what is where."""

import json
import tempfile

from psycopg import sql

from precontext.storage.database import connect
from precontext.workers.streams import connect_redis

ENGLISH, CHINESE = "Zorblaxing", "猋骉"
MARKER = f"{ENGLISH}{CHINESE}"
# A stem, a single character, and that character as JSON escapes it.
NEEDLES = [b"zorblax", CHINESE[0].encode(), json.dumps(CHINESE[0])[1:-1].encode()]

_COLUMNS = """
    SELECT table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'precontext' AND udt_name NOT IN ('halfvec', 'int4', 'int8')
"""


def is_marked(content):
    lowered = content.lower()
    return any(needle in lowered for needle in NEEDLES)


def in_database(database_url):
    """The tables that hold a marker. The planner's statistics count as one."""
    found = set()
    with connect(database_url) as connection:
        for table, name, kind in connection.execute(_COLUMNS).fetchall():
            value = "{}" if kind == "bytea" else "convert_to(lower({}::text), 'utf8')"
            query = sql.SQL(
                f"SELECT true FROM precontext.{{}}, unnest(%s::bytea[]) needle "
                f"WHERE position(needle IN {value}) > 0 LIMIT 1"
            ).format(sql.Identifier(table), sql.Identifier(name))
            if connection.execute(query, [[*NEEDLES, ENGLISH.encode()]]).fetchone():
                found.add(table)
        query = "SELECT tablename, attname, s::text FROM pg_stats s WHERE schemaname = 'precontext'"
        for table, name, sampled in connection.execute(query):
            if is_marked(sampled.encode()) or NEEDLES[1].hex() in sampled:
                found.add(f"statistics of {table}.{name}")
    return found


def in_redis(redis_url):
    """A dump also has what was removed from a stream but is still in memory."""
    client, found = connect_redis(redis_url), set()
    for key in client.scan_iter():
        entries = client.xrange(key) if client.type(key) == b"stream" else []
        values = [value for _, fields in entries for value in fields.values()]
        if is_marked(b" ".join([key, client.dump(key) or b"", *values])):
            found.add(key.decode().rpartition(":")[2])
    return found


def in_files(folder):
    found = set()
    for path in folder.rglob("*"):
        try:
            if path.is_file() and is_marked(_content(path)):
                found.add(path.name)
        except FileNotFoundError:
            continue
    return found


def _content(path):
    if path.suffix != ".parquet":
        return path.read_bytes()
    import duckdb

    # A copy, since a sweep may remove the file while DuckDB is starting.
    with tempfile.NamedTemporaryFile(buffering=0) as copy:
        copy.write(path.read_bytes())
        return str(duckdb.read_parquet(copy.name).fetchall()).encode()

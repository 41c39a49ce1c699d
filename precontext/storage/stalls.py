"""Writers that froze or vanished in the middle of a statement, and so keep their locks.

Between two statements, a time limit frees them. None does while the server waits for the rest of
a COPY or a pipeline, or for its reply to be read.
"""

from typing import Any

from precontext.storage.database import Connection, rows

Stall = tuple[Any, ...]


def end_lasting(connection: Connection, earlier: set[Stall], seconds: float) -> set[Stall]:
    """End the sessions that have got no further since `earlier`. Returns those to watch."""
    found = rows(
        connection,
        """
        SELECT pid, state_change,
            (SELECT bytes_processed FROM pg_stat_progress_copy WHERE pid = session.pid)
        FROM pg_stat_activity session
        WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
            AND state = 'active' AND wait_event_type = 'Client' AND query ~ 'precontext[.]'
            AND state_change <= now() - make_interval(secs => %s)
        """,
        (float(seconds),),
    )
    for pid, *_ in earlier.intersection(found):
        connection.execute("SELECT pg_terminate_backend(%s::integer)", (pid,))
    return set(found)

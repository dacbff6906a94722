"""Reading many tables as they were at one moment, without keeping anyone from writing."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

_BEGIN = {"sqlite": "BEGIN DEFERRED", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"}


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Not `transaction.atomic`, which takes SQLite's write lock and lets PostgreSQL show later commits."""
    if connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    session = connection.connection
    with connection.wrap_database_errors:
        session.execute(_BEGIN[connection.vendor])
    try:
        yield
    finally:
        with connection.wrap_database_errors:
            session.execute("ROLLBACK")

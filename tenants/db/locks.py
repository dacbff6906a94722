"""Locks that work alike on both databases."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection

_GLOBAL_LOCK = 0x5374616474746F72  # "Stadttor"


@contextmanager
def global_lock() -> Iterator[None]:
    """Processes that get here together take turns."""
    if connection.vendor == "sqlite":
        lock = Path(f"{connection.settings_dict['NAME']}.lock")
        lock.touch(mode=0o600)
        with lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_GLOBAL_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_GLOBAL_LOCK])


@contextmanager
def yield_write_lock() -> Iterator[None]:
    """For one of many writes in a row: afterwards, others get as much time as it took."""
    started = time.monotonic()
    yield
    let_others_write(time.monotonic() - started)


def let_others_write(seconds_held: float) -> None:
    """SQLite keeps no queue of writers: they poll, and get a turn only if the lock stays free for a while."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(min(seconds_held, 0.1))

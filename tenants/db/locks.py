"""Locks that work alike on both databases."""

import fcntl
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from django.db import OperationalError, connection

from tenants.db import limits

logger = logging.getLogger(__name__)

_GLOBAL_LOCK = 0x5374616474746F72  # "Stadttor"
_POLL_SECONDS = 0.05

_is_held: ContextVar[bool] = ContextVar("holds_global_lock", default=False)


@contextmanager
def global_lock(*, wait_for_migration: bool = False) -> Iterator[None]:
    """Processes that get here together take turns. Only a wait for a migration has no limit."""
    if _is_held.get():
        yield
        return
    with (_file_lock if connection.vendor == "sqlite" else _advisory_lock)(wait_for_migration):
        token = _is_held.set(True)
        try:
            yield
        finally:
            _is_held.reset(token)


@contextmanager
def _file_lock(without_limit: bool) -> Iterator[None]:
    def take() -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    lock = Path(f"{connection.settings_dict['NAME']}.lock")
    lock.touch(mode=0o600)
    with lock.open("w") as file:
        _keep_trying(take, without_limit)
        yield


@contextmanager
def _advisory_lock(without_limit: bool) -> Iterator[None]:
    """The server ends the session of a holder that has gone quiet, and the lock with it."""

    def take() -> bool:
        cursor.execute(
            "SELECT set_config('idle_session_timeout', %s, false) WHERE pg_try_advisory_lock(%s)",
            [str(round(limits.patient().idle * 1000)), _GLOBAL_LOCK],
        )
        return cursor.fetchone() is not None

    with connection.cursor() as cursor:
        session = connection.connection
        _keep_trying(take, without_limit)
        try:
            yield
        finally:
            if not session.closed:
                cursor.execute("RESET idle_session_timeout; SELECT pg_advisory_unlock(%s)", [_GLOBAL_LOCK])


def _keep_trying(take: Callable[[], bool], without_limit: bool) -> None:
    started, has_warned = time.monotonic(), False
    while not take():
        waited = time.monotonic() - started
        if not without_limit and waited > 2 * limits.patient().idle:  # by then a frozen holder has lost it
            raise OperationalError(f"another process has held the global lock for {waited:.0f} s")
        if not has_warned and waited > limits.ordinary().statement:
            logger.warning("Waiting for the global lock: another process is migrating or restoring, or is frozen")
            has_warned = True
        time.sleep(_POLL_SECONDS)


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

"""How long anything may wait for PostgreSQL, and how long PostgreSQL waits for a process that holds locks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

_GAVE_UP = ("55P03", "57014", "40P01")  # the lock's limit, the statement's limit, a deadlock


class Limits(NamedTuple):
    """In seconds. As in PostgreSQL, 0 means no limit."""

    lock: float
    statement: float
    silence: float
    """Until the server sends anything. It is above `statement`, by which time a reachable server has answered."""
    idle: float
    """Between two statements of a transaction. After that the server ends the session, which frees its locks."""


def ordinary() -> Limits:
    seconds = settings.STADTTOR_DATABASE_TIMEOUT
    return Limits(lock=seconds / 3, statement=seconds, silence=seconds * 4 / 3, idle=seconds)


def patient() -> Limits:
    return Limits(lock=0, statement=0, silence=0, idle=settings.STADTTOR_DATABASE_TIMEOUT * 2)


@contextmanager
def patiently() -> Iterator[None]:
    """For migrations and work on all data: statements may take any time. An idle transaction is still ended."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        yield
        return
    before = database.limits
    database.set_limits(patient())
    try:
        yield
    finally:
        database.set_limits(before)


def become_impatient(seconds: float) -> None:
    """From now on, this thread waits that long for a lock, and not much longer for a statement."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "postgresql" and database.limits.lock != seconds:
        database.set_limits(database.limits._replace(lock=seconds, statement=3 * seconds))


def gave_up(error: Exception) -> bool:
    """Whether PostgreSQL ended a statement that waited or ran for too long. Its transaction has then been undone."""
    return getattr(error.__cause__, "sqlstate", None) in _GAVE_UP


def cause_of(error: BaseException) -> str:
    """A database's error, fit for a log. Only the lines after the first can quote a row or a statement."""
    return str(error).partition("\n")[0]

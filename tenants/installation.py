"""Bringing the database up to date, and making sure that this process belongs to it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.fernet import InvalidToken
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from tenants import guards, jobs
from tenants.models import Installation

_MIGRATION_LOCK = 0x5374616474746F72  # "Stadttor"


def prepare() -> None:
    """What every command does first, so that each works on a new, empty data folder."""
    with alone():
        if migrations_pending():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        else:
            guards.install()
        check_secrets()
        jobs.install_schedules()


def migrations_pending() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def check_secrets() -> None:
    expected = salted_hmac("stadttor.installation", "", algorithm="sha256").hexdigest()
    try:
        stored, _created = Installation.objects.get_or_create(
            pk=1, defaults={"secret_key_check": expected, "encryption_check": "stadttor"}
        )
    except InvalidToken:
        raise _mismatch("STADTTOR_ENCRYPTION_KEYS", "encryption_keys") from None
    if stored.secret_key_check != expected:
        raise _mismatch("STADTTOR_SECRET_KEY", "secret_key")


def _mismatch(variable: str, file: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(
        f"{variable} is not the one this database was set up with. "
        f"Set it, or copy the file {file} from the first data folder into this one."
    )


@contextmanager
def alone() -> Iterator[None]:
    """Processes that get here together take turns."""
    if connection.vendor == "sqlite":
        lock = Path(f"{connection.settings_dict['NAME']}.lock")
        lock.touch(mode=0o600)
        with lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])

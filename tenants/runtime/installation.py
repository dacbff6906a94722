"""Bringing the database up to date, and making sure that this process belongs to it."""

from collections.abc import Iterable

from cryptography.fernet import InvalidToken
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from tenants import jobs
from tenants.db.locks import global_lock
from tenants.encryption import decrypt, is_current, token_in
from tenants.encryption.digests import digest, digests
from tenants.isolation import policies
from tenants.models import Installation

_CHECK = "stadttor.installation"


def prepare(*, upgrade: bool = False) -> None:
    """What every command does first. Any sets up a new database, but only one that may `upgrade` changes an old one.

    Older processes may still be running on that. Where nothing is to do, no lock is taken, so none can be in the way.
    """
    if is_set_up() and is_up_to_date() and _secrets_are_recorded() and (not upgrade or jobs.are_scheduled()):
        return
    with global_lock(wait_for_migration=True):
        upgrade = upgrade or not is_set_up()
        if not is_up_to_date():
            if not upgrade:
                raise ImproperlyConfigured(
                    "The database is not yet upgraded to this version of Stadttor and its products. "
                    "Stop the older version's processes, then run `stadttor migrate`."
                )
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        if upgrade:
            jobs.install_schedules()
        check_secrets()  # last, since its record marks the database as set up


def is_set_up() -> bool:
    return Installation._meta.db_table in connection.introspection.table_names() and Installation.objects.exists()


def migrations_pending() -> bool:
    executor = MigrationExecutor(connection)
    refuse_newer_schema(executor.loader.applied_migrations, executor.loader)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def refuse_newer_schema(applied: Iterable[tuple[str, str]], loader: MigrationLoader) -> None:
    """Unknown migrations that are no later than the known ones were squashed, or are of an app that is not in use."""
    latest = dict(sorted(loader.disk_migrations))
    for app, name in sorted(applied):
        if app in latest and name > latest[app]:
            raise ImproperlyConfigured(
                f"The data is from a newer version of Stadttor: this one lacks the migration {app}.{name}. "
                "Install that version, or restore a backup from before the upgrade."
            )


def is_up_to_date() -> bool:
    return not migrations_pending() and policies.are_current()


def check_secrets() -> None:
    """Refuse unless this process has every key that data may be under. Its first keys become two of those."""
    if not _secrets_are_recorded():
        Installation.objects.create(secret_key_check=digest(_CHECK, ""), encryption_check="stadttor")


def require_secrets(checks: Iterable[tuple[str, str]]) -> None:
    """`checks` are the rows of `Installation` as they are stored, in the database or in a backup."""
    for secret_key_check, token in checks:
        try:
            decrypt(token)
        except (InvalidToken, ValueError):  # the latter for a damaged key file
            raise ImproperlyConfigured(
                "STADTTOR_ENCRYPTION_KEYS lacks a key that the data is encrypted with. "
                "Set it, or restore the file encryption_keys in the data folder."
            ) from None
        if secret_key_check not in digests(_CHECK, ""):
            raise ImproperlyConfigured(
                "STADTTOR_SECRET_KEY is not the one that the data was written with. Set it, or restore the file "
                "secret_key in the data folder. While changing it, set STADTTOR_OLD_SECRET_KEY too."
            )


def stored_checks() -> list[tuple[str, str]]:
    return list(Installation.objects.values_list("secret_key_check", token_in("encryption_check")))


def _secrets_are_recorded() -> bool:
    checks = stored_checks()
    require_secrets(checks)
    return any(check == digest(_CHECK, "") and is_current(token) for check, token in checks)


def release_older_keys() -> None:
    """Once all data is under the first encryption key, a process may start without the others."""
    with global_lock():
        check_secrets()
        _record_only({check for check, _token in stored_checks()})


def release_old_secret_key() -> None:
    """Once no lasting digest needs the old secret key, a process may start without it."""
    with global_lock():
        check_secrets()
        Installation.objects.update(secret_key_check=digest(_CHECK, ""))


@transaction.atomic
def _record_only(secret_key_checks: Iterable[str]) -> None:
    Installation.objects.all().delete()
    for check in secret_key_checks:
        Installation.objects.create(secret_key_check=check, encryption_check="stadttor")

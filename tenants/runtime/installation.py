"""Bringing the database up to date, and making sure that this process belongs to it."""

from cryptography.fernet import InvalidToken
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from tenants import jobs
from tenants.db.locks import global_lock
from tenants.encryption import is_current, token_in
from tenants.isolation import policies
from tenants.models import Installation


def prepare() -> None:
    """What every command does first, so that each works on a new, empty data folder."""
    with global_lock():
        if migrations_pending():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        else:
            policies.install()
        check_secrets()
        jobs.install_schedules()


def migrations_pending() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def check_secrets() -> None:
    """Refuse unless this process has every key that data may be under. Its first key becomes one of those."""
    expected = salted_hmac("stadttor.installation", "", algorithm="sha256").hexdigest()
    try:
        checks = list(Installation.objects.annotate(token=token_in("encryption_check")))
    except (InvalidToken, ValueError):  # the latter for a damaged key file
        raise ImproperlyConfigured(
            "STADTTOR_ENCRYPTION_KEYS lacks a key that this database's data is encrypted with. "
            "Set it, or restore the file encryption_keys in the data folder."
        ) from None
    if any(check.secret_key_check != expected for check in checks):
        raise ImproperlyConfigured(
            "STADTTOR_SECRET_KEY is not the one this database was set up with. "
            "Set it, or restore the file secret_key in the data folder."
        )
    if not any(is_current(check.token) for check in checks):
        Installation.objects.create(secret_key_check=expected, encryption_check="stadttor")


def release_older_keys() -> None:
    """Once all data is under the first key, a process may start without the others."""
    with global_lock():
        check_secrets()
        checks = Installation.objects.values_list("pk", token_in("encryption_check"))
        Installation.objects.filter(pk__in=[pk for pk, token in checks if not is_current(token)]).delete()

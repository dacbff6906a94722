"""Backup and restore of a whole installation. A backup is a file in the database's own format."""

from pathlib import Path

from django.core.exceptions import ValidationError
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from tenants.backups import postgresql, sqlite
from tenants.context import all_cities
from tenants.db.locks import global_lock
from tenants.errors import Conflict
from tenants.files import written_whole
from tenants.models import Installation
from tenants.runtime import installation

_KINDS = {"postgresql": postgresql, "sqlite": sqlite}


def back_up(file: Path) -> int:
    """Write and check the file, while the product runs. Gives the number of rows. The schema may be of any version."""
    if file.exists():
        raise Conflict(f"{file} exists. Choose a new name, so that no earlier backup is lost.")
    if not installation.is_set_up():
        raise Conflict("The database holds no Stadttor data. Check DATABASE_URL and STADTTOR_DATA_DIR.")
    installation.require_secrets(installation.stored_checks())  # a backup that these do not open would be of no use
    with all_cities(), written_whole(file) as draft:
        rows: int = _KINDS[connection.vendor].write(draft)
    return rows


def restore(file: Path) -> None:
    """All or nothing. The schema stays the backup's, so that an older version can run on it."""
    kind = _KINDS[connection.vendor]
    _require_format(file)
    checks = kind.read(file, Installation._meta.db_table, ["secret_key_check", "encryption_check"])
    if not checks:
        raise ValidationError(f"{file} holds no Stadttor data.")
    installation.require_secrets(checks)
    installation.refuse_newer_schema(kind.read(file, "django_migrations", ["app", "name"]), MigrationLoader(None))
    with global_lock():  # a service that starts meanwhile must not set the database up
        if tables := connection.introspection.table_names():
            raise Conflict(f"The database is not empty: it has the table {tables[0]}. Restore into a new one.")
        kind.restore(file)


def _require_format(file: Path) -> None:
    with file.open("rb") as content:
        start = content.read(16)
    found = next((kind for kind in _KINDS.values() if start.startswith(kind.SIGNATURE)), None)
    if found is None:
        raise ValidationError(f"{file} is not a file that `stadttor backup` wrote.")
    if found is not _KINDS[connection.vendor]:
        raise ValidationError(f"{file} is a backup of {found.NAME}, and the database is {connection.display_name}.")

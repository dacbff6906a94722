"""Tables of a package that STADTTOR_PRODUCTS no longer names. Without its models, nothing here can look after them."""

import logging
from uuid import UUID

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from tenants.context import all_cities

logger = logging.getLogger(__name__)


def with_data(city_id: UUID | None = None) -> list[str]:
    """Those that have any row, or one of that city."""
    labels = {app.label for app in apps.get_app_configs()}
    migrated = MigrationRecorder(connection).migration_qs.values_list("app", flat=True)
    prefixes = tuple({f"{label}_" for label in migrated if label not in labels})
    found = []
    with all_cities(), connection.cursor() as cursor:
        for name in sorted(set(connection.introspection.table_names(cursor)) - known_tables()):
            select = f"SELECT * FROM {connection.ops.quote_name(name)}"
            cursor.execute(f"{select} WHERE FALSE")
            has_city = "municipality_id" in [column[0] for column in cursor.description]
            if has_city and city_id:
                cursor.execute(f"{select} WHERE municipality_id = %s LIMIT 1", [city_id.hex])
            elif not city_id and (has_city or name.startswith(prefixes)):
                cursor.execute(f"{select} LIMIT 1")
            if cursor.fetchone():
                found.append(name)
    return found


def known_tables() -> set[str]:
    return {model._meta.db_table for model in apps.get_models(include_auto_created=True)}


def warn() -> None:
    """For a service that starts. Taking a name out of the setting is the obvious way to switch a package off."""
    if tables := with_data():
        logger.warning(
            "Nothing erases, exports or re-encrypts the data in these tables: %s. "
            "Name their package in STADTTOR_PRODUCTS. With a minus before it, it stays switched off.",
            ", ".join(tables),
        )


def refuse(city_id: UUID | None = None) -> None:
    """For a command that has to cover all data, or all of one city's."""
    if tables := with_data(city_id):
        raise ValidationError(
            f"The table {tables[0]} holds data{' of this city' if city_id else ''}, but belongs to no product that is "
            "named in STADTTOR_PRODUCTS. Add its package there; with a minus before it, it stays switched off."
        )

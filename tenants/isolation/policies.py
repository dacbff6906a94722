"""The database's half of the isolation, derived from the models and installed by `migrate`.

Both databases refuse a reference to another city's row and each model's `triggers`. PostgreSQL also gets
forced row-level security. No migration spells any of this out, so a new tenant model cannot forget it.
"""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.apps import apps
from django.core import checks
from django.db import connection, models, transaction

from tenants.context import ALL_CITIES, NO_CITY
from tenants.isolation import CityBoundModel, TenantModel, Trigger
from tenants.models import DeletedCity, Membership, User
from tenants.unknown_tables import known_tables

# A session that never named a city, such as pg_dump's, must fail: with no rows, its dump would look like a success.
_SETTING = "coalesce(nullif(current_setting('stadttor.city', true), ''), stadttor_city_missing())"
# Subqueries, so that the setting is read once per statement and not once per row.
_SEES_ALL = f"(SELECT {_SETTING} = '{ALL_CITIES}')"
_CITY = f"(SELECT nullif(nullif({_SETTING}, '{NO_CITY}'), '{ALL_CITIES}')::uuid)"

# The one exception from a trigger that refuses DELETE.
_CITY_IS_BEING_DELETED = (
    f"EXISTS (SELECT 1 FROM {DeletedCity._meta.db_table} WHERE city_id = OLD.municipality_id AND finished_at IS NULL)"
)

_FUNCTIONS = f"""
    CREATE OR REPLACE FUNCTION stadttor_refuse() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END';

    CREATE OR REPLACE FUNCTION stadttor_refuse_deletion() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
        IF {_CITY_IS_BEING_DELETED} THEN RETURN OLD; END IF;
        RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0];
    END$$;

    CREATE OR REPLACE FUNCTION stadttor_city_missing() RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1
    AS $$BEGIN RAISE insufficient_privilege USING
        MESSAGE = 'This session has not said which cities it may see',
        HINT = $hint$For a dump, run `stadttor backup`. In psql, first run SET stadttor.city = '*'.$hint$;
    END$$
"""

_INSTALLED = {
    "sqlite": "SELECT name, tbl_name, 'DROP TRIGGER ' || name FROM sqlite_master WHERE name GLOB 'guard_*'",
    "postgresql": """
        SELECT name, (SELECT relname FROM pg_class WHERE oid = relation), format(command, name, relation::regclass)
        FROM (
            SELECT tgname, tgrelid, 'DROP TRIGGER %I ON %s' FROM pg_trigger
            UNION ALL SELECT polname, polrelid, 'DROP POLICY %I ON %s' FROM pg_policy
            UNION ALL SELECT conname, conrelid, 'ALTER TABLE %2$s DROP CONSTRAINT IF EXISTS %1$I CASCADE'
                FROM pg_constraint
        ) AS guard (name, relation, command) WHERE name ~ '^guard_' AND pg_table_is_visible(relation)
    """,
}


class Reference(NamedTuple):
    table: str
    column: str
    target_table: str
    target_column: str


def tenant_models() -> list[type[CityBoundModel]]:
    return [model for model in apps.get_models() if issubclass(model, CityBoundModel) and not model._meta.proxy]


def install() -> None:
    """Add the policies, triggers and keys that are missing, and drop outdated ones. Each is named by its hash."""
    wanted, installed = _wanted(), _installed()
    if installed.keys() == wanted.keys():
        return
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(_FUNCTIONS)
        for name in installed.keys() - wanted.keys():
            cursor.execute(installed[name])
        for name, sql in wanted.items():
            if name not in installed:
                cursor.execute(sql.replace("{name}", name))


def are_current() -> bool:
    return _installed().keys() == _wanted().keys()


def remove_triggers() -> None:
    """SQLite changes a table by rebuilding it, which fails while another table's trigger names it."""
    with connection.cursor() as cursor:
        for drop in _installed(on_any_table=True).values():
            if drop.startswith("DROP TRIGGER"):
                cursor.execute(drop)


def check_references(**_options: Any) -> list[checks.CheckMessage]:
    """A table that points at tenant rows holds tenant data. That includes an implicit many-to-many table."""
    return [
        checks.Error(
            f"{model._meta.label} refers to city data but is not a TenantModel.",
            hint="Subclass TenantModel. Give a many-to-many field a `through` model that does.",
            id="tenants.E001",
        )
        for model in apps.get_models(include_auto_created=True)
        if not issubclass(model, CityBoundModel) and any(_references(model, to=CityBoundModel))
    ]


def _wanted() -> dict[str, str]:
    return {f"guard_{hashlib.sha256(sql.encode()).hexdigest()[:16]}": sql for sql in _definitions()}


def _installed(*, on_any_table: bool = False) -> dict[str, str]:
    """A table whose package is no longer loaded keeps its guards. Without a policy, a backup would lack its rows."""
    known = known_tables()
    with connection.cursor() as cursor:
        cursor.execute(_INSTALLED[connection.vendor])
        return {name: drop for name, table, drop in cursor.fetchall() if on_any_table or table in known}


def _references(model: type[models.Model], to: type) -> Iterator[Reference]:
    for field in model._meta.concrete_fields:
        if isinstance(field, models.ForeignKey) and issubclass(field.target_field.model, to):
            target = field.target_field
            yield Reference(model._meta.db_table, str(field.column), target.model._meta.db_table, str(target.column))


def _definitions() -> Iterator[str]:
    on_postgresql = connection.vendor == "postgresql"
    for model in tenant_models():
        table, city = model._meta.db_table, model.city_column
        stays = Trigger(f"UPDATE OF {city}", "A row cannot move to another city", f"NEW.{city} <> OLD.{city}")
        for trigger in (stays, *model.triggers):
            yield from (_postgresql_triggers if on_postgresql else _sqlite_triggers)(table, trigger)
        for reference in _references(model, to=TenantModel):
            yield from (_composite_key if on_postgresql else _reference_triggers)(reference)
        if on_postgresql:
            yield _policy(table, f"{_SEES_ALL} OR {city} = {_CITY}")
    for shared in apps.get_models():
        for trigger in () if issubclass(shared, CityBoundModel) else getattr(shared, "triggers", ()):
            table = shared._meta.db_table
            yield from (_postgresql_triggers if on_postgresql else _sqlite_triggers)(table, trigger, of_city=False)
    if on_postgresql:
        # People are shared between cities, and signing in precedes any city. Inside one, only its own show.
        users = User._meta.db_table
        member = f"EXISTS (SELECT FROM {Membership._meta.db_table} WHERE user_id = {users}.id)"
        yield _policy(users, f"{_CITY} IS NULL OR is_superuser OR {member}")


def _policy(table: str, condition: str) -> str:
    return (
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; "
        f"CREATE POLICY {{name}} ON {table} USING ({condition})"
    )


def _composite_key(reference: Reference) -> Iterator[str]:
    table, column, target_table, target_column = reference
    yield f"ALTER TABLE {target_table} ADD CONSTRAINT {{name}} UNIQUE ({target_column}, municipality_id)"
    yield (
        f"ALTER TABLE {table} ADD CONSTRAINT {{name}} FOREIGN KEY ({column}, municipality_id) "
        f"REFERENCES {target_table} ({target_column}, municipality_id) DEFERRABLE INITIALLY DEFERRED"
    )


def _reference_triggers(reference: Reference) -> Iterator[str]:
    table, column, target_table, target_column = reference
    foreign = (
        f"NEW.{column} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM {target_table} "
        f"WHERE {target_column} = NEW.{column} AND municipality_id = NEW.municipality_id)"
    )
    for operation in ("INSERT", f"UPDATE OF {column}"):
        yield from _sqlite_triggers(table, Trigger(operation, f"{column} is not a row of this city", foreign))


def _postgresql_triggers(table: str, trigger: Trigger, *, of_city: bool = True) -> Iterator[str]:
    message = _literal(trigger.message)
    function = "stadttor_refuse_deletion" if of_city and trigger.operation == "DELETE" else "stadttor_refuse"
    yield (
        f"CREATE TRIGGER {{name}} BEFORE {trigger.operation} ON {table} FOR EACH ROW WHEN ({trigger.when}) "
        f"EXECUTE FUNCTION {function}({message})"
    )
    if trigger.operation == "DELETE":
        yield f"CREATE TRIGGER {{name}} BEFORE TRUNCATE ON {table} EXECUTE FUNCTION stadttor_refuse({message})"


def _sqlite_triggers(table: str, trigger: Trigger, *, of_city: bool = True) -> Iterator[str]:
    goes_with_its_city = of_city and trigger.operation == "DELETE"
    when = f"({trigger.when}) AND NOT {_CITY_IS_BEING_DELETED}" if goes_with_its_city else trigger.when
    yield (
        f"CREATE TRIGGER {{name}} BEFORE {trigger.operation} ON {table} WHEN {when} "
        f"BEGIN SELECT RAISE(ABORT, {_literal(trigger.message)}); END"
    )


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))

"""The steps that the functions which change state have in common."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from tenants import audit
from tenants.context import current_city_id
from tenants.db.sql import Statement
from tenants.isolation import CityBoundModel
from tenants.models import Municipality

# Advisory locks, because a row's shared lock lets newcomers pass whoever waits for the whole city.
_LOCK_NAME = Statement("SELECT 1", postgresql="SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0))")
_LOCK_PART = Statement(
    "SELECT name, timezone FROM tenants_municipality WHERE id = %(city)s",
    postgresql="""
    SELECT name, timezone, pg_advisory_xact_lock_shared(hashtextextended(%(whole)s, 0)),
           pg_advisory_xact_lock(hashtextextended(%(part)s, 0))
    FROM tenants_municipality WHERE id = %(city)s
    """,
    prepared=True,
)

M = TypeVar("M", bound=CityBoundModel)


def lock(row: M) -> M:
    """Lock the row until the transaction ends, and reload it: the caller's copy may be stale."""
    row.refresh_from_db(from_queryset=type(row).objects.select_for_update(no_key=True, of=["self"]))
    return row


def lock_name(name: str) -> None:
    """Transactions that give the same name take turns. On SQLite all of them do anyway."""
    _LOCK_NAME.run(name=name)


def lock_city() -> Municipality:
    """Changes that must each see the other whole take turns within the present city, until the transaction ends."""
    city = Municipality.objects.select_for_update(no_key=True).get(pk=current_city_id())
    lock_name(str(city.pk))
    return city


def lock_part_of_city(part: str) -> tuple[str, ZoneInfo]:
    """Take turns with `lock_city` and with changes to the same part, but not to other parts.

    Returns the city's name and time zone. Calling `lock_city` later in the same transaction can deadlock.
    """
    city = current_city_id()
    [(name, zone, *_locks)] = _LOCK_PART.fetch(tuple[str, ...], city=city, whole=str(city), part=f"{city} {part}")
    return name, ZoneInfo(zone)


def create(row: M, action: audit.Action, actor: audit.Actor, audited: Iterable[str]) -> M:
    """Validate, insert and audit. Call inside a transaction."""
    row.full_clean()
    row.save(force_insert=True)
    action.record(actor, row, after=audit.snapshot(row, audited))
    return row


def update(
    row: M,
    values: Mapping[str, Any],
    action: audit.Action,
    actor: audit.Actor,
    concealed: Container[str] = (),
) -> M:
    """Lock, set, validate, save and audit what differs. Call inside a transaction.

    Of a `concealed` field, the entry only says that it changed.
    """
    lock(row)
    changed = [name for name, value in values.items() if getattr(row, name) != value]
    before = audit.snapshot(row, changed, concealed)
    for name in changed:
        setattr(row, name, values[name])
    if changed:
        row.full_clean()
        row.save(update_fields=changed)
        action.record(actor, row, before, audit.snapshot(row, changed, concealed))
    return row

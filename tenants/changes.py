"""The steps that the functions which change state have in common."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, TypeVar

from tenants import audit
from tenants.context import current_city_id
from tenants.db.sql import Statement
from tenants.isolation import CityBoundModel
from tenants.models import Municipality

_NAME = "SELECT name FROM tenants_municipality WHERE id = %(city)s"
_LOCK_CITY = Statement(_NAME, postgresql=f"{_NAME} FOR NO KEY UPDATE", prepared=True)

M = TypeVar("M", bound=CityBoundModel)


def lock(row: M) -> M:
    """Lock the row until the transaction ends, and reload it: the caller's copy may be stale."""
    row.refresh_from_db(from_queryset=type(row).objects.select_for_update(no_key=True, of=["self"]))
    return row


def lock_city() -> Municipality:
    """Changes that must each see the other whole take turns within the present city, until the transaction ends."""
    return Municipality.objects.select_for_update(no_key=True).get(pk=current_city_id())


def lock_city_for_name() -> str:
    """`lock_city` for a hot path, where building the ORM's query takes longer than the change."""
    ((name,),) = _LOCK_CITY.fetch(tuple[str], city=current_city_id())
    return name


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

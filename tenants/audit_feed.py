"""All cities' audit entries and sign-ins in one order, for a reader that must miss none.

Ids are given before the commit, so a reader that went by them would miss a row that commits late. As in the event
feed, a row therefore gets its position afterwards, from whoever next reads. Positions are counted for the whole
installation, and a cursor is only a position, so it outlives its row and its city.
"""

from functools import cache
from operator import attrgetter
from typing import Any

from django.apps import apps
from django.db import transaction

from tenants import cities
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.batches import BATCH
from tenants.db.sql import Statement, rows
from tenants.models import DeletedCity, Municipality
from tenants.models.records import AuditEntry, AuditFeed, InAuditFeed


class UnknownPosition(Exception):
    """No row has ever had this position."""


def read_audit_feed(after: int, limit: int) -> tuple[list[AuditEntry], bool]:
    """At most `limit` entries, and whether there are more."""
    with all_cities():
        if after > max(_last_position(), _microseconds()):
            raise UnknownPosition
        more_waiting = True
        while len(found := _read(after, limit + 1)) <= limit and more_waiting:
            more_waiting = _assign_positions()
    _name_deleted_cities(found)
    return found[:limit], len(found) > limit


def _name_deleted_cities(entries: list[AuditEntry]) -> None:
    """As stored, the entry of a deletion only points to its record."""
    deletions = {int(entry.object_id): entry for entry in entries if entry.action == cities.DELETED.name}
    for record in DeletedCity.objects.filter(pk__in=deletions):
        entry = deletions[record.pk]
        entry.municipality, entry.object_name = Municipality(id=record.city_id, slug=record.slug), record.name


def _sources() -> list[Any]:
    return [model for model in apps.get_models() if issubclass(model, InAuditFeed)]


def _last_position() -> int:
    return AuditFeed.objects.values_list("last_position", flat=True).first() or 0


def _microseconds() -> int:
    return int(clock.now().timestamp() * 1_000_000)


def _read(after: int, count: int) -> list[AuditEntry]:
    # The end is fixed first. Otherwise one table could show positions that were assigned after another was read.
    wanted = {"position__gt": after, "position__lte": _last_position()}
    found = [
        row.as_audit_entry()
        for source in _sources()
        for row in source.objects.filter(**wanted).select_related("municipality").order_by("position")[:count]
    ]
    return sorted(found, key=attrgetter("position"))[:count]


def _waiting() -> list[tuple[Any, Any]]:
    """The oldest rows without a position, each as its id and its model."""
    found = [
        (one, source)
        for source in _sources()
        for one in source.objects.filter(position=None).order_by("pk").values_list("pk", flat=True)[:BATCH]
    ]
    return sorted(found, key=lambda row: row[0])[:BATCH]


def _assign_positions() -> bool:
    """To one batch of rows. Whether more may be waiting."""
    if not _waiting():
        return False
    with transaction.atomic():
        feed, _is_new = AuditFeed.objects.select_for_update().get_or_create(pk=1)
        # Not below the present time: a restore sets the counter back, and readers' cursors stay where they were.
        numbered = list(enumerate(_waiting(), max(feed.last_position + 1, _microseconds())))
        for source in _sources():
            _assignment(source).run(new=rows((one, at) for at, (one, model) in numbered if model is source))
        if numbered:
            feed.last_position = numbered[-1][0]
            feed.save()
    return len(numbered) == BATCH


@cache
def _assignment(source: Any) -> Statement:
    table = source._meta.db_table
    return Statement(f"""
        UPDATE {table} SET position = new.position
        FROM ROWS(new: id uuid, position bigint) new WHERE {table}.id = new.id
    """)

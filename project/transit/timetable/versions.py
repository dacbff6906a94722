"""The life of a version: drafted, current, discarded. All but the current one carry their own expiry."""

from datetime import timedelta

from django.utils import timezone

from project.transit import models
from project.transit.models import Timetable
from project.transit.timetable.rows import Columns, Row
from tenants.context import all_cities, city_context, current_city_id
from tenants.db import sql
from tenants.db.batches import delete_in_batches

DRAFT_LIFETIME = timedelta(days=7)
GRACE = timedelta(minutes=10)
"""How long a replaced version stays, for requests and exports that are still reading it."""

# Each before the parts that it refers to.
_PARTS = (
    models.Trip,
    models.PatternCall,
    models.Pattern,
    models.BookingRule,
    models.ServiceDate,
    models.Service,
    models.Line,
    models.GroupMember,
    models.StopGroup,
    models.Stop,
    models.Agency,
    models.Publisher,
)

_TIMETABLE = Columns(Timetable, "timetable")
_CURRENT = sql.Statement(
    f"SELECT {_TIMETABLE} FROM transit_timetable timetable WHERE municipality_id = %(city)s AND is_current",
    prepared=True,
)


def current_timetable() -> Timetable | None:
    return next((_TIMETABLE.take(iter(row)) for row in _CURRENT.fetch(Row, city=current_city_id())), None)


def new_draft() -> Timetable:
    return Timetable.objects.create(discard_after=timezone.now() + DRAFT_LIFETIME)


def discard(draft: Timetable) -> None:
    Timetable.objects.filter(pk=draft.pk, is_current=False).update(discard_after=timezone.now())


def delete_expired_versions() -> None:
    with all_cities():
        expired = list(Timetable.objects.filter(discard_after__lte=timezone.now()))
    for timetable in expired:
        with city_context(timetable.municipality_id):
            for part in _PARTS:
                delete_in_batches(part.objects.filter(timetable=timetable))
            timetable.delete()

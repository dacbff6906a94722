"""Loading and saving many bookings at once."""

from collections.abc import Container, Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from django.db import models
from django.db.models.functions import Cast
from django.utils import timezone

from project.transit.bookings import events
from project.transit.models import Booking
from project.transit.timetable.storage import batched
from tenants.db.sql import Statement, rows

_COLUMNS = {
    "id": "uuid",
    "date": "date",
    **dict.fromkeys(["trip", "line", "line_name", "from_name", "to_name", "timezone", "flag", "sms_status"], "text"),
    **dict.fromkeys(["departure_at", "promised_departure_at", "arrival_at", "occupied_until"], "timestamptz"),
    **dict.fromkeys(["run", "from_position", "to_position", "version"], "integer"),
    **dict.fromkeys(["needs_attention", "told_off"], "boolean"),
    "updated_at": "timestamptz",
}
_UPDATE = Statement(
    f"""
    UPDATE transit_booking SET {", ".join(f"{name} = new.{name}" for name in _COLUMNS if name != "id")}
    FROM ROWS(bookings: {", ".join(f"{name} {kind}" for name, kind in _COLUMNS.items())}) new
    WHERE transit_booking.id = new.id
    """
)
_values_of = attrgetter(*_COLUMNS)

# What integrators see of a ride. The rest is brought up to date quietly.
_VISIBLE = {"trip", "line", "date", "departure_at", "promised_departure_at", "arrival_at", "flag"}


def load(bookings: models.QuerySet[Booking], unread: Container[str]) -> list[Booking]:
    """Like `defer`. Times are fetched as text, since Django takes longer to read them than all the rest."""
    fields = [field for field in Booking._meta.concrete_fields if field.name not in unread]
    names = [field.attname for field in fields]
    times = [n for n, field in enumerate(fields) if isinstance(field, models.DateTimeField)]
    columns = [Cast(name, models.TextField()) if n in times else name for n, name in enumerate(names)]
    loaded = []
    for values in map(list, bookings.values_list(*columns)):
        for n in times:
            values[n] = values[n] and _from_text(values[n])
        loaded.append(Booking.from_db(bookings.db, names, values))
    return loaded


def _from_text(text: str) -> datetime:
    at = datetime.fromisoformat(text)
    return at if at.tzinfo else at.replace(tzinfo=UTC)  # SQLite stores no offset


def revise_all(changed: Mapping[Booking, Mapping[str, Any]]) -> None:
    """Save these new values, and announce the next version where integrators see one. Needs the city's lock."""
    now, revised = timezone.now(), []
    for booking, values in changed.items():
        if any(getattr(booking, name) != value for name, value in values.items() if name in _VISIBLE):
            booking.version, booking.updated_at = booking.version + 1, now
            revised.append(booking)
        for name, value in values.items():
            setattr(booking, name, value)
    for batch in batched(changed):
        _UPDATE.run(bookings=rows(map(_values_of, batch)))
    events.announce("booking.updated", revised)

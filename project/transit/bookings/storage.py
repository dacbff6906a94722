"""Saving many changed bookings at once. The ORM would take a statement for each, or one with a CASE for each."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from django.utils import timezone

from project.transit.bookings import events
from project.transit.models import Booking
from tenants.context import current_city_id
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
    WHERE transit_booking.id = new.id AND transit_booking.municipality_id = %(city)s
    """
)
_values_of = attrgetter(*_COLUMNS)

# What integrators see of a ride. The rest is brought up to date quietly.
_VISIBLE = {"trip", "line", "date", "departure_at", "promised_departure_at", "arrival_at", "flag"}


def revise_all(changed: Mapping[Booking, Mapping[str, Any]]) -> None:
    """Save these new values, and announce the next version where integrators see one. Needs the city's lock."""
    now, revised = timezone.now(), []
    for booking, values in changed.items():
        if any(getattr(booking, name) != values[name] for name in _VISIBLE & values.keys()):
            booking.version, booking.updated_at = booking.version + 1, now
            revised.append(booking)
        for name, value in values.items():
            setattr(booking, name, value)
    if changed:
        _UPDATE.run(city=current_city_id(), bookings=rows(map(_values_of, changed)))
    events.announce("booking.updated", revised)

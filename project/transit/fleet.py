"""Changing vehicles and the booking settings of lines.

Either may change how many places a ride has, so its bookings are reviewed. `expected` is `review_bookings`'s.
"""

from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import review
from project.transit.models import Booking, Line, LineSettings, Vehicle
from project.transit.timetable.editing import raise_revision
from project.transit.timetable.versions import current_timetable
from tenants import changes
from tenants.audit import Action, Actor

VEHICLE_ADDED = Action("vehicle.added", _("Vehicle added"))
VEHICLE_CHANGED = Action("vehicle.changed", _("Vehicle changed"))
VEHICLE_REMOVED = Action("vehicle.removed", _("Vehicle removed"))
SETTINGS_CHANGED = Action("line.settings_changed", _("Booking settings of a line changed"))


@transaction.atomic
def add_vehicle(*, actor: Actor, **values: Any) -> Vehicle:
    return changes.create(Vehicle(**values), VEHICLE_ADDED, actor, values)


@transaction.atomic
def change_vehicle(vehicle: Vehicle, *, actor: Actor, expected: str | None = None, **values: Any) -> Vehicle:
    changes.lock_city()
    changes.update(vehicle, values, VEHICLE_CHANGED, actor)
    review.review_bookings(_on_lines_of(vehicle), expected=expected)
    return vehicle


def preview_removal(vehicle: Vehicle) -> review.Preview:
    without = list(vehicle.assignments.all())
    for settings in without:
        settings.vehicle = None
    return review.preview(current_timetable(), _on_lines_of(vehicle), without)


@transaction.atomic
def remove_vehicle(vehicle: Vehicle, *, actor: Actor, expected: str | None = None) -> None:
    """Its lines fall back to the default number of seats."""
    changes.lock_city()
    concerned = _on_lines_of(vehicle)
    for settings in vehicle.assignments.all():
        changes.update(settings, {"vehicle": None}, SETTINGS_CHANGED, actor)
    VEHICLE_REMOVED.record(actor, vehicle)
    vehicle.delete()
    review.review_bookings(concerned, expected=expected)


@transaction.atomic
def change_line_settings(line: Line, *, actor: Actor, expected: str | None = None, **values: Any) -> None:
    changes.lock_city()
    settings, _created = LineSettings.objects.get_or_create(line_code=line.code)
    changes.update(settings, values, SETTINGS_CHANGED, actor)
    raise_revision()
    # A line that becomes bookable may have the rides of one that is gone.
    review.review_bookings(Q(line=line.code) | Q(flag=Booking.Flag.NOT_SERVED), expected=expected)


def _on_lines_of(vehicle: Vehicle) -> Q:
    return Q(line__in=list(vehicle.assignments.values_list("line_code", flat=True)))

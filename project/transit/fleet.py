"""Changing vehicles and the booking settings of lines."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from project.transit.models import Line, LineSettings, Vehicle
from project.transit.timetable.editing import raise_revision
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
def change_vehicle(vehicle: Vehicle, *, actor: Actor, **values: Any) -> Vehicle:
    return changes.update(vehicle, values, VEHICLE_CHANGED, actor)


@transaction.atomic
def remove_vehicle(vehicle: Vehicle, *, actor: Actor) -> None:
    """Its lines fall back to the default number of seats."""
    changes.lock_city()
    for settings in vehicle.assignments.all():
        changes.update(settings, {"vehicle": None}, SETTINGS_CHANGED, actor)
    VEHICLE_REMOVED.record(actor, vehicle)
    vehicle.delete()


@transaction.atomic
def change_line_settings(line: Line, *, actor: Actor, **values: Any) -> None:
    changes.lock_city()
    settings, _created = LineSettings.objects.get_or_create(line_code=line.code)
    changes.update(settings, values, SETTINGS_CHANGED, actor)
    raise_revision()

"""Checking the coming bookings against a changed timetable. None is cancelled: the city decides."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache, partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import events
from project.transit.bookings.rides import find_ride
from project.transit.models import Booking, Timetable
from project.transit.timetable.versions import current_timetable
from tenants import audit, changes
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context

FLAGGED = Action("booking.flagged", _("Booking affected by a change of the timetable"))
HANDLED = Action("booking.handled", _("Affected booking dealt with"))

# What integrators see of a ride. The rest is brought up to date quietly.
_VISIBLE = {"line", "departure_at", "arrival_at", "flag"}


def differences(timetable: Timetable) -> Iterator[tuple[Booking, dict[str, Any]]]:
    """The coming bookings that this timetable changes, each with its new values."""
    coming = Booking.objects.filter(status=Booking.Status.CONFIRMED, departure_at__gt=timezone.now())
    facts_of = lru_cache(maxsize=1024)(partial(_facts, timetable))
    for booking in coming.defer("name", "phone").order_by("departure_at"):
        facts = facts_of(booking.trip, booking.date, booking.from_stop, booking.to_stop, booking.departure_at)
        if facts is None:
            facts = {"flag": Booking.Flag.NOT_SERVED}
        elif facts["departure_at"] != booking.departure_at:
            facts = {**facts, "flag": Booking.Flag.RESCHEDULED}
        elif booking.flag == Booking.Flag.NOT_SERVED:
            facts = {**facts, "flag": ""}
        if changed := {name: value for name, value in facts.items() if getattr(booking, name) != value}:
            yield booking, changed


def new_flag(booking: Booking, changed: dict[str, Any]) -> str:
    """The flag, if the change is one that the passenger needs to hear of."""
    return str(changed.get("flag", booking.flag)) if changed.keys() & {"flag", "departure_at"} else ""


def _facts(
    timetable: Timetable, trip: str, day: date, from_stop: str, to_stop: str, departure: datetime
) -> dict[str, Any] | None:
    """The ride at the booked time or, if the trip keeps fixed times, at its new one."""
    for pickup in (departure, None):
        with suppress(ValidationError):
            ride = find_ride(timetable, trip, day, from_stop, to_stop, pickup)
            return ride.facts() if ride.earliest == ride.latest else None
    return None


def review_bookings() -> None:
    """A short transaction per booking. It stops if the timetable changes again, as that change reviews anew."""
    if not (timetable := current_timetable()):
        return
    unchanged = Timetable.objects.filter(pk=timetable.pk, revision=timetable.revision, is_current=True)
    for booking, changed in differences(timetable):
        with transaction.atomic():
            changes.lock_city()
            if not unchanged.exists():
                return
            _update(booking.pk, changed)
    unchanged.update(reviewed_revision=timetable.revision)


def _update(key: Any, values: dict[str, Any]) -> None:
    booking = Booking.objects.select_for_update(no_key=True).get(pk=key)
    changed = {name: value for name, value in values.items() if getattr(booking, name) != value}
    if booking.status != Booking.Status.CONFIRMED or not changed:
        return
    if flag := new_flag(booking, changed):
        FLAGGED.record(audit.SYSTEM, booking, after={"flag": flag})
    if flag or "flag" in changed:
        changed["needs_attention"] = bool(flag) and booking.livemode
    if changed.keys() & _VISIBLE:
        events.revise(booking, "booking.updated", **changed)
    else:
        Booking.objects.filter(pk=key).update(**changed)


def review_all_cities() -> None:
    """Catches up where a process died between a change and its review."""
    with all_cities():
        behind = list(Timetable.objects.filter(is_current=True, reviewed_revision__lt=F("revision")))
    for timetable in behind:
        with city_context(timetable.municipality_id):
            review_bookings()


@transaction.atomic
def mark_handled(booking: Booking, *, actor: Actor) -> None:
    if changes.lock(booking).needs_attention:
        booking.needs_attention = False
        booking.save(update_fields=["needs_attention"])
        HANDLED.record(actor, booking)

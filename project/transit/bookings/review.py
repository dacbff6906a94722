"""Checking the coming bookings against a changed timetable. None is cancelled: the city decides."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import events
from project.transit.bookings.journeys import Journey, find_again, on_own_trip
from project.transit.bookings.rides import Ride
from project.transit.bookings.seats import free_places
from project.transit.bookings.terms import Places, terms_of
from project.transit.models import Booking, Timetable
from project.transit.timetable.versions import current_timetable
from tenants import audit, changes
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context

FLAGGED = Action("booking.flagged", _("Booking affected by a change of the timetable"))
HANDLED = Action("booking.handled", _("Affected booking dealt with"))

# What integrators see of a ride. The rest is brought up to date quietly.
_VISIBLE = {"trip", "line", "departure_at", "arrival_at", "flag"}

Facts = dict[str, Any]


def coming_bookings() -> QuerySet[Booking]:
    coming = Booking.objects.filter(status=Booking.Status.CONFIRMED, departure_at__gt=timezone.now())
    return coming.defer("name", "phone").order_by("departure_at", "pk")


def differences(timetable: Timetable, bookings: Iterable[Booking]) -> Iterator[tuple[Booking, Facts]]:
    """Those that this timetable changes, each with its new values."""
    ride_of = lru_cache(maxsize=1024)(partial(find_again, timetable))
    for booking in bookings:
        if changed := _changes(booking, ride_of(Journey.of(booking))):
            yield booking, changed


def _changes(booking: Booking, ride: Ride | None) -> Facts:
    facts: Facts = ride.facts() if ride else {"flag": Booking.Flag.NOT_SERVED}
    if ride and ride.earliest != booking.departure_at:
        facts["flag"] = Booking.Flag.RESCHEDULED
    elif ride and booking.flag == Booking.Flag.NOT_SERVED:
        facts["flag"] = ""
    return {name: value for name, value in facts.items() if getattr(booking, name) != value}


def new_flag(booking: Booking, changed: Facts) -> str:
    """The flag, if the change is one that the passenger needs to hear of."""
    return str(changed.get("flag", booking.flag)) if changed.keys() & {"flag", "departure_at"} else ""


def review_bookings() -> None:
    """A short transaction per booking. It stops if the timetable changes again, as that change reviews anew."""
    if not (timetable := current_timetable()):
        return
    unchanged = Timetable.objects.filter(pk=timetable.pk, revision=timetable.revision, is_current=True)
    # Those who stay on their trip come first, so that the others find their seats taken.
    found = sorted(differences(timetable, coming_bookings()), key=lambda difference: "trip" in difference[1])
    moving = {booking.pk for booking, changed in found if "trip" in changed}
    for booking, changed in found:
        with transaction.atomic():
            changes.lock_city()
            if not unchanged.exists():
                return
            has_room = booking.pk not in moving or _has_room(timetable, booking, changed["trip"], moving)
            _update(booking.pk, changed if has_room else _changes(booking, on_own_trip(timetable, Journey.of(booking))))
        moving.discard(booking.pk)
    unchanged.update(reviewed_revision=timetable.revision)


def _has_room(timetable: Timetable, booking: Booking, trip: str, moving: Container[UUID]) -> bool:
    """That trip may have passengers of its own, as when one of two buses at the same time is dropped."""
    wanted = Places(booking.passengers - booking.wheelchairs, booking.wheelchairs)
    with suppress(ValidationError):  # which says that the line can no longer be booked
        if ride := on_own_trip(timetable, Journey.of(booking)._replace(trip=trip)):
            return wanted.fit_into(free_places(ride, terms_of(ride).places, livemode=booking.livemode, without=moving))
    return False


def _update(key: Any, values: Facts) -> None:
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

"""Booking, correcting and cancelling. The admin and the API both call these."""

from datetime import date, datetime
from functools import partial
from operator import add
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

import webhooks
from project.transit.bookings import events, messages, phones, review, sms
from project.transit.bookings.rides import Pickup, Ride, find_ride
from project.transit.bookings.seats import free_places, wanted_by
from project.transit.bookings.terms import Places, Terms, places_of, settings_of, terms_of
from project.transit.models import Booking
from project.transit.timetable.clock import on_readers_clock
from project.transit.timetable.versions import current_timetable
from tenants import audit, changes
from tenants.audit import Action, Actor
from tenants.db.inserts import insert
from tenants.errors import Conflict

BOOKED = Action("booking.created", _("Ride booked"))
CORRECTED = Action("booking.corrected", _("Booking corrected"))
CANCELLED = Action("booking.cancelled", _("Booking cancelled"))

_PERSONAL = ("name", "phone")


@transaction.atomic
def book(
    *,
    trip: str,
    date: date,
    from_stop: str,
    to_stop: str,
    phone: str,
    name: str = "",
    passengers: int = 1,
    wheelchairs: int = 0,
    pickup_time: Pickup = None,
    expected_departure: datetime | None = None,
    livemode: bool = True,
    application_id: UUID | None = None,
    actor: Actor,
) -> Booking:
    """`expected_departure` is the time that the passenger was offered. A ride that has moved since is refused."""
    phone, wanted = phones.normalize(phone), _places_for(passengers, wheelchairs)
    # The lock makes this wait for the trip's other bookings, and for a change of the timetable.
    city = messages.Sender(*changes.lock_part_of_city(f"trip {trip}"))
    ride = find_ride(current_timetable(), trip, date, from_stop, to_stop, pickup_time)
    if expected_departure not in (None, ride.earliest):
        message = _("The timetable has changed, and this ride now leaves on %(time)s. Nothing was booked.")
        raise Conflict(message % {"time": _local(ride, ride.earliest)})
    terms = terms_of(ride)
    _check_time(ride, terms)
    _check_room(wanted, free_places(ride, terms.places, livemode=livemode), terms.places)
    booking = Booking(
        **ride.facts(),
        promised_departure_at=ride.earliest,
        pickup_time=None if pickup_time is None else ride.earliest,
        passengers=passengers,
        wheelchairs=wheelchairs,
        name=name,
        phone=phone,
        phone_digest=phones.digest(phone),
        livemode=livemode,
        application_id=application_id,
        sms_status=sms.first_status(livemode=livemode),
    )
    insert([booking])
    # Not the stops: the audit log is kept for good, and where somebody travels says who they are.
    BOOKED.record(actor, booking, after=audit.snapshot(booking, ["trip", "date", "passengers", "livemode"]))
    sms.queue([booking], lambda booking: messages.booked(booking, city))
    events.announce("booking.created", [booking])
    return booking


@transaction.atomic
def correct(booking: Booking, *, name: str, phone: str, passengers: int, wheelchairs: int, actor: Actor) -> Booking:
    """Change who travels. A new number gets the confirmation, which went to somebody else."""
    phone, wanted = phones.normalize(phone), _places_for(passengers, wheelchairs)
    city = messages.Sender.of(changes.lock_city())
    if not changes.lock(booking).can_be_corrected:
        raise Conflict(_("A booking that is cancelled, over or erased can no longer be corrected."))
    if booking.has_seat and not wanted.fit_into(wanted_by(booking)):
        _check_room_to_grow(booking, wanted)
    entered = {"name": name, "phone": phone, "passengers": passengers, "wheelchairs": wheelchairs}
    changed = {field: value for field, value in entered.items() if getattr(booking, field) != value}
    if not changed:
        return booking
    before = audit.snapshot(booking, changed, _PERSONAL)
    values: dict[str, Any] = dict(changed)
    if "phone" in changed:
        webhooks.erase_personal([booking.public_id])  # nothing would find the wrong number in those events any more
        values.update(phone_digest=phones.digest(phone), sms_status=sms.first_status(livemode=booking.livemode))
    if changed.keys() == {"name"}:  # which integrators do not see
        booking.name = name
        booking.save(update_fields=["name"])
    else:
        events.revise(booking, "booking.updated", **values)
    CORRECTED.record(actor, booking, before, audit.snapshot(booking, changed, _PERSONAL))
    if "phone" in changed:
        booking.queued_sms.all().delete()  # they would go to the new number, for which one text says it all
        sms.queue([booking], lambda booking: messages.as_last_told(booking, city))
    review.offer_freed_places(booking)
    return booking


@transaction.atomic
def cancel(booking: Booking, *, actor: Actor) -> Booking:
    """Cancelling again changes nothing."""
    city = messages.Sender.of(changes.lock_city())
    if changes.lock(booking).status == Booking.Status.CANCELLED:
        return booking
    if not booking.can_be_cancelled:
        raise Conflict(_("The ride has departed, so it can no longer be cancelled."))
    events.revise(
        booking,
        "booking.cancelled",
        status=Booking.Status.CANCELLED,
        cancelled_at=timezone.now(),
        needs_attention=False,
        sms_status=sms.first_status(livemode=booking.livemode, has_number=bool(booking.phone)),
    )
    CANCELLED.record(actor, booking)
    sms.queue([booking], lambda booking: messages.cancelled(booking, city))
    review.offer_freed_places(booking)
    return booking


def _places_for(passengers: int, wheelchairs: int) -> Places:
    if wheelchairs > passengers:
        raise ValidationError({"wheelchairs": _("Count the people in wheelchairs among the passengers too.")})
    return Places(passengers - wheelchairs, wheelchairs)


def _local(ride: Ride, at: datetime) -> str:
    return on_readers_clock(at, ride.timetable.zone).strftime(str(_("%Y-%m-%d at %H:%M")))


def _check_time(ride: Ride, terms: Terms) -> None:
    now, local = timezone.now(), partial(_local, ride)
    if now > terms.closes_at:
        message = _("There is too little notice: booking this ride closed on %(time)s.")
        raise ValidationError(
            {"pickup_time" if ride.boarding.call.is_window else "date": message % {"time": local(terms.closes_at)}}
        )
    if ride.earliest != ride.latest:
        message = _("This trip runs on demand. Choose a time from %(first)s to %(last)s.")
        raise ValidationError({"pickup_time": message % {"first": local(ride.earliest), "last": local(ride.latest)}})
    if terms.opens_at and now < terms.opens_at:
        raise ValidationError({"date": _("Booking this ride opens on %(time)s.") % {"time": local(terms.opens_at)}})


def _check_room_to_grow(booking: Booking, wanted: Places) -> None:
    journey = booking.trip, booking.date, booking.from_stop, booking.to_stop, booking.departure_at
    ride = find_ride(current_timetable(), *journey)
    total = places_of(ride.trip, settings_of([ride.trip.line])[ride.trip.line.code])
    free = free_places(ride, total, livemode=booking.livemode)
    _check_room(wanted, Places(*map(add, free, wanted_by(booking))), total)


def _check_room(wanted: Places, free: Places, total: Places) -> None:
    if wanted.wheelchairs and not total.wheelchairs:
        raise Conflict(_("This ride has no place for a wheelchair."))
    if not wanted.fit_into(free):
        message = _("The vehicle is too full. Free on this ride: seats %(seats)d, wheelchair places %(wheelchairs)d.")
        raise Conflict(message % free._asdict())

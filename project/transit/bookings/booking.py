"""Booking and cancelling. The admin and the API both call these."""

from datetime import date, datetime
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import events, phones, sms
from project.transit.bookings.rides import Pickup, Ride, find_ride
from project.transit.bookings.seats import free_places
from project.transit.bookings.terms import Places, Terms, terms_of
from project.transit.models import Booking
from project.transit.timetable.versions import current_timetable
from tenants import audit, changes
from tenants.audit import Action, Actor
from tenants.errors import Conflict

BOOKED = Action("booking.created", _("Ride booked"))
CANCELLED = Action("booking.cancelled", _("Booking cancelled"))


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
    livemode: bool = True,
    application_id: UUID | None = None,
    actor: Actor,
) -> Booking:
    phone = phones.normalize(phone)
    if wheelchairs > passengers:
        raise ValidationError({"wheelchairs": _("Count the people in wheelchairs among the passengers too.")})
    changes.lock_city()  # against other bookings, and against a change of the timetable
    ride = find_ride(current_timetable(), trip, date, from_stop, to_stop, pickup_time)
    terms = terms_of(ride)
    _check_time(ride, terms)
    _check_room(Places(passengers - wheelchairs, wheelchairs), free_places(ride, terms.places, livemode=livemode))
    booking = Booking.objects.create(
        **ride.facts(),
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
    # Not the stops: the audit log is kept for good, and where somebody travels says who they are.
    BOOKED.record(actor, booking, after=audit.snapshot(booking, ["trip", "date", "passengers", "livemode"]))
    sms.queue(booking)
    events.announce("booking.created", booking)
    return booking


@transaction.atomic
def cancel(booking: Booking, *, actor: Actor) -> Booking:
    """Cancelling again changes nothing."""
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
        sms_status=sms.first_status(livemode=booking.livemode),
    )
    CANCELLED.record(actor, booking)
    sms.queue(booking)
    return booking


def _check_time(ride: Ride, terms: Terms) -> None:
    def local(at: datetime) -> str:
        return at.astimezone(ride.timetable.zone).strftime(str(_("%Y-%m-%d at %H:%M")))

    now = timezone.now()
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


def _check_room(wanted: Places, free: Places) -> None:
    if not wanted.fit_into(free):
        message = _("The vehicle is too full. Free on this ride: seats %(seats)d, wheelchair places %(wheelchairs)d.")
        raise Conflict(message % free._asdict())

"""Telling passengers how their ride has changed. What they are told becomes their booking's promise."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import messages, sms, storage
from project.transit.models import Booking
from tenants import changes
from tenants.audit import Action, Actor
from tenants.errors import Conflict

HANDLED = Action("booking.handled", _("Affected booking dealt with"))
TOLD = Action("booking.told", _("Passenger sent an SMS about a change"))


class Sent(NamedTuple):
    told: int
    without_number: int


@transaction.atomic
def mark_handled(booking: Booking, *, actor: Actor) -> None:
    """Staff have told the passenger themselves, of the ride as the caller's copy of the booking has it."""
    told = booking.flag, booking.departure_at
    changes.lock_city()
    if not changes.lock(booking).needs_attention:
        return
    if told != (booking.flag, booking.departure_at):
        raise Conflict(_("The booking has changed again. Please tell the passenger what applies now."))
    storage.revise_all({booking: _new_promise(booking, timezone.now())})
    HANDLED.record(actor, booking)


@transaction.atomic
def send_news(bookings: QuerySet[Booking], *, actor: Actor) -> Sent:
    """Queue an SMS for each of them that has news and a number."""
    if not sms.has_gateway():
        raise Conflict(_("No SMS gateway is set up. Please call the passengers."))
    city, now = messages.Sender.of(changes.lock_city()), timezone.now()
    chosen = bookings.filter(needs_attention=True).defer("name")
    with_news = [booking for booking in chosen if booking.can_be_cancelled]
    texts = {booking: messages.changed(booking, city, now) for booking in with_news if booking.phone}
    storage.revise_all({booking: _new_promise(booking, now) | {"sms_status": Booking.Sms.PENDING} for booking in texts})
    TOLD.record_each(actor, ((booking, None, None) for booking in texts))
    sms.queue(texts, texts.__getitem__)
    return Sent(len(texts), len(with_news) - len(texts))


def _new_promise(booking: Booking, now: datetime) -> dict[str, Any]:
    if booking.rides_after(now):
        return {"needs_attention": False, "told_off": False, "promised_departure_at": booking.departure_at, "flag": ""}
    return {"needs_attention": False, "told_off": True}

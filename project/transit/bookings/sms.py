"""The passenger's SMS. It is queued in the booking's transaction, and sent once a gateway takes it."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from project.transit.bookings import gateway
from project.transit.bookings.gateway import Outcome
from project.transit.models import Booking, QueuedSms
from tenants import changes, jobs
from tenants.context import all_cities, city_context
from tenants.db import clock
from tenants.db.turns import next_in_turn

logger = logging.getLogger(__name__)

SHORTEST_WAIT = timedelta(seconds=30)  # also outlasts the gateway's timeouts, so two workers do not send one message
LONGEST_WAIT = timedelta(minutes=15)
PATIENCE = timedelta(hours=24)
MAX_UNANSWERED = 2
"""Each attempt that got no answer may have reached the passenger, and been paid for."""


def has_gateway() -> bool:
    return bool(settings.STADTTOR_SMS_URL)


def first_status(*, livemode: bool, has_number: bool = True) -> Booking.Sms:
    if not livemode:
        return Booking.Sms.TEST_MODE
    if not has_gateway():
        return Booking.Sms.NO_GATEWAY
    return Booking.Sms.PENDING if has_number else Booking.Sms.NO_NUMBER


def queue(bookings: Iterable[Booking], text_for: Callable[[Booking], str]) -> None:
    """Send each passenger their text, if the booking's `sms_status` says that one is to be sent."""
    pending = [booking for booking in bookings if booking.sms_status == Booking.Sms.PENDING]
    if pending:
        now = clock.now()
        QueuedSms.objects.bulk_create(
            QueuedSms(booking=booking, text=text_for(booking), created_at=now, next_attempt_at=now)
            for booking in pending
        )
        jobs.run_soon(send_queued_sms)


def unsent() -> QuerySet[QueuedSms]:
    """Each booking's first, since a cancellation must not overtake its confirmation."""
    earlier = QueuedSms.objects.filter(booking=OuterRef("booking"), pk__lt=OuterRef("pk"))
    return QueuedSms.objects.filter(~Exists(earlier)) if has_gateway() else QueuedSms.objects.none()


def send_queued_sms() -> None:
    with all_cities():
        due, message = unsent().select_related("booking"), None
        while message := next_in_turn(due.filter(next_attempt_at__lte=clock.now()), message):
            jobs.note_progress("sms")
            with city_context(message.municipality_id):
                _attempt(message)


def _attempt(message: QueuedSms) -> None:
    if not message.claim(SHORTEST_WAIT, LONGEST_WAIT):
        return
    now, booking = clock.now(), message.booking
    if not booking.phone or now > min(booking.last_departure_at + LONGEST_WAIT, message.created_at + PATIENCE):
        _finish(message, Booking.Sms.FAILED)
        return
    outcome, cause = gateway.send(booking.phone, message.text)
    if outcome == Outcome.TAKEN:
        _finish(message, Booking.Sms.SENT)
    elif outcome == Outcome.REFUSED:
        logger.warning("The gateway did not take the SMS for %s: %s", booking.public_id, cause)
    else:
        logger.warning("The gateway did not say whether it took the SMS for %s: %s", booking.public_id, cause)
        QueuedSms.objects.filter(pk=message.pk).update(unanswered=message.unanswered + 1)
        if message.unanswered + 1 >= MAX_UNANSWERED:
            _finish(message, Booking.Sms.FAILED)


@transaction.atomic
def _finish(message: QueuedSms, status: Booking.Sms) -> None:
    """Only the latest message sets the status. One that a corrected number has replaced meanwhile is gone."""
    if changes.lock(message.booking).queued_sms.order_by("pk").last() == message:
        Booking.objects.filter(pk=message.booking_id).update(sms_status=status)
    message.delete()

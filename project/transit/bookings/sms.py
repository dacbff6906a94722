"""The passenger's SMS. It is queued in the booking's transaction, and sent once a gateway takes it."""

import logging
from datetime import timedelta
from urllib.parse import quote

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from project.transit.models import Booking, QueuedSms
from tenants import changes, jobs
from tenants.context import all_cities, city_context
from tenants.models import current_city

logger = logging.getLogger(__name__)

SHORTEST_WAIT = timedelta(seconds=30)  # also outlasts Apprise's timeouts, so two workers do not send one message
LONGEST_WAIT = timedelta(minutes=15)
PATIENCE = timedelta(hours=24)


def first_status(*, livemode: bool) -> Booking.Sms:
    if not livemode:
        return Booking.Sms.TEST_MODE
    return Booking.Sms.PENDING if settings.STADTTOR_SMS_URL else Booking.Sms.NO_GATEWAY


def queue(booking: Booking) -> None:
    """Tell the passenger the booking's status, if an SMS is to be sent at all."""
    if booking.sms_status == Booking.Sms.PENDING:
        QueuedSms.objects.create(booking=booking, announces=booking.status)
        jobs.run_soon(send_queued_sms)


def send_queued_sms() -> None:
    if not settings.STADTTOR_SMS_URL:
        return
    with all_cities():
        # A cancellation must not overtake its confirmation.
        earlier = QueuedSms.objects.filter(booking=OuterRef("booking"), pk__lt=OuterRef("pk"))
        due = QueuedSms.objects.filter(~Exists(earlier), next_attempt_at__lte=timezone.now())
        for message in iter(due.select_related("booking").order_by("next_attempt_at").first, None):
            with city_context(message.municipality_id):
                _attempt(message)


def _attempt(message: QueuedSms) -> None:
    if not message.claim(SHORTEST_WAIT, LONGEST_WAIT):
        return
    now, booking = timezone.now(), message.booking
    if not booking.phone or now > min(booking.departure_at + LONGEST_WAIT, message.created_at + PATIENCE):
        _finish(message, Booking.Sms.FAILED)
    elif _send(booking.phone, text_of(message)):
        _finish(message, Booking.Sms.SENT)
    else:
        logger.warning("The gateway did not take the SMS for %s", booking.public_id)


@transaction.atomic
def _finish(message: QueuedSms, status: Booking.Sms) -> None:
    if changes.lock(message.booking).status == message.announces:
        Booking.objects.filter(pk=message.booking_id).update(sms_status=status)
    message.delete()


def _send(number: str, text: str) -> bool:
    import apprise  # takes a noticeable time, and only workers need it

    return bool(apprise.Apprise(settings.STADTTOR_SMS_URL.replace("{to}", quote(number))).notify(text))


@translation.override("de")
def text_of(message: QueuedSms) -> str:
    booking = message.booking
    departure = booking.departure_at.astimezone(booking.zone)
    if message.announces == Booking.Status.CONFIRMED:
        text = _("%(city)s: Your ride is booked. Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s.")
    else:
        text = _("%(city)s: Your ride is cancelled. Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s.")
    return text % {
        "city": current_city().name,
        "line": booking.line_name,
        "day": f"{departure:%d.%m.%Y}",
        "time": f"{departure:%H:%M}",
        "origin": booking.from_name,
        "end": booking.to_name,
    }

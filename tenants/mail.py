"""Mail goes through a table: it is queued in the transaction of its cause, and sent when a server takes it."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.mail import get_connection
from django.db.models import Max, Q, QuerySet
from django.template.loader import render_to_string
from django.utils import translation

from tenants import branding, jobs, letterhead, smtp
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.batches import delete_in_batches
from tenants.isolation import default_city
from tenants.models import Invitation, QueuedMail

logger = logging.getLogger(__name__)

SHORTEST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=1)
REFUSED_KEPT = timedelta(days=30)


def absolute_url(path: str) -> str:
    return branding.base_url() + path


def queue_mail(
    recipients: Iterable[str],
    template: str,
    context: Mapping[str, Any],
    *,
    expires_at: datetime | None = None,
    invitation: Invitation | None = None,
) -> None:
    """Queue one mail per recipient. The template's first line is the subject.

    A vendor's language is unknown, so each mail has the German text and then the English one.
    A mail that still waits is dropped at `expires_at`, and together with its `invitation`.
    """
    subjects, bodies = [], []
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            text = render_to_string(template, {"brand": settings.STADTTOR_TITLE, **context})
        subject, _newline, body = text.strip().partition("\n")
        subjects.append(" ".join(subject.split()))
        bodies.append(body.strip())
    city, now = default_city(), clock.now()
    with all_cities():
        QueuedMail.objects.bulk_create(
            QueuedMail(
                municipality_id=city,
                recipient=recipient,
                subject=" / ".join(dict.fromkeys(subjects)),
                body="\n\n----------\n\n".join(bodies) + "\n",
                created_at=now,
                next_attempt_at=now,
                expires_at=expires_at,
                invitation=invitation,
            )
            for recipient in {address.lower() for address in recipients if address}
        )
    if settings.STADTTOR_SENDS_MAIL:
        jobs.run_soon(send_queued_mail)


def try_again(mail: QueuedMail) -> None:
    """For a refused mail, once the cause is mended."""
    QueuedMail.objects.filter(pk=mail.pk).update(is_refused=False, last_error="", next_attempt_at=clock.now())
    jobs.run_soon(send_queued_mail)


def unsent() -> QuerySet[QueuedMail]:
    """Those that are sent when their time comes."""
    mails = QueuedMail.objects.filter(is_refused=False).exclude(expires_at__lte=clock.now())
    return mails if settings.STADTTOR_SENDS_MAIL else mails.none()


def send_queued_mail() -> None:
    with all_cities():
        now = clock.now()
        outdated = Q(expires_at__lte=now) | Q(is_refused=True, next_attempt_at__lt=now - REFUSED_KEPT)
        delete_in_batches(QueuedMail.objects.filter(outdated))
        due = unsent().filter(next_attempt_at__lte=now)
        try:
            while (mail := due.order_by("next_attempt_at").first()) and not _join_outage(due):
                jobs.note_progress("mail")
                _send(mail)
        except (OSError, ValueError) as error:
            _postpone_all(error)


def _join_outage(due: QuerySet[QueuedMail]) -> bool:
    """Whether the server has only just failed. New mail then shares one retry, and costs no timeout of its own."""
    failed = QueuedMail.objects.filter(server_failed_at__gt=clock.now() - SHORTEST_WAIT).defer("body").first()
    if not (failed and (failed_at := failed.server_failed_at)):
        return False
    due.update(server_failed_at=failed_at, last_error=failed.last_error, next_attempt_at=failed_at + SHORTEST_WAIT)
    return True


def _send(mail: QueuedMail) -> None:
    """Raises if the fault lies with the server and not with this mail."""
    connection = get_connection()
    try:
        connection.open()  # This can take long, and the claim must notice a mail that was withdrawn meanwhile.
        if mail.claim(SHORTEST_WAIT, LONGEST_WAIT):
            _hand_over(mail, connection)
    finally:
        with suppress(OSError):  # A failed goodbye says nothing about the mail.
            connection.close()


def _hand_over(mail: QueuedMail, connection: Any) -> None:
    row = QueuedMail.objects.filter(pk=mail.pk)
    try:
        letterhead.compose(mail.subject, mail.body, to=[mail.recipient], connection=connection).send()
    except OSError as error:
        if not (refusal := smtp.refusal_in(error)):
            raise
        code, text = refusal
        logger.warning("Mail %s was refused with %s", mail.pk, code)
        row.update(last_error=_storable(f"{code} {text}"), is_refused=code >= 500)
    except ValueError as error:
        logger.warning("Mail %s has an address that cannot be used", mail.pk)
        row.update(last_error=_storable(str(error)), is_refused=True)
    else:
        row.delete()


def _postpone_all(error: Exception) -> None:
    """All mail waits for the same moment, so that a silent server costs one timeout and not one per mail."""
    logger.warning("The mail server takes no mail: %s", type(error).__name__)
    waiting, now = QueuedMail.objects.filter(is_refused=False), clock.now()
    youngest = waiting.aggregate(at=Max("created_at"))["at"] or now
    wait = min(max(now - youngest, SHORTEST_WAIT), LONGEST_WAIT)
    text = _storable(f"{type(error).__name__}: {error}")
    waiting.update(server_failed_at=now, last_error=text, next_attempt_at=now + wait)


def _storable(text: str) -> str:
    return text.replace("\0", "")[:500]

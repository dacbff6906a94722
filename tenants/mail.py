"""Mail goes through a table: it is queued in the transaction of its cause, and sent when a server takes it."""

import logging
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.template.loader import render_to_string
from django.utils import timezone, translation

from tenants import jobs
from tenants.context import all_cities
from tenants.isolation import default_city
from tenants.models import QueuedMail

logger = logging.getLogger(__name__)

SHORTEST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=1)


def absolute_url(path: str) -> str:
    return f"{settings.STADTTOR_BASE_URL or 'http://127.0.0.1:8000'}{path}"


def queue_mail(recipients: Iterable[str], template: str, context: Mapping[str, Any]) -> None:
    """Queue one mail per recipient. The template's first line is the subject.

    A vendor's language is unknown, so each mail has the German text and then the English one.
    """
    subjects, bodies = [], []
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            text = render_to_string(template, {"brand": settings.STADTTOR_BRAND, **context})
        subject, _newline, body = text.strip().partition("\n")
        subjects.append(" ".join(subject.split()))
        bodies.append(body.strip())
    city = default_city()
    with all_cities():
        QueuedMail.objects.bulk_create(
            QueuedMail(
                municipality_id=city,
                recipient=recipient,
                subject=" / ".join(dict.fromkeys(subjects)),
                body="\n\n----------\n\n".join(bodies) + "\n",
            )
            for recipient in {address.lower() for address in recipients if address}
        )
    if settings.STADTTOR_SENDS_MAIL:
        jobs.run_soon(send_queued_mail)


def send_queued_mail() -> None:
    if not settings.STADTTOR_SENDS_MAIL:
        return
    with all_cities():
        due = QueuedMail.objects.filter(next_attempt_at__lte=timezone.now()).order_by("next_attempt_at")
        while (mail := due.first()) and _send(mail):
            pass


def _send(mail: QueuedMail) -> bool:
    """Whether it is worth going on with the next mail."""
    if not mail.claim(SHORTEST_WAIT, LONGEST_WAIT):
        return True
    row = QueuedMail.objects.filter(pk=mail.pk)
    try:
        send_mail(mail.subject, mail.body, None, [mail.recipient])
    except (OSError, ValueError) as error:
        logger.warning("Mail %s was not sent: %s", mail.pk, type(error).__name__)
        row.update(last_error=f"{type(error).__name__}: {error}"[:500])
        return not isinstance(error, TimeoutError)
    row.delete()
    return True

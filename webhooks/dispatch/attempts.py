"""One attempt: sign, send, and decide what follows. Runs on sender threads, and does no database work."""

import logging
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from tenants.times import rfc3339
from webhooks.dispatch import transport
from webhooks.dispatch.failures import Failure
from webhooks.models import Attempt, Delivery
from webhooks.profiles import Message, Profile, Secret, Signing, new_secret

logger = logging.getLogger(__name__)

EXCERPT_LENGTH = 500
LONGEST_RETRY_AFTER = timedelta(hours=1)
_STALE_BY = 3600
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Target(NamedTuple):
    """An endpoint, as far as sending needs it."""

    url: str
    profile: Profile
    secrets: Sequence[Secret]
    headers: dict[str, str]
    application_id: UUID | None


class Job(NamedTuple):
    delivery_id: UUID
    due_at: datetime
    failures: int
    attempts: str
    """The earlier ones, as JSON text."""
    probe: str
    message: Message
    subject: str
    """Whose personal fields the message carries, if any."""


class Outcome(NamedTuple):
    job: Job
    status: Delivery.Status
    next_attempt_at: datetime | None = None
    started_at: datetime | None = None
    attempt: Attempt | None = None


def attempt(target: Target, job: Job) -> Outcome:
    started_at, clock = datetime.now(UTC), time.monotonic()
    try:
        answer = _send(target, job, int(started_at.timestamp()))
    except Exception:
        logger.exception("The attempt at delivery %s broke", job.delivery_id.hex)
        answer = transport.Answer(failure=Failure.INTERNAL_ERROR)
    entry = Attempt(
        started_at=rfc3339(started_at),
        duration_ms=round((time.monotonic() - clock) * 1000),
        response_status=answer.status,
        # A receiver may echo the request, and personal fields are stored nowhere but on the event.
        response_excerpt=None if job.subject or answer.failure else _excerpt(answer.body, target),
        error=answer.failure,
    )
    if answer.status and 200 <= answer.status < 300:
        return Outcome(job, Delivery.Status.SUCCEEDED, None, started_at, entry)
    if job.probe or job.failures >= len(target.profile.waits):
        return Outcome(job, Delivery.Status.FAILED, None, started_at, entry)
    now = datetime.now(UTC)
    wait = max(target.profile.waits[job.failures], requested_wait(answer.retry_after, now))
    return Outcome(job, Delivery.Status.PENDING, now + wait, started_at, entry)


def requested_wait(retry_after: str | None, now: datetime) -> timedelta:
    """What a `Retry-After` header asks for, up to an hour. Junk asks for nothing."""
    value = (retry_after or "").strip()
    try:
        if value.isascii() and value.isdecimal():
            seconds = float(value)
        else:
            moment = parsedate_to_datetime(value)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return timedelta()
    return timedelta(seconds=min(max(seconds, 0), LONGEST_RETRY_AFTER.total_seconds()))


def _send(target: Target, job: Job, timestamp: int) -> transport.Answer:
    secrets = target.secrets
    if job.probe == Delivery.Probe.WRONG_SIGNATURE:
        secrets = [Secret(new_secret())]
    elif job.probe == Delivery.Probe.STALE:
        timestamp -= _STALE_BY
    body = target.profile.body(job.message)
    headers = target.profile.headers(job.message, body, Signing(settings.STADTTOR_BRAND, secrets, timestamp))
    return transport.post(target.url, target.headers | headers, body, target.profile.deadline)


def _excerpt(body: bytes, target: Target) -> str:
    text = body.decode(errors="replace")
    for value in target.headers.values():
        if len(value) >= 8:  # long enough to be a credential, which an echo must not reveal
            text = text.replace(value, "***")
    return _CONTROL_CHARACTERS.sub("", text[:EXCERPT_LENGTH])

"""One attempt: sign, send, and decide what follows. Runs on sender threads, and does no database work."""

import logging
import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings

from tenants.encryption import decrypt
from tenants.times import rfc3339
from webhooks.dispatch import transport
from webhooks.dispatch.failures import Failure
from webhooks.models import Attempt, Delivery, join_fields
from webhooks.profiles import PROFILES, Message, Profile, Secret, Signing, new_secret

logger = logging.getLogger(__name__)

EXCERPT_LENGTH = 500
LONGEST_RETRY_AFTER = timedelta(hours=1)
_STALE_BY = 3600
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Target(NamedTuple):
    """An endpoint, as far as sending needs it. Secrets and headers are still encrypted."""

    endpoint_id: UUID
    url: str
    profile: str
    secret: str
    previous_secret: str | None
    headers: str
    application_id: UUID | None
    revision: int


class Job(NamedTuple):
    delivery_id: UUID
    due_at: datetime
    failures: int
    attempts: str
    """The earlier ones, as JSON text."""
    probe: str
    message: Message
    personal: str
    """The personal fields that go with it, if any, still encrypted."""
    subject: str
    """Whose they are."""


class Outcome(NamedTuple):
    job: Job
    status: Delivery.Status
    next_attempt_at: datetime | None = None
    started_at: datetime | None = None
    attempt: Attempt | None = None


def make_attempt(target: Target, job: Job) -> Outcome:
    started_at, clock = datetime.now(UTC), time.monotonic()
    profile = PROFILES[target.profile]
    try:
        answer = _send(target, profile, job, int(started_at.timestamp()))
    except Exception:  # such as a value that cannot be decrypted: it costs this attempt, and no other
        logger.exception("The attempt at delivery %s broke", job.delivery_id.hex)
        answer = transport.Answer(failure=Failure.INTERNAL_ERROR)
    attempt = Attempt(
        started_at=rfc3339(started_at),
        duration_ms=round((time.monotonic() - clock) * 1000),
        response_status=answer.status,
        # A receiver may echo the request, and personal fields are stored nowhere but on the event.
        response_excerpt=None if job.personal or answer.failure else _excerpt(answer.body, target),
        error=answer.failure,
        revision=target.revision,
        with_personal=bool(job.personal),
    )
    if answer.status and 200 <= answer.status < 300:
        return Outcome(job, Delivery.Status.SUCCEEDED, None, started_at, attempt)
    if job.probe or job.failures >= len(profile.waits):
        return Outcome(job, Delivery.Status.FAILED, None, started_at, attempt)
    now = datetime.now(UTC)
    wait = max(profile.waits[job.failures], requested_wait(answer.retry_after, now))
    return Outcome(job, Delivery.Status.PENDING, now + wait, started_at, attempt)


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


@lru_cache(maxsize=4096)  # keyed by the encrypted values, so a change is seen at once
def _decrypted(target: Target) -> tuple[list[Secret], dict[str, str]]:
    secrets = [Secret(decrypt(token)) for token in (target.secret, target.previous_secret) if token]
    return secrets, msgspec.json.decode(decrypt(target.headers) or "{}")


def _send(target: Target, profile: Profile, job: Job, timestamp: int) -> transport.Answer:
    (secrets, custom_headers), message = _decrypted(target), job.message
    if job.personal:
        message = message._replace(data=join_fields(message.data, decrypt(job.personal)))
    if job.probe == Delivery.Probe.WRONG_SIGNATURE:
        secrets = [Secret(new_secret())]
    elif job.probe == Delivery.Probe.STALE:
        timestamp -= _STALE_BY
    body = profile.body(message)
    headers = profile.headers(message, body, Signing(settings.STADTTOR_BRAND, secrets, timestamp))
    return transport.post(target.url, custom_headers | headers, body, profile.deadline)


def _excerpt(body: bytes, target: Target) -> str:
    text, (_secrets, custom_headers) = body.decode(errors="replace"), _decrypted(target)
    for value in custom_headers.values():
        if len(value) >= 8:  # long enough to be a credential, which an echo must not reveal
            text = text.replace(value, "***")
    return _CONTROL_CHARACTERS.sub("", text[:EXCERPT_LENGTH])

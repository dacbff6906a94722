"""What a receiver's answer means for the messages that were posted to it."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from tenants.db import clock
from webhooks.destinations.http.connections import Answer
from webhooks.destinations.http.oauth2 import NoToken
from webhooks.destinations.interface import Failure, Result

EXCERPT_LENGTH = 500
LONGEST_RETRY_AFTER = timedelta(hours=1)
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def result_of(answer: Answer | Failure | NoToken, sent_values: Iterable[str] = ()) -> Result:
    """`sent_values` are those of the request that an echo must not bring into the log."""
    if isinstance(answer, NoToken):
        return Result(False, excerpt=excerpt_of(answer.detail), failure=answer.failure)
    if isinstance(answer, Failure):
        return Result(accepted=False, failure=answer)
    excerpt = excerpt_of(answer.text, sent_values)
    if 200 <= answer.status < 300:
        return Result(True, answer.status, excerpt)
    wait = requested_wait(answer.retry_after, clock.estimate())
    return Result(False, answer.status, excerpt, None, wait, answer.status in _OVERLOADED)


def excerpt_of(text: str, sent_values: Iterable[str] = ()) -> str:
    for value in sent_values:
        if len(value) >= 8:  # long enough to be a credential
            text = text.replace(value, "***")
    return _NOT_TEXT.sub("", text[:EXCERPT_LENGTH])


def requested_wait(retry_after: str, now: datetime) -> timedelta:
    """What a `Retry-After` header asks for, up to an hour. Junk asks for nothing."""
    value = retry_after.strip()
    try:
        if value.isascii() and value.isdecimal():
            seconds = float(value)
        else:
            moment = parsedate_to_datetime(value)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return timedelta()
    return timedelta(seconds=min(max(seconds, 0), LONGEST_RETRY_AFTER.total_seconds()))

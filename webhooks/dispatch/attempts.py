"""One attempt: hand deliveries to the destination, and note the outcome. Runs on sender threads, with no query."""

import logging
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from tenants.db import clock
from tenants.encryption import decrypt
from tenants.times import rfc3339
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.interface import Failure, Limits, Message, Result
from webhooks.destinations.kinds import destination_for
from webhooks.dispatch import scheduling
from webhooks.models import Attempt, Delivery, Endpoint, join_fields

logger = logging.getLogger(__name__)

_BROKE = Result(accepted=False, failure=Failure.INTERNAL_ERROR)


class LoadedDelivery(NamedTuple):
    id: UUID
    due_at: datetime
    failures: int
    attempts: str
    """The earlier ones, as JSON text."""
    probe: str
    out_of_turn: bool
    message: Message
    personal: str
    """The personal fields that go with it, if any, still encrypted."""
    subject: str
    """Whose they are."""
    has_personal: bool = False
    """Also true if the data itself has some, because a catalogue has made them personal since."""


class Outcome(NamedTuple):
    delivery: LoadedDelivery
    status: Delivery.Status
    next_attempt_at: datetime | None = None
    started_at: datetime | None = None
    attempt: Attempt | None = None
    """None for a delivery that was held or cancelled instead."""
    disables: str = ""
    """The `Endpoint.DisabledBy`, if this attempt ends the sending to its endpoint."""


def make_attempt(config: EndpointConfig, batch: Sequence[LoadedDelivery]) -> tuple[Result, list[Outcome]]:
    """The deliveries go in one request."""
    started_at, stopwatch = clock.estimate(), time.monotonic()
    result = _send(config, batch)
    with_personal = any(delivery.has_personal for delivery in batch)
    attempt = Attempt(
        started_at=rfc3339(started_at),
        duration_ms=round((time.monotonic() - stopwatch) * 1000),
        response_status=result.status,
        # A receiver may echo the request, and personal fields are stored nowhere but on the event.
        response_excerpt=None if with_personal else result.excerpt,
        error=result.failure,
        revision=config.revision,
        with_personal=with_personal,
    )
    limits = destination_for(config).limits
    if limits.batch_size > 1:
        attempt["batch_size"] = len(batch)
    if result.batch_id:
        attempt["batch_id"] = result.batch_id
    if config.template:
        attempt["city"] = config.city_slug
    if result.accepted:
        return result, [Outcome(one, Delivery.Status.SUCCEEDED, None, started_at, attempt) for one in batch]
    now = clock.estimate()  # one time for all, so that a batch is retried as the same batch
    failed = (_after_failure(limits, one, result, now) for one in batch)
    return result, [outcome._replace(started_at=started_at, attempt=attempt) for outcome in failed]


def _send(config: EndpointConfig, batch: Sequence[LoadedDelivery]) -> Result:
    if config.is_damaged:
        return _BROKE
    try:
        return destination_for(config).send([_whole_message(delivery) for delivery in batch], batch[0].probe)
    except Exception:  # such as personal fields that cannot be decrypted: it costs this attempt, and no other
        logger.exception("The attempt at delivery %s broke", batch[0].id.hex)
        return _BROKE


def _whole_message(delivery: LoadedDelivery) -> Message:
    message = delivery.message
    return (
        message._replace(data=join_fields(message.data, decrypt(delivery.personal))) if delivery.personal else message
    )


def _after_failure(limits: Limits, delivery: LoadedDelivery, result: Result, now: datetime) -> Outcome:
    if delivery.probe:
        return Outcome(delivery, Delivery.Status.FAILED)
    if result.gone:
        return Outcome(delivery, Delivery.Status.FAILED, disables=Endpoint.DisabledBy.GONE.value)
    if retry_at := scheduling.retry_at(limits, delivery.failures, result, now):
        return Outcome(delivery, Delivery.Status.PENDING, retry_at)
    blocks = limits.ordered and not delivery.out_of_turn
    return Outcome(delivery, Delivery.Status.FAILED, disables=Endpoint.DisabledBy.BLOCKED.value if blocks else "")

"""Recording: outcomes, the endpoints' health and the tallies are written in bulk, in one transaction."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from apikeys.disclosures import record_disclosures
from apikeys.models import Disclosure
from tenants.context import city_context
from tenants.db.sql import Statement, rows
from webhooks.dispatch.attempts import Outcome
from webhooks.dispatch.claims import LEASE
from webhooks.dispatch.lanes import OpenLane
from webhooks.models import Delivery

_MILLISECOND = timedelta(milliseconds=1)

# Matching the holder is the fence: a worker that has lost its lease overwrites nothing.
_LANES = Statement(
    """
    UPDATE webhooks_lane AS lane SET
        leased_until = new.leased_until,
        batch_size = new.batch_size,
        pace = new.pace,
        narrowed = new.narrowed,
        last_success_at = coalesce(new.success_at, last_success_at),
        last_failure_at = coalesce(new.failure_at, last_failure_at),
        failing_since = coalesce(CASE WHEN new.success_at IS NULL THEN lane.failing_since END, new.failing_since),
        gave_up = new.gave_up OR (lane.gave_up AND new.success_at IS NULL),
        warned_at = CASE WHEN new.success_at IS NULL THEN warned_at END
    FROM ROWS(lanes: id uuid, leased_until timestamptz, batch_size int, pace int, narrowed boolean,
              success_at timestamptz, failure_at timestamptz, failing_since timestamptz, gave_up boolean) new
    WHERE lane.endpoint_id = new.id AND holder = %(holder)s
    RETURNING endpoint_id
    """,
    prepared=True,
    by_index=True,
)
# A worker may lose its lease and get it back with an attempt still open, which another has made good meanwhile.
_DELIVERIES = Statement(
    """
    UPDATE webhooks_delivery AS delivery
    SET status = new.status, next_attempt_at = new.next_attempt_at, failures = new.failures, attempts = new.attempts
    FROM ROWS(outcomes: id uuid, status text, next_attempt_at timestamptz, failures int, attempts jsonb) new
    WHERE delivery.id = new.id AND delivery.status <> 'succeeded'
    """,
    prepared=True,
    by_index=True,
)
_TALLIES = Statement(
    """
    INSERT INTO webhooks_tally AS tally
        (hour, municipality_id, endpoint_id, succeeded, retried, failed, duration_ms, delay_ms)
    SELECT %(hour)s, new.* FROM ROWS(tallies: city uuid, endpoint uuid, succeeded int, retried int, failed int,
                                     duration_ms bigint, delay_ms bigint) new
    WHERE TRUE ON CONFLICT (endpoint_id, hour) DO UPDATE SET
        succeeded = tally.succeeded + excluded.succeeded,
        retried = tally.retried + excluded.retried,
        failed = tally.failed + excluded.failed,
        duration_ms = tally.duration_ms + excluded.duration_ms,
        delay_ms = tally.delay_ms + excluded.delay_ms
    """,
    prepared=True,
)


@transaction.atomic
def record(holder: str, outcomes: Mapping[OpenLane, Sequence[Outcome]]) -> set[OpenLane]:
    """Write the outcomes. A lane with more in hand has its lease renewed and is returned; the others are released."""
    now = timezone.now()
    busy = {lane for lane, done in outcomes.items() if len(lane.in_hand) > len(done)}
    counted = {lane: [o for o in done if o.attempt and not o.job.probe] for lane, done in outcomes.items()}
    states = (
        (lane.endpoint_id, now + LEASE * (lane in busy), lane.batch_size, lane.pace, lane.narrowed, *_health(done))
        for lane, done in counted.items()
    )
    held = {one for (one,) in _LANES.fetch(tuple[UUID], holder=holder, lanes=rows(states))}
    if changed := [_delivery(o) for lane, done in outcomes.items() if lane.endpoint_id in held for o in done]:
        _DELIVERIES.run(outcomes=rows(changed))
    if tallies := [_tally(lane, done) for lane, done in counted.items() if done and lane.endpoint_id in held]:
        _TALLIES.run(hour=now.replace(minute=0, second=0, microsecond=0), tallies=rows(tallies))
    for lane, done in counted.items():  # with or without the lease: the data has left
        if (subjects := [o.job.subject for o in done if o.job.subject]) and lane.target.application_id:
            with city_context(lane.city_id):
                record_disclosures(subjects, lane.target.application_id, Disclosure.Channel.WEBHOOK)
    return {lane for lane in busy if lane.endpoint_id in held}


def _health(attempted: Sequence[Outcome]) -> tuple[datetime | None, datetime | None, datetime | None, bool]:
    success_at = failure_at = failing_since = None
    gave_up = False
    for outcome in attempted:
        if outcome.status == Delivery.Status.SUCCEEDED:
            success_at, failing_since, gave_up = outcome.started_at, None, False
        else:
            failure_at, failing_since = outcome.started_at, failing_since or outcome.started_at
            gave_up = gave_up or outcome.status == Delivery.Status.FAILED
    return success_at, failure_at, failing_since, gave_up


def _delivery(outcome: Outcome) -> tuple[Any, ...]:
    job, attempts = outcome.job, msgspec.json.decode(outcome.job.attempts)
    failures = job.failures
    if outcome.attempt:
        attempts.append(outcome.attempt)
        failures += outcome.status != Delivery.Status.SUCCEEDED
    return job.delivery_id, outcome.status, outcome.next_attempt_at, failures, attempts


def _tally(lane: OpenLane, attempted: Sequence[Outcome]) -> tuple[Any, ...]:
    statuses = [outcome.status for outcome in attempted]
    return (
        lane.city_id,
        lane.endpoint_id,
        *map(statuses.count, (Delivery.Status.SUCCEEDED, Delivery.Status.PENDING, Delivery.Status.FAILED)),
        sum(o.attempt["duration_ms"] for o in attempted if o.attempt),
        sum((o.started_at - o.job.due_at) // _MILLISECOND for o in attempted if o.started_at),
    )

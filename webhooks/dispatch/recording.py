"""Recording: outcomes, the endpoints' state and the statistics are written in bulk, in one transaction."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
from cryptography.fernet import InvalidToken
from django.db import transaction

from apikeys.disclosures import record_disclosures
from apikeys.models import Disclosure
from tenants import totals
from tenants.context import city_context
from tenants.db import clock
from tenants.db.sql import Statement, rows, together
from tenants.encryption import decrypt, encrypt
from webhooks.deliveries import latencies, queue_health
from webhooks.destinations.interface import OUTAGES
from webhooks.dispatch.attempts import Outcome
from webhooks.dispatch.claiming import LEASE
from webhooks.dispatch.line import IS_IN_LINE
from webhooks.dispatch.queues import EndpointQueue, Report
from webhooks.dispatch.scheduling import Schedule
from webhooks.models import Delivery

_MILLISECOND = timedelta(milliseconds=1)
_ATTEMPTS: Any = Delivery._meta.get_field("attempts")

# Matching the holder is the fence: a worker that has lost its lease overwrites nothing.
_STATES = Statement(
    """
    UPDATE webhooks_endpointstate AS state SET
        leased_until = new.leased_until,
        prefetch = new.prefetch,
        concurrency = new.concurrency,
        one_at_a_time = new.one_at_a_time,
        not_before = coalesce(new.not_before, state.not_before),
        paced_until = coalesce(new.paced_until, state.paced_until),
        has_options = new.has_options,
        settled_through = new.settled_through,
        blocker_id = new.blocker_id,
        last_success_at = coalesce(new.success_at, last_success_at),
        last_failure_at = coalesce(new.failure_at, last_failure_at),
        failing_since = coalesce(CASE WHEN new.success_at IS NULL THEN state.failing_since END, new.failing_since),
        gave_up = new.gave_up OR (state.gave_up AND new.success_at IS NULL),
        warned_at = CASE WHEN new.success_at IS NULL THEN warned_at END
    FROM ROWS(states: id uuid, leased_until timestamptz,
              prefetch int, concurrency int, one_at_a_time boolean, not_before timestamptz,
              paced_until timestamptz, has_options boolean, settled_through bigint, blocker_id uuid,
              success_at timestamptz, failure_at timestamptz, failing_since timestamptz, gave_up boolean) new
    WHERE state.endpoint_id = new.id AND holder = %(holder)s
    RETURNING endpoint_id
    """,
    prepared=True,
    by_index=True,
)
# A worker may lose its lease and get it back with an attempt still open, which another has made good meanwhile.
# And a delivery may be skipped during its attempt. Only a success changes one that is no longer pending.
_DELIVERIES = Statement(
    """
    UPDATE webhooks_delivery AS delivery SET
        status = CASE WHEN delivery.status = 'pending' OR new.status = 'succeeded' THEN new.status
                      ELSE delivery.status END,
        next_attempt_at = CASE WHEN delivery.status = 'pending' THEN new.next_attempt_at END,
        failures = new.failures,
        attempts = new.attempts
    FROM ROWS(outcomes: id uuid, status text, next_attempt_at timestamptz, failures int, attempts jsonb) new
    WHERE delivery.id = new.id AND delivery.status <> 'succeeded'
    """,
    prepared=True,
    by_index=True,
)
_STATISTICS = Statement(
    """
    INSERT INTO webhooks_hourlystatistics AS sums
        (hour, municipality_id, endpoint_id, succeeded, retried, failed, duration_ms, delay_ms)
    SELECT %(hour)s, new.* FROM ROWS(sums: city uuid, endpoint uuid, succeeded int, retried int, failed int,
                                     duration_ms bigint, delay_ms bigint) new
    WHERE TRUE ON CONFLICT (endpoint_id, hour) DO UPDATE SET
        succeeded = sums.succeeded + excluded.succeeded,
        retried = sums.retried + excluded.retried,
        failed = sums.failed + excluded.failed,
        duration_ms = sums.duration_ms + excluded.duration_ms,
        delay_ms = sums.delay_ms + excluded.delay_ms
    """,
    prepared=True,
)
# A wake-up that names a delivery stays until that delivery has had its attempt, unless it has to wait in line.
_DELETE_WAKEUPS = Statement(
    """
    DELETE FROM webhooks_wakeup AS wakeup WHERE endpoint_id = ANY(%(ids)s) AND (delivery_id IS NULL OR NOT EXISTS (
        SELECT 1 FROM webhooks_delivery WHERE id = wakeup.delivery_id AND next_attempt_at <= wakeup.due_at
            AND (out_of_turn OR NOT (SELECT ordered FROM webhooks_endpoint WHERE id = wakeup.endpoint_id))
    ))
    """,
    prepared=True,
    by_index=True,
)
# PostgreSQL names the CASE after its ELSE, so a bare column in ORDER BY would sort the whole backlog.
_SET_NEXT_DUE = Statement(
    """
    UPDATE webhooks_endpointstate AS state SET next_due_at = (
        SELECT CASE WHEN state.not_before > next_attempt_at THEN state.not_before ELSE next_attempt_at END
        FROM webhooks_delivery WHERE endpoint_id = state.endpoint_id AND next_attempt_at IS NOT NULL
        ORDER BY webhooks_delivery.next_attempt_at LIMIT 1
    )
    WHERE endpoint_id = ANY(%(ids)s)
    """,
    prepared=True,
    by_index=True,
)
# Behind a delivery that blocks, the others are due but cannot go.
_SET_NEXT_DUE_IF_BLOCKED = Statement(
    f"""
    UPDATE webhooks_endpointstate AS state SET next_due_at = (
        SELECT min(due_at) FROM (
            SELECT next_attempt_at AS due_at FROM webhooks_delivery WHERE id = state.blocker_id
            UNION ALL
            SELECT (SELECT next_attempt_at FROM webhooks_delivery
                    WHERE endpoint_id = state.endpoint_id AND out_of_turn AND next_attempt_at IS NOT NULL
                    ORDER BY next_attempt_at LIMIT 1)
        ) may_go
    )
    WHERE endpoint_id = ANY(%(ids)s)
        AND (SELECT {IS_IN_LINE} FROM webhooks_delivery WHERE id = state.blocker_id)
        AND (SELECT ordered FROM webhooks_endpoint WHERE id = state.endpoint_id)
    """,
    prepared=True,
    by_index=True,
)
_POSTPONE = Statement(
    """
    UPDATE webhooks_endpointstate
    SET next_due_at = CASE WHEN paced_until IS NULL OR not_before > paced_until THEN not_before ELSE paced_until END
    WHERE endpoint_id = ANY(%(ids)s) AND (next_due_at < paced_until OR next_due_at < not_before)
    """,
    prepared=True,
    by_index=True,
)


@transaction.atomic
def record(
    holder: str, reports: Mapping[EndpointQueue, Report], *, tidy: Collection[EndpointQueue] = (), failing: bool = False
) -> set[EndpointQueue]:
    """Returns the queues whose leases were renewed. The others' leases end.

    An endpoint's wake-ups are traded for its next due time when its lease ends, and for those in `tidy` in any case.
    With `failing`, the holder is a loop for failing endpoints.
    """
    now = clock.now()
    states = rows(_state(queue, one, now + LEASE if one.keeps_lease else now) for queue, one in reports.items())
    still_leased = {one for (one,) in _STATES.fetch(tuple[UUID], holder=holder, states=states)}
    held = {queue: report for queue, report in reports.items() if queue.endpoint_id in still_leased}
    counted = {queue: _counted(report) for queue, report in reports.items()}
    renewed = {queue for queue, report in held.items() if report.keeps_lease}
    with together():
        if changed := [row for report in held.values() for row in _deliveries(report)]:
            _DELIVERIES.run(outcomes=rows(changed))
        if sums := [_sums(queue, counted[queue]) for queue in held if counted[queue]]:
            _STATISTICS.run(hour=now.replace(minute=0, second=0, microsecond=0), sums=rows(sums))
        if changed or renewed:
            totals.add(_amounts([outcome for queue in held for outcome in counted[queue]], failing=failing))
        if done := [queue for queue in held if queue in tidy or queue not in renewed]:
            _set_next_due({queue.endpoint_id: held[queue].schedule for queue in done})
    for queue, attempted in counted.items():  # with or without the lease: the data has left
        _record_disclosures(queue, attempted)
    return renewed


def _set_next_due(schedules: Mapping[UUID, Schedule]) -> None:
    # In this order, a delivery that the later statements cannot see yet still has its wake-up.
    _DELETE_WAKEUPS.run(ids=list(schedules))
    _SET_NEXT_DUE.run(ids=list(schedules))
    if blocked := [one for one, schedule in schedules.items() if schedule.blocker_id]:
        _SET_NEXT_DUE_IF_BLOCKED.run(ids=blocked)
    if waiting := [one for one, schedule in schedules.items() if schedule.blocker_id or schedule.paced_until]:
        _POSTPONE.run(ids=waiting)


def _counted(report: Report) -> list[Outcome]:
    """The attempts that say something about the endpoint's health."""
    return [outcome for outcome in report.outcomes if outcome.attempt and not outcome.delivery.probe]


def _state(queue: EndpointQueue, report: Report, leased_until: datetime) -> tuple[Any, ...]:
    schedule = report.schedule
    if schedule.not_before == queue.recorded_schedule.not_before:
        schedule = schedule._replace(not_before=None)  # only a new rest is written, as someone may have ended the old
    if schedule.paced_until == queue.recorded_schedule.paced_until:
        schedule = schedule._replace(paced_until=None)  # likewise
    success_at = failure_at = failing_since = None
    gave_up = False
    for outcome in _counted(report):
        if outcome.status == Delivery.Status.SUCCEEDED:
            success_at, failing_since, gave_up = outcome.started_at, None, False
        elif outcome.attempt and outcome.attempt["error"] not in OUTAGES:
            failure_at, failing_since = outcome.started_at, failing_since or outcome.started_at
            gave_up = gave_up or outcome.status == Delivery.Status.FAILED
    return queue.endpoint_id, leased_until, *schedule, success_at, failure_at, failing_since, gave_up


def _deliveries(report: Report) -> Iterator[tuple[Any, ...]]:
    tokens: dict[str, str] = {}  # most receivers always answer the same, which is then encrypted once
    for outcome in report.outcomes:
        delivery, attempt = outcome.delivery, outcome.attempt
        attempts, failures = _ATTEMPTS.with_texts(msgspec.json.decode(delivery.attempts), _renewed), delivery.failures
        if attempt:
            if text := attempt["response_excerpt"]:
                if text not in tokens:
                    tokens[text] = encrypt(text)
                attempt = {**attempt, "response_excerpt": tokens[text]}
            if attempt["error"] not in OUTAGES:
                failures += outcome.status != Delivery.Status.SUCCEEDED
            elif attempts and attempts[-1]["error"] in OUTAGES:
                attempts.pop()  # however long an outage lasts, the log keeps only its latest attempt
            attempts.append(attempt)
        yield delivery.id, outcome.status, outcome.next_attempt_at, failures, attempts


def _renewed(token: str) -> str:
    """The encryption key may have been rotated since the delivery was loaded, and the old one must not come back."""
    with suppress(InvalidToken):  # a damaged answer must not keep the round from being recorded
        return encrypt(decrypt(token))
    return token


def _sums(queue: EndpointQueue, attempted: Sequence[Outcome]) -> tuple[Any, ...]:
    statuses = [outcome.status for outcome in attempted]
    return (
        queue.city_id,
        queue.endpoint_id,
        *map(statuses.count, (Delivery.Status.SUCCEEDED, Delivery.Status.PENDING, Delivery.Status.FAILED)),
        sum(_durations_ms(attempted)),
        sum(_delays_ms(attempted)),
    )


def _amounts(attempted: Sequence[Outcome], *, failing: bool) -> Counter[str]:
    amounts = Counter({queue_health.FAILING_MOVED if failing else queue_health.MOVED: 1})
    for status, count in Counter(outcome.status for outcome in attempted).items():
        amounts[latencies.total_of(latencies.OUTCOMES[status])] = count
    return (
        amounts + latencies.DURATION.amounts(_durations_ms(attempted)) + latencies.DELAY.amounts(_delays_ms(attempted))
    )


def _durations_ms(attempted: Sequence[Outcome]) -> list[int]:
    return [outcome.attempt["duration_ms"] for outcome in attempted if outcome.attempt]


def _delays_ms(attempted: Sequence[Outcome]) -> list[int]:
    return [(one.started_at - one.delivery.due_at) // _MILLISECOND for one in attempted if one.started_at]


def _record_disclosures(queue: EndpointQueue, attempted: Sequence[Outcome]) -> None:
    subjects = [outcome.delivery.subject for outcome in attempted if outcome.delivery.subject]
    if subjects and queue.config.application_id:
        with city_context(queue.city_id):
            record_disclosures(subjects, queue.config.application_id, Disclosure.Channel.WEBHOOK)

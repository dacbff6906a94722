"""The scheduling policy: how many requests an endpoint gets, how much is loaded for it, and not before when.

Every function is pure. It takes the endpoint's `Limits`, its `Schedule` and what has just happened.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from webhooks.destinations.interface import OUTAGES, Limits, Result

MAX_PREFETCH = 128
MAX_PREFETCH_BYTES = 1_000_000
MAX_LOAD = 2000
"""Deliveries, however large the batches are."""
LEAD = timedelta(seconds=0.15)
"""An endpoint with a rate is loaded this long before its next request may start, so that the request is on time."""
HORIZON = timedelta(seconds=0.2)
"""Its load holds the requests whose turn comes within this time. Later ones would find the check of access too old."""
OUTAGE_WAIT = timedelta(seconds=30)
_ATTEMPTS_PER_MS = 2
"""About what one process manages."""


class Schedule(NamedTuple):
    """What has been learnt about an endpoint. `EndpointState` stores it, so that the next worker goes on from there."""

    prefetch: int
    """Requests to load at once."""
    concurrency: int
    """Requests that are worth having open, given how long the receiver takes."""
    one_at_a_time: bool
    """The latest attempt failed."""
    not_before: datetime | None
    """Until then the endpoint rests."""
    paced_until: datetime | None = None
    """`LEAD` before its rate allows the next request. Unlike a rest, this also holds for what someone asks for."""
    has_options: bool = False
    """It had an order, a rate or batches when it was last loaded."""
    settled_through: int = 0
    """The feed position up to which nothing is left in its line."""
    blocker_id: UUID | None = None
    """The first in its line, if that could not be sent when it was last loaded."""


def has_options(limits: Limits) -> bool:
    """Whether it matters which deliveries are loaded, and how many."""
    return bool(limits.ordered or limits.max_per_minute or limits.batch_size > 1 or limits.gather)


def load_size(limits: Limits, schedule: Schedule, now: datetime) -> int:
    """How many deliveries to load: whole batches, and no more than the rate lets start soon."""
    requests = min(schedule.prefetch, max(MAX_LOAD // limits.batch_size, 1))
    if limits.max_per_minute:
        after_first = max(HORIZON - wait_for_rate(schedule, now), timedelta())
        requests = min(requests, 1 + after_first // _interval(limits.max_per_minute))
    return requests * limits.batch_size


def wait_for_rate(schedule: Schedule, now: datetime) -> timedelta:
    """How long the next request has to wait."""
    return max(schedule.paced_until + LEAD - now, timedelta()) if schedule.paced_until else timedelta()


def after_start(limits: Limits, schedule: Schedule, now: datetime) -> Schedule:
    """Counted from the real start, so that a pause is never made up for with a burst."""
    if limits.max_per_minute:
        return schedule._replace(paced_until=now + _interval(limits.max_per_minute) - LEAD)
    return schedule


def after_repeat(limits: Limits, schedule: Schedule, now: datetime) -> Schedule:
    """A request that was repeated within its attempt has used up the next turn."""
    return after_start(limits, schedule, now + wait_for_rate(schedule, now))


def _interval(per_minute: int) -> timedelta:
    return timedelta(minutes=1) / per_minute


def max_requests(limits: Limits, schedule: Schedule) -> int:
    """How many may be open."""
    return 1 if schedule.one_at_a_time or limits.ordered else limits.max_requests


def is_resting(schedule: Schedule, now: datetime) -> bool:
    """A resting endpoint gets only what someone has asked for by hand. The rest waits, and uses up no attempt."""
    return schedule.not_before is not None and now < schedule.not_before


def retry_at(limits: Limits, earlier_failures: int, result: Result, now: datetime) -> datetime | None:
    """When a delivery that has just failed is tried again. None once its schedule is used up."""
    if result.failure in OUTAGES:
        return now + OUTAGE_WAIT
    if earlier_failures >= len(limits.retry_waits):
        return None
    return now + max(limits.retry_waits[earlier_failures], result.retry_after)


def after_result(schedule: Schedule, result: Result, now: datetime) -> Schedule:
    """A failing receiver gets one request at a time, and an overloaded one gets the rest that it asks for."""
    if result.accepted and not schedule.one_at_a_time:
        return schedule
    not_before = schedule.not_before
    if result.overloaded and result.retry_after:
        not_before = max(now + result.retry_after, not_before or now)
    elif result.failure in OUTAGES:
        not_before = max(now + OUTAGE_WAIT, not_before or now)
    return schedule._replace(one_at_a_time=not result.accepted, not_before=not_before)


def shows_pace(duration_ms: int, *, accepted: bool) -> bool:
    """Whether an attempt counts in `after_round`. A slow receiver may well refuse at once."""
    return accepted or timedelta(milliseconds=duration_ms) > HORIZON


def after_round(limits: Limits, schedule: Schedule, durations_ms: Sequence[int], busy_endpoints: int) -> Schedule:
    """Concurrency rises eightfold a round while the receiver is slow, and falls at once when it is quick.

    Further requests help only with the time that the receiver takes. That is judged by the round's quickest attempt,
    less the time that it waited for the processor while the other busy endpoints had their turns. For a slow receiver,
    no more is loaded than can start within `HORIZON`.
    """
    if not durations_ms:
        return schedule
    receivers_ms = max(0, min(durations_ms) - busy_endpoints // _ATTEMPTS_PER_MS)
    concurrency = min(1 + 2 * receivers_ms, 8 * schedule.concurrency, limits.max_requests)
    can_start = concurrency * (1 + HORIZON // timedelta(milliseconds=receivers_ms or 1))
    return schedule._replace(concurrency=concurrency, prefetch=min(schedule.prefetch, can_start))


def after_load(schedule: Schedule, count: int, size_in_bytes: int) -> Schedule:
    """The prefetch doubles while there is a backlog, and halves when there is none or the events are large.

    It has to fall too, because the whole prefetch counts against the loop's capacity when the endpoint is chosen.
    """
    prefetch = schedule.prefetch
    is_mostly_unused = count * 4 <= prefetch and prefetch > 2 * schedule.concurrency
    if size_in_bytes > MAX_PREFETCH_BYTES or is_mostly_unused:
        prefetch = max(prefetch // 2, 1)
    elif count >= prefetch and size_in_bytes * 2 <= MAX_PREFETCH_BYTES:
        prefetch = min(prefetch * 2, MAX_PREFETCH)
    return schedule._replace(prefetch=prefetch)


def after_leftovers(schedule: Schedule) -> Schedule:
    """More was loaded than could be started in time. This undoes the doubling of `after_load`, and then halves.

    One request for each sender can always be started.
    """
    return schedule._replace(prefetch=max(schedule.prefetch // 4, min(schedule.prefetch, schedule.concurrency), 2))

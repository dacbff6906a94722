"""The scheduling policy: how many requests an endpoint gets, how much is loaded for it, and not before when.

Every function is pure. It takes the endpoint's `Limits`, its `Schedule` and what has just happened.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from webhooks.destinations.interface import Limits, Result

MAX_PREFETCH = 128
MAX_PREFETCH_BYTES = 1_000_000
_ATTEMPTS_PER_MS = 2
"""About what one process manages."""


class Schedule(NamedTuple):
    """What has been learnt about an endpoint. `EndpointState` stores it, so that the next worker goes on from there."""

    prefetch: int
    """Deliveries to load at once."""
    concurrency: int
    """Requests that are worth having open, given how long the receiver takes."""
    one_at_a_time: bool
    """The latest attempt failed."""
    not_before: datetime | None
    """Until then the endpoint rests."""


def max_requests(limits: Limits, schedule: Schedule) -> int:
    """How many may be open."""
    return 1 if schedule.one_at_a_time else limits.max_requests


def is_resting(schedule: Schedule, now: datetime) -> bool:
    """A resting endpoint gets only what someone has asked for by hand. The rest waits, and uses up no attempt."""
    return schedule.not_before is not None and now < schedule.not_before


def retry_at(limits: Limits, earlier_failures: int, result: Result, now: datetime) -> datetime | None:
    """When a delivery that has just failed is tried again. None once its schedule is used up."""
    if earlier_failures >= len(limits.retry_waits):
        return None
    return now + max(limits.retry_waits[earlier_failures], result.retry_after)


def after_result(schedule: Schedule, result: Result, now: datetime) -> Schedule:
    """A failing receiver gets one request at a time, and an overloaded one gets the rest that it asks for."""
    not_before = schedule.not_before
    if result.overloaded and result.retry_after:
        not_before = max(now + result.retry_after, not_before or now)
    return Schedule(schedule.prefetch, schedule.concurrency, not result.accepted, not_before)


def after_round(limits: Limits, schedule: Schedule, durations_ms: Sequence[int], busy_endpoints: int) -> Schedule:
    """Concurrency rises by one a round while the receiver is slow, and falls at once when it is quick.

    Further requests help only with the time that the receiver takes. That is judged by the round's quickest attempt,
    less the time that it waited for the processor while the other busy endpoints had their turns.
    """
    if not durations_ms:
        return schedule
    receivers_ms = max(0, min(durations_ms) - busy_endpoints // _ATTEMPTS_PER_MS)
    return schedule._replace(concurrency=min(1 + 2 * receivers_ms, schedule.concurrency + 1, limits.max_requests))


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
    """More was loaded than could be started in time. This undoes the doubling of `after_load`, and then halves."""
    return schedule._replace(prefetch=max(schedule.prefetch // 4, 2))

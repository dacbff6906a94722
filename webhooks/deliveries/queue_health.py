"""How sending is doing across all cities, for the operator's panel, the readiness check and the metrics."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import Case, Exists, Func, Min, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Greatest

from tenants import stalls, totals
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.sql import Statement
from webhooks.deliveries import latencies
from webhooks.models import Delivery, EndpointState, Heartbeat, Wakeup

COUNT_LIMIT = 100_000
"""Counting stops here, so that looking at a huge backlog does not slow down the work on it."""
PANEL_COUNT_LIMIT = 10_000
"""The operator's overview says "more than" beyond this. Each pending delivery has to be visited to count it."""
SILENCE_LIMIT = timedelta(seconds=30)
"""Six missed heartbeats."""
MOVED = "deliveries.rounds"
"""The counter of the rounds in which a usual send loop recorded an outcome, or had a request open."""
FAILING_MOVED = "deliveries.failing_rounds"
"""The same for the loops that serve only failing endpoints. That they move says nothing about the others."""

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
# By index, since statistics from the time of a large backlog would have PostgreSQL read the whole log to find none.
_BACKLOG = Statement(
    "SELECT count(*) FROM (SELECT 1 FROM webhooks_delivery WHERE next_attempt_at IS NOT NULL LIMIT %(limit)s) pending",
    by_index=True,
)


@dataclass(frozen=True)
class Attempts:
    succeeded: int
    retried: int
    failed: int
    duration_ms: int
    delay_ms: int

    @property
    def count(self) -> int:
        return self.succeeded + self.retried + self.failed


@dataclass(frozen=True)
class QueueHealth:
    workers: int
    backlog: int
    """Pending deliveries, those that wait for a retry included. Counting stops at one more than `PANEL_COUNT_LIMIT`."""
    oldest_due: timedelta
    """How long the longest-waiting delivery has been due. Zero if none is. `Waits` says what does not count."""
    attempts: Attempts
    since: datetime
    """From when `attempts` counts."""


@dataclass(frozen=True)
class Waits:
    """Each is zero if nothing is due. Waiting for an endpoint's rest, rate or blocked line does not count."""

    oldest_due: timedelta
    """How long the longest-waiting delivery has been due."""
    unserved: timedelta
    """The longest that an endpoint with a due delivery has gone without a send loop."""


def queue_health() -> QueueHealth:
    """Attempts count over about the last 24 hours."""
    since, sums = totals.read_since(clock.now() - timedelta(hours=23))
    attempts = Attempts(
        **{outcome: sums[latencies.total_of(outcome)] for outcome in latencies.OUTCOMES.values()},
        duration_ms=latencies.DURATION.sum_ms(sums),
        delay_ms=latencies.DELAY.sum_ms(sums),
    )
    return QueueHealth(live_workers(), backlog(PANEL_COUNT_LIMIT + 1), waits().oldest_due, attempts, since)


def live_workers() -> int:
    return Heartbeat.objects.filter(seen_at__gt=clock.now() - SILENCE_LIMIT).count()


def backlog(limit: int = COUNT_LIMIT) -> int:
    with all_cities():
        [(count,)] = _BACKLOG.fetch(tuple[int], limit=limit)
    return count


def waits() -> Waits:
    now = clock.now()
    pending = Delivery.objects.filter(endpoint=OuterRef("pk"), next_attempt_at__isnull=False)
    first: Func | Case = Coalesce(Subquery(pending.order_by("next_attempt_at").values("next_attempt_at")[:1]), now)
    first = Case(When(blocker_id=None, then=first), default=Coalesce("next_due_at", now))
    due_since = Greatest(first, Coalesce("not_before", _LONG_AGO), Coalesce("paced_until", _LONG_AGO))
    earliest = {
        "oldest_due": Min(due_since, default=now),
        "unserved": Min(Greatest(due_since, "leased_until"), filter=Q(leased_until__lt=now), default=now),
    }
    with all_cities():
        # Asked apart, because for both at once the database would read the state of every endpoint.
        due = Q(next_due_at__lte=now), Q(pk__in=Wakeup.objects.values("endpoint"))
        found = [EndpointState.objects.filter(condition).aggregate(**earliest) for condition in due]
    return Waits(**{name: now - min(now, *(moments[name] for moments in found)) for name in earliest})


def _was_due_at(moment: datetime) -> bool:
    """Stops at the first such endpoint, and visits none that waits. Asked only while no usual send loop moves."""
    awake = EndpointState.objects.filter(
        Q(not_before=None) | Q(not_before__lte=moment), Q(paced_until=None) | Q(paced_until__lte=moment)
    )
    if totals.changed_since([FAILING_MOVED], moment):
        # One that has just recovered brings its old backlog along.
        healthy = awake.filter(failing_since=None).exclude(last_success_at__gt=moment)
        return healthy.filter(next_due_at__lte=moment).exists() or _any_woken(healthy, moment)
    first_due = EndpointState.objects.filter(next_due_at__isnull=False).aggregate(at=Min("next_due_at"))["at"]
    return bool(first_due and first_due <= moment) or _any_woken(awake, moment)


def _any_woken(states: QuerySet[EndpointState], moment: datetime) -> bool:
    return Wakeup.objects.filter(Exists(states.filter(pk=OuterRef("endpoint"))), due_at__lte=moment).exists()


def _likely_cause() -> str:
    with all_cities():
        leased = EndpointState.objects.filter(leased_until__gt=clock.now())
        if totals.changed_since([FAILING_MOVED], clock.now() - DELIVERIES.patience):
            leased = leased.filter(failing_since=None)
        if leased.exists():
            return "A send loop takes endpoints but records nothing: it may fail, or be unable to write deliveries."
    if live_workers():
        return "A worker runs, but no send loop takes the endpoints: its processes may be frozen, or wait for a lock."
    return "No worker is running."


# A crashed or frozen send loop is replaced well within this time.
DELIVERIES = stalls.Work("deliveries", timedelta(seconds=60), _was_due_at, (MOVED,), _likely_cause)

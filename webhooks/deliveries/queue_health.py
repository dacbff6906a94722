"""How sending is doing across all cities, for the operator's panel, the readiness check and the metrics."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Case, Exists, Func, Min, OuterRef, Q, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest

from tenants import stalls
from tenants.context import all_cities
from tenants.db import clock
from tenants.models import Municipality
from webhooks.models import Delivery, EndpointState, Heartbeat, HourlyStatistics, Wakeup

COUNT_LIMIT = 100_000
"""Counting stops here, so that looking at a huge backlog does not slow down the work on it."""
SILENCE_LIMIT = timedelta(seconds=30)
"""Six missed heartbeats."""
MOVED = "deliveries.rounds"
"""The counter of the rounds in which a send loop recorded an outcome, or had a request open."""


@dataclass(frozen=True)
class Attempts:
    """The sums of `HourlyStatistics`."""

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
    """Pending deliveries, those that wait for a retry included, up to `COUNT_LIMIT`."""
    oldest_due: timedelta
    """How long the longest-waiting delivery has been due. Zero if none is. `Waits` says what does not count."""
    attempts: Attempts
    since: datetime
    """The full hour from which `attempts` counts."""


@dataclass(frozen=True)
class Waits:
    """Each is zero if nothing is due. Waiting for an endpoint's rest, rate or blocked line does not count."""

    oldest_due: timedelta
    """How long the longest-waiting delivery has been due."""
    unserved: timedelta
    """The longest that an endpoint with a due delivery has gone without a send loop."""


def queue_health(since: datetime | None = None) -> QueueHealth:
    """Attempts count from the start of the hour of `since`; by default, over the last 24 hours."""
    since = (since or clock.now() - timedelta(hours=23)).replace(minute=0, second=0, microsecond=0)
    with all_cities():
        statistics = HourlyStatistics.objects.filter(municipality__in=_cities(), hour__gte=since)
        sums = statistics.aggregate(**{field.name: Sum(field.name, default=0) for field in fields(Attempts)})
    return QueueHealth(live_workers(), backlog(), waits().oldest_due, Attempts(**sums), since)


def live_workers() -> int:
    return Heartbeat.objects.filter(seen_at__gt=clock.now() - SILENCE_LIMIT).count()


def backlog() -> int:
    with all_cities():
        return Delivery.objects.filter(municipality__in=_cities(), status=Delivery.Status.PENDING)[:COUNT_LIMIT].count()


def waits() -> Waits:
    now = clock.now()
    pending = Delivery.objects.filter(endpoint=OuterRef("pk"), next_attempt_at__isnull=False)
    first: Func | Case = Coalesce(Subquery(pending.order_by("next_attempt_at").values("next_attempt_at")[:1]), now)
    first = Case(When(blocker_id=None, then=first), default=Coalesce("next_due_at", now))
    due_since = Greatest(first, Coalesce("not_before", first), Coalesce("paced_until", first))
    with all_cities():
        due = EndpointState.objects.filter(Q(next_due_at__lte=now) | Q(pk__in=Wakeup.objects.values("endpoint")))
        earliest = due.aggregate(
            oldest_due=Min(due_since, default=now), unserved=Min(Greatest(due_since, "leased_until"), default=now)
        )
    return Waits(**{name: now - min(moment, now) for name, moment in earliest.items()})


def _cities() -> list[UUID]:
    """For a query to name, because the indexes start with the city."""
    return list(Municipality.objects.values_list("id", flat=True))


def _was_due_at(moment: datetime) -> bool:
    """Stops at the first such endpoint, and visits none that waits."""
    awake = EndpointState.objects.filter(
        Q(not_before=None) | Q(not_before__lte=moment), Q(paced_until=None) | Q(paced_until__lte=moment)
    )
    woken = Wakeup.objects.filter(Exists(awake.filter(pk=OuterRef("endpoint"))), due_at__lte=moment)
    first_due = EndpointState.objects.filter(next_due_at__isnull=False).aggregate(at=Min("next_due_at"))["at"]
    return bool(first_due and first_due <= moment) or woken.exists()


def _likely_cause() -> str:
    with all_cities():
        if EndpointState.objects.filter(leased_until__gt=clock.now()).exists():
            return "A send loop takes endpoints but records nothing: it may fail, or be unable to write deliveries."
    if live_workers():
        return "A worker runs, but no send loop takes the endpoints: its processes may be frozen, or wait for a lock."
    return "No worker is running."


# A crashed or frozen send loop is replaced well within this time.
DELIVERIES = stalls.Work("deliveries", timedelta(seconds=60), _was_due_at, (MOVED,), _likely_cause)

"""How sending is doing across all cities, for the operator's panel, the readiness check and the metrics."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from django.db.models import Min, OuterRef, Q, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest

from tenants.context import all_cities
from tenants.db import clock
from tenants.models import Municipality
from webhooks.models import Delivery, EndpointState, Heartbeat, HourlyStatistics, Wakeup

COUNT_LIMIT = 100_000
"""Counting stops here, so that looking at a huge backlog does not slow down the work on it."""
SILENCE_LIMIT = timedelta(seconds=30)
"""Six missed heartbeats."""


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
    """How long the longest-waiting delivery has been due. Zero if none is. An endpoint's rest does not count."""
    attempts: Attempts
    since: datetime
    """The full hour from which `attempts` counts."""


def queue_health(since: datetime | None = None) -> QueueHealth:
    """Attempts count from the start of the hour of `since`; by default, over the last 24 hours."""
    now = clock.now()
    since = (since or now - timedelta(hours=23)).replace(minute=0, second=0, microsecond=0)
    with all_cities():
        # Each query names the cities or the endpoints, because the indexes start with them.
        cities = list(Municipality.objects.values_list("id", flat=True))
        backlog = Delivery.objects.filter(municipality__in=cities, status=Delivery.Status.PENDING)[:COUNT_LIMIT].count()
        earliest = _due_since(now)
        statistics = HourlyStatistics.objects.filter(municipality__in=cities, hour__gte=since)
        sums = statistics.aggregate(**{field.name: Sum(field.name, default=0) for field in fields(Attempts)})
    return QueueHealth(live_workers(), backlog, now - earliest, Attempts(**sums), since)


def _due_since(now: datetime) -> datetime:
    pending = Delivery.objects.filter(endpoint=OuterRef("pk"), next_attempt_at__isnull=False)
    first = Coalesce(Subquery(pending.order_by("next_attempt_at").values("next_attempt_at")[:1]), now)
    due = EndpointState.objects.filter(Q(next_due_at__lte=now) | Q(pk__in=Wakeup.objects.values("endpoint")))
    since: datetime = due.aggregate(at=Min(Greatest(first, Coalesce("not_before", first)), default=now))["at"]
    return min(since, now)


def live_workers() -> int:
    return Heartbeat.objects.filter(seen_at__gt=clock.now() - SILENCE_LIMIT).count()

"""The queue's health, on the operator's dashboard."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from tenants.admin.dashboard import Attention, Panel
from tenants.admin.sites import operator_site
from webhooks.deliveries.queue_health import PANEL_COUNT_LIMIT, live_workers, queue_health

_LATE = timedelta(minutes=1)


def _health(request: HttpRequest) -> dict[str, Any]:
    health = queue_health()
    attempts, count = health.attempts, health.attempts.count or 1
    return {
        "health": health,
        "backlog_exceeds": health.backlog > PANEL_COUNT_LIMIT and PANEL_COUNT_LIMIT,
        "oldest_seconds": round(health.oldest_due.total_seconds()),
        "is_late": health.oldest_due > _LATE,
        "mean_delay_ms": attempts.delay_ms // count,
        "mean_duration_ms": attempts.duration_ms // count,
    }


def _no_worker(request: HttpRequest) -> Iterator[Attention]:
    if not live_workers():
        text = _("No worker is running, so no webhook and no mail goes out. Start “stadttor worker”.")
        yield Attention(text, "#queue", _("See the queue"), urgent=True)


operator_site.dashboard.attention.append(_no_worker)
operator_site.dashboard.panels.append(Panel("webhooks/queue_health.html", _health, 0))

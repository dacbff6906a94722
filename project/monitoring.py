"""`/healthz`, `/readyz` and `/metrics`."""

import logging
from collections.abc import Iterator

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from tenants.db.limits import cause_of
from tenants.types import Handler
from webhooks.deliveries.queue_health import COUNT_LIMIT, live_workers, queue_health

logger = logging.getLogger(__name__)


def answer_probes(get_response: Handler) -> Handler:
    """Answers before the host name is checked, because load balancers and scrapers ask by address."""
    views = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}
    probes: dict[str, Handler] = {path: never_cache(require_safe(view)) for path, view in views.items()}

    def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            return probes.get(request.path_info, get_response)(request)
        except Error as error:  # only from a probe: Django has turned any other view's error into a response
            logger.error("The database is unavailable: %s", cause_of(error))
            return JsonResponse({"status": "no_database"}, status=503)

    return middleware


def health(request: HttpRequest) -> HttpResponse:
    """Asks nothing of the database: restarting this process would not bring that back."""
    return JsonResponse({"status": "ok"})


def readiness(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"}) if live_workers() else JsonResponse({"status": "no_worker"}, status=503)


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.STADTTOR_METRICS_TOKEN:
        return HttpResponse("Metrics are off. Set STADTTOR_METRICS_TOKEN.\n", "text/plain", 404)
    scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.STADTTOR_METRICS_TOKEN):
        return HttpResponse("Send the metrics token.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(_Queue()), CONTENT_TYPE_PLAIN_0_0_4)


class _Queue(Collector):
    """The whole installation's figures, from the database, so that every web process gives the same."""

    def collect(self) -> Iterator[Metric]:
        # Older statistics get deleted, and a total over them would shrink by a little, which Prometheus would misread.
        # The day's are never deleted, so the counters only rise, and then start from zero, which it understands.
        queue = queue_health(since=timezone.now().replace(hour=0))
        attempts = queue.attempts
        yield GaugeMetricFamily("stadttor_workers", "Workers with a recent heartbeat.", queue.workers)
        yield GaugeMetricFamily("stadttor_backlog", f"Pending deliveries, counted up to {COUNT_LIMIT}.", queue.backlog)
        yield GaugeMetricFamily(
            "stadttor_oldest_due_seconds",
            "Age of the oldest due delivery.",
            queue.oldest_due.total_seconds(),
        )
        outcomes = CounterMetricFamily("stadttor_attempts", "Attempts since midnight UTC.", labels=["outcome"])
        for outcome in ("succeeded", "retried", "failed"):
            outcomes.add_metric([outcome], getattr(attempts, outcome), created=queue.since.timestamp())
        yield outcomes
        for name, text, milliseconds in [
            ("stadttor_attempt_delay_seconds", "From being due to being started.", attempts.delay_ms),
            ("stadttor_attempt_duration_seconds", "From being started to the receiver's answer.", attempts.duration_ms),
        ]:
            yield SummaryMetricFamily(name, text, attempts.count, milliseconds / 1000)

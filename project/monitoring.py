"""`/healthz`, `/readyz` and `/metrics`."""

import logging
import time
from collections.abc import Iterator

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from tenants import stalls, totals
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.limits import cause_of
from tenants.types import Handler
from webhooks.deliveries import latencies, queue_health

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_EXPLANATIONS = 60
_explain_again_at = 0.0


def answer_probes(get_response: Handler) -> Handler:
    """Answers before the host name is checked, because load balancers and scrapers ask by address."""
    probes: dict[str, Handler] = {path: never_cache(require_safe(view)) for path, view in PROBES.items()}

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
    """With `?only=web`, for a load balancer: a fault of the workers must not take every web process out of service."""
    workers = queue_health.live_workers()  # also shows that this process reaches the database
    if request.GET.get("only") != "web":
        stalled = _stalled()
        if not workers:
            return JsonResponse({"status": "no_worker"}, status=503)
        if stalled:
            return JsonResponse({"status": "stalled", "work": stalled}, status=503)
    return JsonResponse({"status": "ok"})


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.STADTTOR_METRICS_TOKEN:
        return HttpResponse("Metrics are off. Set STADTTOR_METRICS_TOKEN.\n", "text/plain", 404)
    scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.STADTTOR_METRICS_TOKEN):
        return HttpResponse("Send the metrics token.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(_Installation()), CONTENT_TYPE_PLAIN_0_0_4)


PROBES = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}


class _Installation(Collector):
    """The whole installation's figures, from the database, so that every web process gives the same."""

    def collect(self) -> Iterator[Metric]:
        yield from _queue()
        yield from _background()
        yield from _attempts()


def _queue() -> Iterator[Metric]:
    waits, limit = queue_health.waits(), queue_health.COUNT_LIMIT
    for name, text, value in [
        ("workers", "Workers with a recent heartbeat.", queue_health.live_workers()),
        ("backlog", f"Pending deliveries, counted up to {limit}.", queue_health.backlog()),
        ("oldest_due_seconds", "Age of the oldest due delivery.", waits.oldest_due.total_seconds()),
        ("unserved_seconds", "Longest wait of a due endpoint for a send loop.", waits.unserved.total_seconds()),
    ]:
        yield GaugeMetricFamily(f"stadttor_{name}", text, value)


def _background() -> Iterator[Metric]:
    names, now = _stalled(), clock.now()
    stalled = GaugeMetricFamily("stadttor_stalled", "1 while due work of this kind is not moving.", labels=["work"])
    unsent = GaugeMetricFamily("stadttor_oldest_unsent_seconds", "Age of the oldest unsent message.", labels=["work"])
    with all_cities():
        for work in stalls.watched:
            stalled.add_metric([work.name], work.name in names)
            if work.waiting_since:
                unsent.add_metric([work.name], max((now - (work.waiting_since() or now)).total_seconds(), 0))
    yield from (stalled, unsent)
    yield GaugeMetricFamily(
        "stadttor_failed_tasks", "Tasks that lately raised an error.", len(stalls.recent_failures())
    )


def _attempts() -> Iterator[Metric]:
    sums, since = totals.read(), totals.counted_since().timestamp()
    outcomes = CounterMetricFamily("stadttor_attempts", "Attempts at deliveries.", labels=["outcome"])
    for outcome in latencies.OUTCOMES.values():
        outcomes.add_metric([outcome], sums[latencies.total_of(outcome)], created=since)
    yield outcomes
    for name, text, histogram in [
        ("stadttor_attempt_delay_seconds", "From being due to being started.", latencies.DELAY),
        ("stadttor_attempt_duration_seconds", "From being started to the receiver's answer.", latencies.DURATION),
    ]:
        bounds = [*(str(bound / 1000) for bound in histogram.bounds_ms), "+Inf"]
        buckets = list(zip(bounds, histogram.counts(sums), strict=True))
        yield HistogramMetricFamily(name, text, buckets, histogram.sum_ms(sums) / 1000)


def _stalled() -> list[str]:
    """Also logs why, at most once a minute, since the workers may be in no state to."""
    global _explain_again_at
    names = [work.name for work in stalls.stalled()]
    if names and time.monotonic() >= _explain_again_at:
        _explain_again_at = time.monotonic() + _SECONDS_BETWEEN_EXPLANATIONS
        stalls.log_stalls()
    return names

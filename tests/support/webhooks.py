"""Making endpoints and events, and running the real send loop in this process."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from tenants.context import all_cities, city_context
from tenants.times import rfc3339
from tests.support.factories import ACTOR
from webhooks import publish
from webhooks.api.event_serializers import MAX_BATCH
from webhooks.dispatch.claiming import due_endpoints
from webhooks.dispatch.loop import run_send_loop
from webhooks.endpoints.editing import create_endpoint
from webhooks.models import Attempt, Delivery, EndpointState, Heartbeat, HourlyStatistics

VENDOR_SCOPES = ("write:webhooks", "read:charging", "write:charging")
SESSION = {"id": "ses_1", "object": "session"}


def make_endpoint(city, url, **values):
    """The city's own, unless `application` and `scopes` are given."""
    with city_context(city):
        return create_endpoint(url=url, actor=ACTOR, **values)


def subscribe(api, url, **fields):
    """An endpoint made through the API, with its route in `path`."""
    response = api.post("webhook_endpoints", {"url": url, **fields})
    assert response.status_code == 201, response.json()
    return {**response.json(), "path": f"webhook_endpoints/{response.json()['id']}"}


def publish_in(city, type="session.started", data=SESSION, **options):
    with city_context(city):
        return publish(type, data, **options)


def due_ids():
    """The endpoints that a send loop of either kind would find."""
    with all_cities():
        return [due.endpoint_id for failing in (False, True) for due in due_endpoints(failing=failing)]


def send_due():
    """Send all that is due, over real sockets, and return once it is recorded."""
    run_send_loop(linger=0)
    if due_ids():
        run_send_loop(failing=True, linger=0)
        run_send_loop(linger=0)  # for those that have recovered


def pretend_worker_runs():
    """For pages that ask whether one does. `send_due` then does its work."""
    Heartbeat.objects.create(name="test", seen_at=timezone.now() + timedelta(hours=1))


def deliveries_of(city):
    with city_context(city):
        return list(Delivery.objects.order_by("id"))


def log_of(api, endpoint, **query):
    return api.get(f"{endpoint['path']}/deliveries", **query).json()["data"]


def fail(endpoint, status=503, excerpt="", error=None):
    """Record, without sending, that all of the endpoint's deliveries have failed for good."""
    now = timezone.now()
    attempt = Attempt(
        started_at=rfc3339(now), duration_ms=12, response_status=status, response_excerpt=excerpt, error=error
    )
    with city_context(endpoint.municipality_id):
        count = endpoint.deliveries.update(status="failed", next_attempt_at=None, attempts=[attempt])
        EndpointState.objects.filter(endpoint=endpoint).update(failing_since=now, last_failure_at=now, gave_up=True)
        hour = now.replace(minute=0, second=0, microsecond=0)
        HourlyStatistics.objects.update_or_create(endpoint=endpoint, hour=hour, defaults={"failed": count})


def statuses_of(city):
    return [delivery.status for delivery in deliveries_of(city)]


def send_at(moment):
    with time_machine.travel(moment):
        send_due()


def publish_many(api, count):
    for start in range(0, count, MAX_BATCH):
        events = [{"type": "session.started", "data": SESSION}] * min(MAX_BATCH, count - start)
        assert api.post("events/batch", {"events": events}).status_code == 201

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants import totals
from tenants.models import PastTotals
from tests.support.admin import text_of
from tests.support.receiver import answer
from tests.support.webhooks import make_endpoint, publish_in, send_due
from webhooks.admin import operator as panel
from webhooks.deliveries import queue_health as module
from webhooks.deliveries.queue_health import queue_health
from webhooks.models import Heartbeat


def test_an_empty_installation(db):
    health = queue_health()

    assert (health.workers, health.backlog, health.oldest_due, health.attempts.count) == (0, 0, timedelta(), 0)


def test_only_workers_that_were_seen_lately_count(db):
    Heartbeat("alive", timezone.now()).save()
    Heartbeat("killed", timezone.now() - timedelta(seconds=31)).save()

    assert queue_health().workers == 1


def test_backlog_and_outcomes_cover_all_cities(city, other_city, receivers):
    for place, status in [(city, 200), (other_city, 500)]:
        make_endpoint(place, receivers(answer(status)).url)
        publish_in(place)

    with time_machine.travel(timezone.now() + timedelta(minutes=10)):
        before = queue_health()
        send_due()
        after = queue_health()

    assert (before.backlog, before.oldest_due // timedelta(minutes=1)) == (2, 10)
    assert (after.backlog, after.oldest_due) == (1, timedelta())  # a retry that is not due yet
    assert (after.attempts.succeeded, after.attempts.retried, after.attempts.failed) == (1, 1, 0)
    assert after.attempts.delay_ms >= 2 * 600_000


def test_attempts_count_from_the_totals_of_a_day_ago(city, receiver):
    make_endpoint(city, receiver.url)
    start = timezone.now()
    for hours in (0, 1, 2, 3):
        with time_machine.travel(start + timedelta(hours=hours)):
            totals.note_present()
            publish_in(city)
            send_due()

    with time_machine.travel(start + timedelta(hours=24.5)):
        health = queue_health()
    with time_machine.travel(start + timedelta(days=3)):
        totals.note_present()

    assert (health.attempts.succeeded, (health.since - start) / timedelta(hours=1)) == (3, pytest.approx(1, abs=0.1))
    assert PastTotals.objects.count() == 1


def test_the_overview_says_where_its_count_stops_and_the_metrics_count_on(city, receiver, operator, monkeypatch):
    for place in (module, panel):
        monkeypatch.setattr(place, "PANEL_COUNT_LIMIT", 2)
    make_endpoint(city, receiver.url)

    for shown in ("1", "2", "more than 2", "more than 2"):
        publish_in(city)
        assert f"Pending deliveries{shown} planned" in text_of(operator.get("/operator/"))

    assert (queue_health().backlog, module.backlog()) == (3, 4)

"""An overloaded receiver that asks for a pause gets it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.receiver import answer
from tests.support.webhooks import (
    deliveries_of,
    log_of,
    publish_in,
    publish_many,
    send_at,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks.deliveries.queue_health import queue_health


def in_minutes(minutes):
    return timezone.now() + timedelta(minutes=minutes)


@pytest.fixture
def resting(city, vendor, receiver):
    """An endpoint that has had one request, and has two more deliveries waiting."""
    endpoint = subscribe(vendor, receiver.url)
    receiver.script = [answer(429, Retry_After=600)]
    publish_many(vendor, 3)
    send_due()
    assert len(receiver.requests) == 1
    return endpoint


@pytest.mark.parametrize("status", [429, 503])
def test_the_endpoint_rests_and_no_waiting_delivery_loses_an_attempt(city, vendor, receiver, status):
    subscribe(vendor, receiver.url)
    receiver.script = [answer(status, Retry_After=600)]
    publish_many(vendor, 200)

    send_due()
    publish_in(city)
    send_at(in_minutes(9))

    assert len(receiver.requests) == 1
    assert sorted(delivery.failures for delivery in deliveries_of(city)) == [0] * 200 + [1]
    assert queue_health().oldest_due == timedelta()
    send_at(in_minutes(10))
    assert statuses_of(city) == ["succeeded"] * 201


@pytest.mark.parametrize("behaviour", [answer(500, Retry_After=600), answer(429)], ids=["other status", "no header"])
def test_other_failures_do_not_pause_the_endpoint(city, vendor, receiver, behaviour):
    subscribe(vendor, receiver.url)
    receiver.script = [behaviour]
    publish_many(vendor, 3)

    send_due()

    assert statuses_of(city) == ["pending", "succeeded", "succeeded"]


def test_a_test_and_a_retry_by_hand_go_out_during_the_rest_and_nothing_else(city, vendor, receiver, resting):
    waiting = log_of(vendor, resting)[0]
    assert vendor.post(f"{resting['path']}/deliveries/{waiting['id']}/retry").status_code == 202
    assert vendor.post(f"{resting['path']}/test").status_code == 202

    send_due()

    assert statuses_of(city) == ["pending", "pending", "succeeded", "succeeded"]


def test_recovering_ends_the_rest(city, vendor, resting):
    vendor.post(f"{resting['path']}/recover")

    send_due()

    assert statuses_of(city) == ["succeeded"] * 3


def test_a_new_url_ends_the_rest(city, vendor, receivers, resting):
    vendor.patch(resting["path"], {"url": receivers().url})

    send_due()

    assert statuses_of(city) == ["pending", "succeeded", "succeeded"]

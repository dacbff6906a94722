"""Several events in one request."""

from datetime import timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from tenants.context import city_context
from tests.support.options import numbers_in, publish_numbers
from tests.support.receiver import answer
from tests.support.webhooks import log_of, make_endpoint, send_at, send_due, statuses_of, subscribe
from webhooks.deliveries.requests_made import requests_of
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.interface import MAX_BODY_BYTES, Limits, Message
from webhooks.dispatch import rows
from webhooks.dispatch.attempts import LoadedDelivery
from webhooks.dispatch.batching import into_requests
from webhooks.models import Delivery


@pytest.mark.parametrize("ordered", [False, True])
def test_a_backlog_goes_in_full_signed_batches_and_each_event_keeps_its_row(city, vendor, receiver, ordered):
    endpoint = subscribe(vendor, receiver.url, batch_size=100, ordered=ordered)
    publish_numbers(city, range(250))

    send_due()

    assert sorted(len(request.json) for request in receiver.requests) == [50, 100, 100]
    assert sorted(numbers_in(receiver.requests)) == list(range(250))
    sent_in = {}
    for request in receiver.requests:
        Webhook(endpoint["secret"]).verify(request.body, dict(request.headers))
        sent_in |= {body["id"]: (request.event_id, len(request.json)) for body in request.json}
    log = log_of(vendor, endpoint, limit=500)
    assert {one["event_id"]: (a["batch_id"], a["batch_size"]) for one in log for a in one["attempts"]} == sent_in


def test_a_single_event_goes_at_once_and_still_as_an_array(city, vendor, receiver):
    subscribe(vendor, receiver.url, batch_size=500)
    publish_numbers(city, [1])

    send_due()

    assert [[body["data"]["id"] for body in request.json] for request in receiver.requests] == [["1"]]


def test_a_webhook_id_repeats_only_for_the_same_events_and_the_log_shows_each(city, vendor, receivers):
    receiver = receivers(answer(500))
    subscribe(vendor, receiver.url, batch_size=3, ordered=True)
    publish_numbers(city, range(2))
    send_due()
    send_at(timezone.now() + timedelta(minutes=2))
    publish_numbers(city, [2])
    send_at(timezone.now() + timedelta(minutes=10))

    first, repeat, larger = receiver.requests
    assert (first.body, first.event_id) == (repeat.body, repeat.event_id)
    assert (numbers_in([larger]), larger.event_id != first.event_id) == ([0, 1, 2], True)
    with city_context(city):
        logged = requests_of(Delivery.objects.earliest("id"))
        assert [(one.headers["webhook-id"], one.batch_size, len(one.attempts)) for one in logged] == [
            (first.event_id, 2, 2),
            (larger.event_id, 3, 1),
        ]
        assert first.body.startswith(f"[{logged[0].body},".encode())


@pytest.mark.parametrize("ordered", [False, True])
def test_large_events_go_in_batches_of_at_most_a_megabyte_and_are_not_all_loaded_at_once(
    city, vendor, receiver, ordered
):
    endpoint = make_endpoint(city, receiver.url, batch_size=500, ordered=ordered)
    publish_numbers(city, range(24), text="ü" * 100_000)
    with city_context(city):
        assert len(rows.earliest_in_turn(endpoint.id, (), 500, timezone.now())) == 10

    send_due()

    assert sorted(numbers_in(receiver.requests)) == list(range(24))
    assert 0.75 * MAX_BODY_BYTES < max(len(request.body) for request in receiver.requests) <= MAX_BODY_BYTES


def test_no_profile_adds_more_to_an_event_than_a_batch_allows_for(city):
    message = Message("evt_" + "0" * 32, "t" * 100, False, "2027-01-01T00:00:00.000000Z", city.id, "{}")
    delivery = LoadedDelivery(city.id, timezone.now(), 0, "[]", "", False, message, "", "")

    [batch, *_others] = into_requests([delivery] * 500, Limits((), batch_size=500, batch_bytes=10_000))

    assert max(len(profile.body(message)) + 1 for profile in PROFILES.values()) * len(batch) + 1 <= 10_000


def test_each_probe_of_a_receiver_check_goes_alone(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, batch_size=10)
    publish_numbers(city, range(2))
    vendor.post(f"{endpoint['path']}/check")
    publish_numbers(city, range(2))

    send_due()

    assert sorted(len(request.json) for request in receiver.requests) == [1, 1, 1, 4]


def test_a_destination_that_gathers_gets_a_burst_as_one_request_but_a_test_at_once(city, vendor, receiver, monkeypatch):
    monkeypatch.setattr("webhooks.destinations.http.destination.Limits", gathering)
    endpoint = subscribe(vendor, receiver.url, batch_size=10)
    for number in range(3):
        publish_numbers(city, [number])
        send_due()
    vendor.post(f"{endpoint['path']}/test")
    send_due()
    assert statuses_of(city) == ["pending"] * 3 + ["succeeded"]

    send_at(timezone.now() + timedelta(seconds=31))

    assert [len(request.json) for request in receiver.requests] == [1, 3]


def gathering(*arguments, **limits):
    return Limits(*arguments, **limits, gather=timedelta(seconds=30))

"""Failing receivers: the schedule, `Retry-After`, warnings, disabling and recovery."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import time_machine
from django.db.models.expressions import RawSQL
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from tenants.context import city_context
from tenants.mail import send_queued_mail
from tests.support.factories import error_of, make_api, make_application
from tests.support.people import make_member
from tests.support.processes import free_port
from tests.support.receiver import answer
from tests.support.webhooks import (
    VENDOR_SCOPES,
    deliveries_of,
    log_of,
    publish_in,
    publish_many,
    send_at,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks.deliveries.recovery import continue_recoveries
from webhooks.destinations.http.results import requested_wait
from webhooks.endpoints.health import review_failing_endpoints
from webhooks.models import Endpoint

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


def minutes_to_wait(city):
    return (deliveries_of(city)[0].next_attempt_at - timezone.now()) / MINUTE


def fail_for_good(city, clock):
    """The waits of the city's latest delivery, in minutes."""
    waits = []
    send_due()
    while due := deliveries_of(city)[-1].next_attempt_at:
        waits.append((due - timezone.now()) / MINUTE)
        clock.move_to(due - timedelta(seconds=1))
        send_due()
        clock.move_to(due)
        send_due()
    return waits


@pytest.mark.parametrize(
    ("profile", "waits"), [("timestamped", [1, 5, 30, 120, 360, 720, 1440, 1440]), ("simple", [1, 5, 30])]
)
def test_the_schedule_is_followed_to_its_end(city, vendor, receivers, clock, profile, waits):
    receiver = receivers(answer(403, b"no"))
    endpoint = subscribe(vendor, receiver.url, profile=profile)
    publish_in(city)

    assert fail_for_good(city, clock) == waits

    send_at(timezone.now() + timedelta(days=9))
    [delivery] = log_of(vendor, endpoint)
    assert (delivery["status"], delivery["next_attempt_at"]) == ("failed", None)
    assert len(receiver.requests) == len(delivery["attempts"]) == len(waits) + 1
    assert {(a["response_status"], a["response_excerpt"], a["error"]) for a in delivery["attempts"]} == {
        (403, "no", None)
    }
    assert error_of(vendor.post(f"{endpoint['path']}/deliveries/{delivery['id']}/retry")) == (409, "CONFLICT")


def test_a_retry_brings_the_attempt_forward_and_the_schedule_goes_on(city, vendor, receivers):
    endpoint = subscribe(vendor, receivers(answer(500)).url)
    publish_in(city)
    send_due()

    assert vendor.post(f"{endpoint['path']}/deliveries/{log_of(vendor, endpoint)[0]['id']}/retry").status_code == 202
    send_due()

    assert minutes_to_wait(city) == 5


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("value", "minutes"),
    [
        (120, 2),
        (format_datetime(NOW + 10 * MINUTE, usegmt=True), 10),
        (format_datetime(NOW - 10 * MINUTE, usegmt=True), 1),
        (5, 1),
        (-1, 1),
        ("abc", 1),
        (10**14, 60),
    ],
)
def test_retry_after_lengthens_the_wait_up_to_an_hour(city, vendor, receivers, status, value, minutes):
    subscribe(vendor, receivers(answer(status, Retry_After=value)).url)
    publish_in(city)

    send_due()

    assert minutes_to_wait(city) == minutes


DATE_PARTS = ["Mon,", "1", "31", "Jan", "Feb", "0", "2030", "9" * 30, "23:59:60", "1:2", "GMT", "+9999", "-", ",", "."]


@given(st.text() | st.integers().map(str) | st.lists(st.sampled_from(DATE_PARTS)).map(" ".join))
def test_any_retry_after_asks_for_between_nothing_and_an_hour(value):
    assert timedelta() <= requested_wait(value, NOW) <= timedelta(hours=1)


def test_what_was_held_while_disabled_is_sent_once_by_recover(city, vendor, receiver):
    path = subscribe(vendor, receiver.url)["path"]
    vendor.patch(path, {"status": "disabled"})
    events = [publish_in(city).public_id for _ in range(3)]
    assert error_of(vendor.post(f"{path}/recover")) == (409, "CONFLICT")
    vendor.patch(path, {"status": "enabled"})
    send_due()
    assert statuses_of(city) == ["held"] * 3

    for _ in range(2):
        assert vendor.post(f"{path}/recover", {"since": "2029-12-31T00:00:00Z"}).status_code == 202
        send_due()

    assert receiver.requests[0].event_id == events[0]
    assert sorted(request.event_id for request in receiver.requests) == events
    assert statuses_of(city) == ["succeeded"] * 3


def test_recover_sends_the_failed_and_the_waiting_since_a_time(city, vendor, receivers, clock):
    receiver = receivers(answer(500))
    path = subscribe(vendor, receiver.url, profile="simple")["path"]
    for _ in range(2):
        since = timezone.now()
        publish_in(city)
        fail_for_good(city, clock)
    publish_in(city)
    send_due()
    assert statuses_of(city) == ["failed", "failed", "pending"]
    receiver.behaviour = answer()

    vendor.post(f"{path}/recover", {"since": since.isoformat()})
    send_due()

    assert statuses_of(city) == ["failed", "succeeded", "succeeded"]


def test_a_large_recovery_goes_on_in_the_background(city, vendor, receiver, monkeypatch):
    monkeypatch.setattr("webhooks.deliveries.recovery.BATCH", 4)
    path = subscribe(vendor, receiver.url)["path"]
    vendor.patch(path, {"status": "disabled"})
    publish_many(vendor, 10)
    vendor.patch(path, {"status": "enabled"})

    vendor.post(f"{path}/recover")
    assert statuses_of(city) == ["pending"] * 4 + ["held"] * 6
    continue_recoveries()

    assert statuses_of(city) == ["pending"] * 10


def test_an_endpoint_is_disabled_while_mail_is_down_and_the_mail_follows(city, receivers, clock, settings, mailoutbox):
    working, settings.EMAIL_BACKEND = settings.EMAIL_BACKEND, "django.core.mail.backends.smtp.EmailBackend"
    settings.STADTTOR_SENDS_MAIL, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", free_port()
    administrator = make_member(city)
    make_member(city, "viewer")
    vendor = make_api(city, *VENDOR_SCOPES, application=make_application(city, contact_email="it@vendor.example"))
    path = subscribe(vendor, receivers(answer(500)).url + "?token=hidden")["path"]

    for _day in range(6):
        assert vendor.get(path).json()["status"] == "enabled"
        publish_in(city)
        send_due()
        review_failing_endpoints()
        send_queued_mail()
        clock.shift(timedelta(days=1))

    endpoint = vendor.get(path).json()
    assert (endpoint["status"], endpoint["status_reason"], mailoutbox) == ("disabled", "failures", [])
    settings.EMAIL_BACKEND = working
    review_failing_endpoints()
    send_queued_mail()
    assert sorted(mail.to[0] for mail in mailoutbox) == [administrator.email] * 2 + ["it@vendor.example"] * 2
    assert len({mail.subject for mail in mailoutbox}) == 2
    assert not [mail for mail in mailoutbox if "hidden" in mail.body]
    publish_in(city)
    assert statuses_of(city)[-1] == "held"


def test_neither_silence_nor_failures_between_successes_disable_an_endpoint(city, vendor, receiver, clock):
    path = subscribe(vendor, receiver.url)["path"]

    for _ in range(2):
        receiver.behaviour = answer(500)
        publish_in(city)
        send_due()
        clock.shift(timedelta(days=6))
        review_failing_endpoints()
        receiver.behaviour = answer()
        send_due()

    endpoint = vendor.get(path).json()
    assert (endpoint["status"], endpoint["failing_since"]) == ("enabled", None)
    assert statuses_of(city) == ["succeeded"] * 2


def test_a_secret_that_cannot_be_decrypted_costs_only_its_own_attempt(city, vendor, receiver):
    damaged, _sound = subscribe(vendor, receiver.url), subscribe(vendor, receiver.url)
    with city_context(city):
        Endpoint.objects.filter(pk=damaged["id"].removeprefix("we_")).update(secret=RawSQL("'damaged'", []))
    publish_in(city)

    send_due()

    outcomes = {(delivery.status, delivery.attempts[0]["error"]) for delivery in deliveries_of(city)}
    assert outcomes == {("pending", "internal_error"), ("succeeded", None)}

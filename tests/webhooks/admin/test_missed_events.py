"""Missed events: the overview, the endpoint's page and recovery agree on which they are."""

from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from apikeys.keys import revoke_key
from tenants.admin.display import admin_url
from tests.support.admin import attention_of, entries_of, errors_of, hidden_fields, text_of
from tests.support.factories import ACTOR, error_of, in_days, make_key
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, fail, make_endpoint, publish_in, send_at, send_due, subscribe
from webhooks.deliveries import missed, recovery
from webhooks.endpoints.editing import disable_endpoint, enable_endpoint
from webhooks.models import Recovery

pytestmark = pytest.mark.usefixtures("worker_is_running")

URL = "https://127.0.0.1/hook"


def miss(city, endpoint, count):
    events = [publish_in(city) for _ in range(count)]
    fail(endpoint)
    return events


def recover(client, endpoint, **form):
    return text_of(client.post(admin_url(endpoint, "recover"), form, follow=True))


def overview(client):
    return " ".join(attention_of(client).values())


def test_missed_events_stay_listed_after_a_success_until_they_are_sent(city, administrator, viewer, receiver):
    endpoint = make_endpoint(city, receiver.url)
    events = miss(city, endpoint, 3)
    administrator.post(admin_url(endpoint, "test"))
    send_due()

    assert "has missed 3 events" in overview(administrator)
    assert "has missed 3 events" in overview(viewer)
    assert "Enabled 3 missed" in text_of(administrator.get(admin_url(endpoint)))
    assert "Missed events3" in text_of(administrator.get(admin_url(endpoint, "recover")))

    assert "3 events are being sent" in recover(administrator, endpoint)
    assert "No event was missed" in recover(administrator, endpoint)
    send_due()
    assert sorted(request.event_id for request in receiver.requests[1:]) == [event.public_id for event in events]
    assert overview(administrator) == ""


def test_a_type_that_always_fails_is_missed_while_others_arrive(city, administrator, receiver):
    make_endpoint(city, receiver.url, profile="simple")
    receiver.behaviour = lambda handler: answer(500 if b"stopped" in handler.received.body else 200)(handler)
    publish_in(city, "session.stopped")
    for hours in range(4):
        send_at(timezone.now() + timedelta(hours=hours))
    publish_in(city)
    send_at(timezone.now() + timedelta(hours=4))

    assert "has missed 1 event." in overview(administrator)


def test_a_resend_that_arrives_makes_the_failed_delivery_good(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)
    miss(city, endpoint, 1)
    [failed] = deliveries_of(city)

    administrator.post(admin_url(failed, "resend"))
    assert "The newer delivery is listed below" in text_of(administrator.get(admin_url(failed)))
    send_due()

    page = text_of(administrator.get(admin_url(failed)))
    assert ("Made good" in page, "Why it did not arrive" in page, "send the event again" in page) == (
        True,
        False,
        False,
    )
    assert "Made good" in text_of(administrator.get(admin_url(endpoint)))
    assert "No event was missed" in recover(administrator, endpoint)
    send_due()
    assert len(receiver.requests) == 1


def test_an_event_whose_resend_fails_too_is_counted_and_sent_once(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)
    miss(city, endpoint, 1)
    administrator.post(admin_url(deliveries_of(city)[0], "resend"))
    fail(endpoint)

    assert "has missed 1 event." in overview(administrator)
    assert "1 event is being sent" in recover(administrator, endpoint)
    send_due()
    assert len(receiver.requests) == 1


def test_a_resend_from_a_second_tab_asks_again(city, administrator):
    miss(city, make_endpoint(city, URL), 1)
    page = admin_url(deliveries_of(city)[0], "resend")
    tabs = [entries_of(administrator.get(page)) for _ in range(2)]

    assert [administrator.post(page, form).status_code for form in tabs] == [302, 409]
    assert len(deliveries_of(city)) == 2


def test_tests_and_probes_are_never_missed(city, administrator):
    endpoint = make_endpoint(city, URL)
    for page in ("test", "check"):
        administrator.post(admin_url(endpoint, page))
    fail(endpoint)

    assert "missed" not in overview(administrator)
    assert "No event was missed" in recover(administrator, endpoint)


def test_dismissing_takes_only_those_that_the_page_showed(in_city, administrator, receiver):
    endpoint = disable_endpoint(make_endpoint(in_city, receiver.url), actor=ACTOR)
    for _ in range(2):
        publish_in(in_city)
    form = hidden_fields(administrator.get(admin_url(endpoint, "dismiss")))
    later = publish_in(in_city)

    assert "2 missed events are dismissed" in text_of(
        administrator.post(admin_url(endpoint, "dismiss"), form, follow=True)
    )
    assert "was dismissed" in text_of(administrator.get(admin_url(deliveries_of(in_city)[0])))
    enable_endpoint(endpoint, actor=ACTOR)
    assert "1 event is being sent" in recover(administrator, endpoint)
    send_due()
    assert [request.event_id for request in receiver.requests] == [later.public_id]


def test_many_are_counted_up_to_a_limit_and_dismissed_in_the_background(in_city, administrator, monkeypatch):
    monkeypatch.setattr(missed, "COUNT_LIMIT", 3)
    monkeypatch.setattr(recovery, "BATCH", 2)
    endpoint = make_endpoint(in_city, URL)
    miss(in_city, endpoint, 5)
    assert "has missed 3+ events" in overview(administrator)

    administrator.post(admin_url(endpoint, "dismiss"))
    assert "still being worked on" in recover(administrator, endpoint)
    recovery.continue_recoveries()

    assert (missed.missed_by([endpoint.id]), Recovery.objects.count()) == ({}, 0)


def test_recovery_says_why_events_do_not_go(in_city, administrator, receiver):
    keys = [make_key(in_city, scope).key for scope in ("read:charging", "read:participation")]
    scopes = ["read:charging", "read:participation"]
    endpoint = make_endpoint(in_city, receiver.url, application=keys[0].application, scopes=scopes)
    revoke_key(keys[0], actor=ACTOR)
    publish_in(in_city)

    text = recover(administrator, endpoint)
    assert ("1 missed event cannot be sent" in text, "being sent" in text) == (True, False)
    assert "has missed 1 event." in text

    revoke_key(keys[1], actor=ACTOR)
    assert "no valid key in this mode. Nothing can be sent" in recover(administrator, endpoint)


def test_recovery_since_a_time_counts_only_what_came_after_it(city, administrator):
    endpoint = make_endpoint(city, URL)
    with time_machine.travel(in_days(-3)):
        miss(city, endpoint, 1)

    assert "No event was missed since that time" in recover(administrator, endpoint, since=f"{in_days(-1):%FT%R}")


def test_a_time_in_the_future_is_refused(city, administrator, vendor):
    response = vendor.post(f"{subscribe(vendor, URL)['path']}/recover", {"since": in_days(1).isoformat()})
    assert (error_of(response), "since" in response.text) == ((400, "INVALID_REQUEST"), True)

    page = admin_url(make_endpoint(city, URL), "recover")
    assert list(errors_of(administrator.post(page, {"since": f"{in_days(1):%FT%R}"}))) == ["since"]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="SQLite plans an empty table like a full one")
def test_counting_reads_only_the_missed_deliveries(in_city):
    assert "deliveries_missed" in missed.missed_deliveries(make_endpoint(in_city, URL).id).explain()

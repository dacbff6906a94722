import html
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.admin.display import admin_url
from tests.support.admin import text_of
from tests.support.factories import ACTOR
from tests.support.receiver import answer
from tests.support.webhooks import (
    SESSION,
    deliveries_of,
    fail,
    make_endpoint,
    pretend_worker_runs,
    publish_in,
    send_at,
    send_due,
)
from webhooks.admin.deliveries import DeliveryAdmin
from webhooks.admin.explanations import explain
from webhooks.deliveries import log
from webhooks.destinations.interface import Failure
from webhooks.endpoints.editing import update_endpoint

LOG = "/admin/webhooks/delivery/"
URL = "https://127.0.0.1/hook"
SCRIPT = "<script>alert(1)</script>"


def listed(client, **query):
    """Follows "Older deliveries" to the end."""
    page = client.get(LOG, query).context["cl"]
    found = page.result_list
    while page.older_url:
        page = client.get(LOG + page.older_url).context["cl"]
        found += page.result_list
    return found


def resend(client, deliveries):
    data = {"action": "resend", "_selected_action": [delivery.pk for delivery in deliveries]}
    return text_of(client.post(LOG, data, follow=True))


def test_the_page_shows_the_request_each_attempt_and_the_next_one(city, administrator, receivers):
    receiver = receivers(answer(401, b"Bad signature"))
    make_endpoint(city, receiver.url)
    publish_in(city, data=SESSION | {"place": "Görlitz"})
    send_due()
    [delivery] = deliveries_of(city)

    text = text_of(administrator.get(admin_url(delivery)))

    assert receiver.requests[0].body.decode() in text
    assert "Stadttor-Event: session.started Stadttor-Signature: …" in text
    assert f"{delivery.next_attempt_at.astimezone(city.zone):%H:%M:%S}. Up to 8 attempts" in text
    assert all(part in text for part in ("Error 401", "Bad signature", "did not let the request in", "the vendor"))


def test_every_way_to_fail_has_an_explanation_that_says_who_must_act():
    for failure in Failure.values:
        explanation = explain({"response_status": None, "error": failure})
        assert all(explanation)
        assert ("operator" in str(explanation.who)) == failure.startswith(("proxy", "internal", "mail_server"))
    assert all(all(explain({"response_status": status, "error": None})) for status in (101, *range(300, 1000)))
    assert explain({"response_status": 204, "error": None}) is None


def test_the_note_to_forward_holds_only_what_may_leave_the_house(city, administrator):
    endpoint = make_endpoint(city, f"{URL}?t=private", description="private", headers={"X-Key": "private"})
    event = publish_in(city, data=SESSION | {"note": "private"})
    fail(endpoint, excerpt="private")

    for page in (endpoint, deliveries_of(city)[0]):
        note = administrator.get(admin_url(page)).text.split("<pre>")[1].split("</pre>")[0]
        assert all(part in note for part in ("Astadt", "https://127.0.0.1.", event.public_id, "Error 503"))
        assert "private" not in note
        assert endpoint.secret not in note


def test_a_payload_and_a_receivers_answer_stay_text(city, administrator, receivers):
    make_endpoint(city, receivers(answer(500, SCRIPT.encode())).url, description=SCRIPT)
    for event_type in ("session.started", "session.updated"):
        publish_in(city, event_type, {"id": SCRIPT, "object": "session", SCRIPT: f"</textarea>{SCRIPT}"})
    send_due()
    [delivery] = deliveries_of(city)

    for url in (admin_url(delivery), admin_url(delivery, "calculator"), LOG, f"{LOG}live/", "/admin/"):
        page = administrator.get(url).text
        assert SCRIPT not in page
        assert html.escape(SCRIPT) in page


@pytest.mark.parametrize("few_events", [1, 1000], ids=["by walking the log", "by the events"])
def test_the_log_filters_and_pages_without_losing_a_row(city, administrator, monkeypatch, few_events):
    monkeypatch.setattr(log, "_FEW_EVENTS", few_events)
    monkeypatch.setattr(DeliveryAdmin, "list_per_page", 2)
    monkeypatch.setattr(log, "_SEARCHED_PER_PAGE", 4)
    broken, working = make_endpoint(city, URL), make_endpoint(city, URL)
    with time_machine.travel(timezone.now() - timedelta(days=2)):
        rare = publish_in(city, "session.stopped")
    for _ in range(4):
        publish_in(city)
    fail(broken)
    everything = deliveries_of(city)[::-1]
    of_broken = [delivery for delivery in everything if delivery.endpoint_id == broken.id]

    assert listed(administrator) == everything
    assert listed(administrator, endpoint=broken.pk) == listed(administrator, status__exact="failed") == of_broken
    assert listed(administrator, type="session.started") == listed(administrator, days=1) == everything[:-2]
    assert listed(administrator, type="session.stopped") == listed(administrator, q=rare.public_id) == everything[-2:]
    assert listed(administrator, endpoint=working.pk, status__exact="pending") == [
        d for d in everything if d not in of_broken
    ]
    assert listed(administrator, endpoint=working.pk, status__exact="succeeded") == []
    assert listed(administrator, q=everything[3].public_id) == [everything[3]]
    assert ("Searched back to" in text_of(administrator.get(LOG, {"type": "session.stopped"}))) == (few_events == 1)


@pytest.mark.parametrize("query", [{"id__lt": "x"}, {"endpoint": "x"}, {"q": "evt_x"}])
def test_a_strange_query_finds_nothing(city, administrator, query):
    make_endpoint(city, URL)
    assert administrator.get(LOG, query, follow=True).context["cl"].result_list == []


def test_one_or_many_are_sent_again_whatever_their_status(city, administrator, receiver, worker_is_running):
    endpoint = make_endpoint(city, receiver.url)
    receiver.script += [answer(200), answer(500)]
    events = [publish_in(city), publish_in(city)]
    send_due()
    administrator.post(admin_url(endpoint, "disable"))
    events.append(publish_in(city))
    assert sorted(delivery.status for delivery in deliveries_of(city)) == ["held", "pending", "succeeded"]
    assert "Not sent (3): Disabled on request" in resend(administrator, deliveries_of(city))
    administrator.post(admin_url(endpoint, "enable"))

    assert "3 events are being sent" in resend(administrator, deliveries_of(city))
    send_due()
    assert sorted(request.event_id for request in receiver.requests[2:]) == [event.public_id for event in events]
    assert [delivery.status for delivery in deliveries_of(city)] == ["succeeded"] * 4

    assert administrator.post(admin_url(deliveries_of(city)[0], "resend")).url == admin_url(deliveries_of(city)[-1])


def test_a_malformed_id_among_the_ticked_is_an_unknown_one(administrator):
    assert administrator.post(LOG, {"action": "resend", "_selected_action": "x"}).status_code == 404


def test_an_event_goes_once_however_many_of_its_deliveries_are_ticked(city, administrator, receiver):
    make_endpoint(city, receiver.url)
    publish_in(city)
    for _ in range(2):
        send_due()
        assert "1 event is" in resend(administrator, deliveries_of(city))
    send_due()

    assert len(receiver.requests) == 3


def test_a_delivery_shows_each_request_as_it_was_made(in_city, administrator, receivers):
    old, new = receivers(answer(500)), receivers(answer(200))
    endpoint = make_endpoint(in_city, f"{old.url}?token=hush", headers={"X-Gate": "open"})
    old_origin = endpoint.origin
    publish_in(in_city)
    send_due()
    [delivery] = deliveries_of(in_city)
    update_endpoint(endpoint, url=new.url, profile="simple", actor=ACTOR)

    for page in ("change", "calculator"):
        text = text_of(administrator.get(admin_url(delivery, page)))
        assert (old.requests[0].body.decode() in text, endpoint.origin + "/" in text) == (True, False)
    assert f"are not arriving at {old_origin}." in text_of(administrator.get(admin_url(delivery)))

    send_at(timezone.now() + timedelta(minutes=2))
    text = text_of(administrator.get(admin_url(delivery)))
    assert f"POST {old_origin}/… X-Gate: …" in text
    assert f"POST {endpoint.origin}/… Content-Type" in text
    assert all(receiver.requests[0].body.decode() in text for receiver in (old, new))
    assert "hush" not in text


def test_an_attempt_without_a_recorded_revision_is_not_shown_as_exact(city, administrator):
    endpoint = make_endpoint(city, URL)
    publish_in(city)
    page = admin_url(deliveries_of(city)[0])
    assert "Nothing was sent yet" in text_of(administrator.get(page))

    fail(endpoint)

    assert "not on record" in text_of(administrator.get(page))


def test_an_answer_that_repeats_the_token_is_hidden_from_viewers(city, administrator, viewer, receivers):
    receiver = receivers(answer(404, b"Cannot POST /in/s3cr3t"))
    endpoint = make_endpoint(city, f"{receiver.url}in/s3cr3t")
    publish_in(city)
    send_due()
    page = admin_url(deliveries_of(city)[0])

    assert "s3cr3t" in administrator.get(page).text
    assert "s3cr3t" not in viewer.get(page).text + viewer.get(admin_url(endpoint)).text


def test_a_delivery_names_who_published_its_event(city, administrator, vendor):
    make_endpoint(city, URL)
    vendor.post("events", {"type": "session.started", "data": SESSION})
    publish_in(city)

    by_vendor, by_product = (administrator.get(admin_url(delivery)).text for delivery in deliveries_of(city))

    assert all(admin_url(row) in by_vendor for row in (vendor.key, vendor.key.application))
    assert ["This service itself" in page for page in (by_vendor, by_product)] == [False, True]


def test_a_search_by_event_id_obeys_the_type_filter(city, administrator):
    make_endpoint(city, URL)
    event = publish_in(city, "session.stopped")

    assert listed(administrator, q=event.public_id, type="session.stopped") == deliveries_of(city)
    assert listed(administrator, q=event.public_id, type="session.started") == []


@pytest.mark.parametrize("livemode", [True, False])
def test_only_deliveries_of_test_events_are_marked(city, administrator, livemode):
    endpoint = make_endpoint(city, URL, livemode=livemode)
    publish_in(city, livemode=livemode)

    for page in (LOG, "/admin/", admin_url(endpoint), admin_url(deliveries_of(city)[0])):
        assert ("session.started Test" in text_of(administrator.get(page, follow=True))) != livemode


def test_a_delivery_that_waits_for_the_receivers_pause_is_not_said_to_be_on_its_way(city, administrator, receiver):
    pretend_worker_runs()
    endpoint = make_endpoint(city, receiver.url)
    receiver.script = [answer(429, Retry_After=600)]
    publish_in(city)
    send_due()
    publish_in(city)
    pages = [admin_url(deliveries_of(city)[1]), admin_url(endpoint)]

    for text in (text_of(administrator.get(page)) for page in pages):
        assert ("asked for a pause until" in text, "Sending." in text) == (True, False)

    waiting, _refused = listed(administrator)
    assert waiting.expected_at > timezone.now() + timedelta(minutes=5)
    assert administrator.get(pages[0]).context["original"].expected_at == waiting.expected_at

    administrator.post(admin_url(endpoint, "recover"))
    assert not any("asked for a pause" in text_of(administrator.get(page)) for page in pages)
    assert "Sending." in text_of(administrator.get(pages[0]))

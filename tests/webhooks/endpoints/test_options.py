"""Saving an endpoint's options, and what a filter, a template, `cloudevents` and an example then send."""

import base64
import json
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from apikeys.models import Disclosure
from tenants.context import all_cities, city_context
from tenants.models import AuditEntry, Municipality
from tests.support.factories import error_of, make_api, make_application
from tests.support.options import numbers_in, publish_numbers, queued_mail
from tests.support.people import make_member
from tests.support.receiver import answer
from tests.support.webhooks import (
    SESSION,
    VENDOR_SCOPES,
    log_of,
    make_endpoint,
    publish_in,
    send_at,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks.deliveries.requests_made import requests_of
from webhooks.destinations import templates
from webhooks.destinations.interface import Message
from webhooks.endpoints import filters
from webhooks.events import catalog
from webhooks.events.examples import example_event
from webhooks.models import Delivery, Endpoint

DEFAULTS = {"filter": None, "ordered": False, "max_per_minute": None, "batch_size": 1, "template": None}
PHONE = "+4915112345678"
BOOKINGS = ("write:webhooks", "read:bookings")


def options_of(endpoint):
    return {name: endpoint[name] for name in DEFAULTS}


def test_options_are_shown_changed_cleared_and_audited_but_a_template_is_concealed(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    wanted = {"filter": {"data.kwh": {"gte": 0.1}}, "ordered": True, "max_per_minute": 60, "template": {"k": "sesame"}}

    assert options_of(endpoint) == DEFAULTS
    assert options_of(vendor.patch(endpoint["path"], wanted).json()) == DEFAULTS | wanted
    assert options_of(vendor.get(endpoint["path"]).json()) == DEFAULTS | wanted
    assert options_of(vendor.patch(endpoint["path"], DEFAULTS).json()) == DEFAULTS
    with city_context(city):
        entry = AuditEntry.objects.filter(action="endpoint.changed").earliest("id")
    assert entry.after == wanted | {"template": "***"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"filter": ["data.a"]}, "JSON object"),
        ({"filter": {"district": ["Nord"]}}, "data.district"),
        ({"filter": {"data": {"exists": True}}}, "data.district"),
        ({"filter": {"data..a": [1]}}, "data.district"),
        ({"filter": {"data.a": "Nord"}}, "data.a: Give a list"),
        ({"filter": {"data.a": []}}, "Give a list"),
        ({"filter": {"data.a": [{"b": 1}]}}, "listed value"),
        ({"filter": {"data.a": {"ge": 1}}}, "Unknown condition “ge”"),
        ({"filter": {"data.a": {"gt": True}}}, "number or text"),
        ({"filter": {"data.a": {"prefix": 1}}}, "takes text"),
        ({"filter": {"data.a": {"exists": 1}}}, "true or false"),
        ({"filter": {"data.a": {"exists": False, "gt": 1}}}, "no other condition"),
        ({"filter": {"data.a": {"gte": 5000, "lte": 1000}}}, "No value can meet"),
        ({"filter": {"data.a": {"gte": 5, "lt": 5.0}}}, "No value can meet"),
        ({"filter": {"data.a": {"gte": 1000, "lt": "5000"}}}, "No value can meet"),
        ({"filter": {"data.a": {"gte": 1000, "prefix": "1"}}}, "No value can meet"),
        ({"filter": {"data.a": ["x" * 9000]}}, "8192 bytes"),
        ({"filter": {f"data.a{n}": [1] for n in range(21)}}, "20 entries"),
        ({"filter": {"data.phone": {"prefix": "+49"}}}, "personal field"),
        ({"filter": {"data.phone.first": ["A"]}}, "personal field"),
        ({"template": "{{id}}"}, "object or array"),
        ({"template": {"a": "{{idd}}"}}, "Unknown placeholder “{{idd}}”"),
        ({"template": {"a": "{{data.a | upper}}"}}, "Unknown placeholder"),
        ({"template": {"a": ["{{id}"]}}, "not closed"),
        ({"template": {"{{id}}": 1}}, "must not hold a placeholder"),
        ({"template": {"a": "x" * 17_000}}, "16384 bytes"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 501}, "500"),
        ({"max_per_minute": 0}, "max_per_minute"),
        ({"batch_size": 2, "profile": "simple"}, "no id"),
        ({"batch_size": 2, "template": {"a": 1}}, "one event"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(vendor, receiver, options, cause):
    endpoint = subscribe(vendor, receiver.url)

    for refusal in (
        vendor.post("webhook_endpoints", {"url": receiver.url, **options}),
        vendor.patch(endpoint["path"], options),
    ):
        assert refusal.status_code == 400
        assert cause in refusal.json()["error"]["message"]
    assert [options_of(one) for one in vendor.get("webhook_endpoints").json()["data"]] == [DEFAULTS]


def test_a_change_is_checked_against_the_options_that_stay(vendor, receiver):
    batched = subscribe(vendor, receiver.url, batch_size=2)
    filtered = subscribe(vendor, receiver.url, events=["session.*"], filter={"data.phone": ["A"]})

    assert vendor.patch(batched["path"], {"profile": "simple"}).status_code == 400
    assert vendor.patch(batched["path"], {"template": {"a": 1}}).status_code == 400
    assert vendor.patch(filtered["path"], {"events": ["*"]}).status_code == 400


@pytest.mark.parametrize(
    ("condition", "matching", "others"),
    [
        (["Nord", 1, None], ["Nord", 1, 1.0, None], ["nord", "1", True, ["Nord"], {}]),
        ([True], [True], [1, "true"]),
        ({"gte": 5, "lte": 5, "exists": True}, [5], [4, 6]),
        ({"gte": 0.1, "lt": 10}, [Decimal("0.10"), 9], [Decimal("0.09999999999999999999"), 10, "5", True, None]),
        ({"gt": "2027-01-01", "lte": "2027-02"}, ["2027-01-01T08:00:00Z"], ["2027-01-01", "2027-02-01", 2028]),
        ({"prefix": "DE*"}, ["DE*1"], ["DE1", 5, None]),
        ({"exists": True}, [None, "", 0], []),
        ({"exists": False}, [], [None, 1]),
    ],
)
def test_a_condition_matches_only_values_of_its_kind_and_a_missing_field_only_exists_false(condition, matching, others):
    def matches(data):
        return filters.matches(filters.check_filter({"data.a.b": condition}), "session.started", data)

    assert [matches({"a": {"b": value}}) for value in matching + others] == [True] * len(matching) + [False] * len(
        others
    )
    assert {matches(data) for data in ({}, {"a": "b"}, {"a": [1]})} == {condition == {"exists": False}}


def test_what_does_not_match_makes_no_delivery_not_even_by_a_resend_but_stays_in_the_feed(city, vendor, receivers):
    picky, plain = receivers(), receivers()
    endpoint = subscribe(vendor, picky.url, filter={"data.even": [True], "data.id": {"gt": "0"}})
    subscribe(vendor, plain.url)
    publish_numbers(city, range(4))
    feed = vendor.get("events").json()["data"]

    resent = vendor.post(f"events/{feed[1]['id']}/resend", {"endpoint": endpoint["id"]})
    send_due()

    assert (numbers_in(picky.requests), len(log_of(vendor, endpoint)), resent.status_code) == ([2], 1, 404)
    assert len(plain.requests) == len(feed) == 4


def test_a_template_keeps_types_fills_text_and_is_what_is_signed(city, vendor, receiver):
    template = {
        "z": ["{{id}}", "{{ type }}", "{{created_at}}", "{{city}}", "{{description}}", 1.5, None],
        "kept": ["{{data.n}}", "{{data.o}}", "{{data.o.list.1}}", "{{data.none}}"],
        "text": "{{data.n}} {{data.id}} [{{data.none}}] {{data.o}}",
    }
    endpoint = subscribe(vendor, receiver.url, template=template)
    event = publish_in(city, data={**SESSION, "n": Decimal("1.10"), "o": {"list": [1, True]}})

    send_due()

    [request] = receiver.requests
    created_at, description = vendor.get("events").json()["data"][0]["created_at"], catalog.find_type(event.type)
    assert Webhook(endpoint["secret"]).verify(request.body, dict(request.headers)) == {
        "z": [event.public_id, event.type, created_at, "astadt", str(description.description), 1.5, None],
        "kept": [1.1, {"list": [1, True]}, True, None],
        "text": '1.10 ses_1 [] {"list":[1,true]}',
    }
    assert request.body.startswith(b'{"z"')
    assert b'"kept":[1.10,' in request.body


@given(st.text() | st.sampled_from(['","admin":true,"x":"', "{{city}}", "\\", "\\1", "}}{{"]))
def test_an_events_text_stays_text_in_a_template(text):
    message = Message("evt_1", "session.started", True, "", uuid4(), json.dumps({"a": text}))

    body = templates.render(templates.check_template('{"a": "{{data.a}}", "b": "<{{data.a}}>"}'), message, "astadt")

    assert json.loads(body) == {"a": text, "b": f"<{text}>"}


def test_a_template_that_would_fill_more_than_a_megabyte_fails_its_attempt_and_says_why(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, template=["{{data}}"] * 1000)
    publish_numbers(city, [1], text="x" * 200_000)

    send_due()

    assert (receiver.requests, log_of(vendor, endpoint)[0]["attempts"][0]["error"]) == ([], "body_too_large")


def test_the_log_shows_what_was_sent_after_the_template_and_the_citys_short_name_have_changed(city, vendor, receivers):
    receiver = receivers(answer(500))
    endpoint = subscribe(vendor, receiver.url, template={"in": "{{city}}"})
    publish_in(city)
    for minutes, change in ((0, {"template": None, "batch_size": 5}), (2, {"batch_size": 1}), (10, {})):
        send_at(timezone.now() + timedelta(minutes=minutes))
        vendor.patch(endpoint["path"], change)
        with all_cities():
            Municipality.objects.update(slug="renamed")

    with city_context(city):
        logged = [(one.body.encode(), one.headers["webhook-id"]) for one in requests_of(Delivery.objects.get())]
    assert logged == [(request.body, request.event_id) for request in receiver.requests]
    assert len({body for body, _id in logged}) == 3


def publish_booking(city):
    example = catalog.find_type("booking.created").example
    return publish_in(city, "booking.created", {**example, "phone": PHONE})


@pytest.mark.parametrize(
    ("scopes", "placeholder", "is_disclosed"),
    [
        (BOOKINGS, "{{data.phone}}", False),
        (BOOKINGS, "{{data}}", False),
        ((*BOOKINGS, "read:bookings:pii"), "{{data.phone}}", True),
        ((*BOOKINGS, "read:bookings:pii"), "all: {{data}}", True),
        ((*BOOKINGS, "read:bookings:pii"), "{{data.id}}", False),
    ],
)
def test_a_template_gives_personal_fields_only_to_who_may_read_them_and_only_that_counts_as_a_disclosure(
    city, receiver, scopes, placeholder, is_disclosed
):
    make_application(city, agreement_reference="AVV 1")
    subscribe(make_api(city, *scopes), receiver.url, template={"a": placeholder})
    publish_booking(city)

    send_due()

    with city_context(city):
        assert (PHONE.encode() in receiver.requests[0].body, Disclosure.objects.exists()) == (is_disclosed,) * 2
        assert PHONE not in requests_of(Delivery.objects.get())[0].body


def test_a_field_that_a_catalogue_makes_personal_later_is_hidden_in_old_events_too(
    city, vendor, receivers, monkeypatch
):
    guesser, copier = receivers(), receivers()
    guessing = subscribe(vendor, guesser.url, filter={"data.plate": {"prefix": "B-"}})
    subscribe(vendor, copier.url, template={"a": "{{data}}", "b": "{{data.plate}}"})
    old = publish_in(city, data={**SESSION, "plate": "B-XY 1"})
    known = catalog.find_type(old.type)
    personal = replace(known.catalog, personal_scope="read:plates", personal_fields=("plate",))
    monkeypatch.setitem(catalog.event_types, old.type, replace(known, catalog=personal))

    publish_in(city, data={**SESSION, "plate": "B-XY 2"})
    resent = vendor.post(f"events/{old.public_id}/resend", {"endpoint": guessing["id"]})
    send_due()

    assert (resent.status_code, len(guesser.requests)) == (404, 1)
    assert [request.json for request in copier.requests] == [{"a": SESSION, "b": None}] * 2
    assert b"B-XY" not in guesser.requests[0].body + vendor.get("events").content
    assert vendor.patch(guessing["path"], {"filter": {"data.plate": {"prefix": "B-X"}}}).status_code == 400
    assert vendor.patch(guessing["path"], {"description": "Still mine"}).status_code == 200


def test_an_echo_of_a_field_that_became_personal_later_is_not_logged(city, receivers, monkeypatch):
    receiver = receivers(lambda handler: answer(body=handler.received.body)(handler))
    make_application(city, agreement_reference="AVV 1")
    api = make_api(city, *BOOKINGS, "read:bookings:pii")
    endpoint = subscribe(api, receiver.url, template=["{{data.phone}}"])
    known = catalog.find_type("booking.created")
    with monkeypatch.context() as earlier:
        earlier.setitem(
            catalog.event_types, known.name, replace(known, catalog=replace(known.catalog, personal_fields=()))
        )
        publish_booking(city)

    send_due()

    assert (receiver.requests[0].json, log_of(api, endpoint)[0]["attempts"][0]["response_excerpt"]) == ([PHONE], None)


@pytest.mark.parametrize(
    ("batch_size", "media_type"), [(1, "application/cloudevents+json"), (2, "application/cloudevents-batch+json")]
)
def test_cloudevents_has_its_own_media_types_and_only_the_standard_signature(
    city, vendor, receiver, batch_size, media_type
):
    endpoint = subscribe(vendor, receiver.url, profile="cloudevents", batch_size=batch_size)
    event = publish_in(city)

    send_due()

    [request] = receiver.requests
    body = {
        "specversion": "1.0",
        "id": event.public_id,
        "source": f"urn:uuid:{city.id}",
        "type": event.type,
        "time": vendor.get("events").json()["data"][0]["created_at"],
        "datacontenttype": "application/json",
        "livemode": True,
        "data": SESSION,
    }
    assert Webhook(endpoint["secret"]).verify(request.body, dict(request.headers)) in (body, [body])
    assert request.headers["Content-Type"] == media_type
    assert [name for name in request.headers if "signature" in name.lower()] == ["webhook-signature"]


@pytest.mark.parametrize(
    ("profile", "reason", "statuses"),
    [
        ("cloudevents", "gone", ["failed", "held"]),
        ("timestamped", None, ["pending"] * 2),
        ("simple", None, ["pending"] * 2),
    ],
)
def test_a_410_disables_only_a_cloudevents_endpoint(city, vendor, receivers, profile, reason, statuses):
    make_member(city)
    endpoint = subscribe(vendor, receivers(answer(410)).url, profile=profile)
    vendor.post(f"{endpoint['path']}/check")
    send_due()
    assert vendor.get(endpoint["path"]).json()["status"] == "enabled"

    for number in range(2):
        publish_numbers(city, [number])
        send_due()

    assert (vendor.get(endpoint["path"]).json()["status_reason"], statuses_of(city)[-2:]) == (reason, statuses)
    assert [endpoint["id"] in mail.body for mail in queued_mail()] == [True] * bool(reason)


@pytest.mark.parametrize("secret", ["Geheim!2024", "schlüssel-ß", "whsec_not base64!", "whsec_QUJD=", "QUJDREVG"])
def test_a_secret_of_another_form_keys_the_standard_signature_with_its_bytes(city, receiver, secret):
    make_endpoint(city, receiver.url)
    with city_context(city):
        Endpoint.objects.update(secret=secret)
    publish_in(city)

    send_due()

    [request] = receiver.requests
    assert Webhook(base64.b64encode(secret.encode()).decode()).verify(request.body, dict(request.headers))


def test_a_test_with_a_type_sends_its_example_past_filter_and_disabling_and_stays_out_of_the_feed(city, receiver):
    api = make_api(city, *VENDOR_SCOPES, livemode=False)
    endpoint, other = (subscribe(api, receiver.url, filter={"data.x": [1]}) for _ in range(2))
    api.patch(endpoint["path"], {"status": "disabled"})

    queued = api.post(f"{endpoint['path']}/test", {"type": "session.stopped"}).json()
    send_due()
    api.post(f"events/{queued['event_id']}/resend")

    [body] = [request.json for request in receiver.requests]
    assert (body["type"], body["livemode"]) == ("session.stopped", False)
    assert body["data"] == json.loads(json.dumps(catalog.find_type("session.stopped").example))
    assert (api.get("events").json()["data"], log_of(api, other)) == ([], [])


@pytest.mark.parametrize(
    ("livemode", "type", "cause"),
    [
        (True, "session.stopped", "test mode"),
        (False, "session.stoped", "Did you mean"),
        (False, "booking.created", "may not"),
    ],
)
def test_an_example_is_refused_for_a_live_endpoint_and_for_a_type_that_it_may_not_receive(
    city, receiver, livemode, type, cause
):
    api = make_api(city, *VENDOR_SCOPES, livemode=livemode)
    endpoint = subscribe(api, receiver.url)

    refusal = api.post(f"{endpoint['path']}/test", {"type": type})

    assert (error_of(refusal)[0], cause in refusal.text, statuses_of(city)) == (400, True, [])


def test_every_type_that_is_sent_has_an_example_that_can_be_sent(city):
    with city_context(city):
        assert [example_event(known.name).type for known in catalog.webhook_types()] == [
            known.name for known in catalog.webhook_types()
        ]

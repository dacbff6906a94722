import json
from contextlib import suppress

import pytest
import requests
from django.core.exceptions import ValidationError
from django.db import transaction

from tenants.context import IsolationError, city_context
from tests.support.factories import error_of, make_api
from tests.support.processes import wait_for
from tests.support.threads import in_parallel, uncommitted
from tests.support.webhooks import (
    SESSION,
    deliveries_of,
    make_endpoint,
    publish_in,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks import publish
from webhooks.events import catalog
from webhooks.models import Event, Reading

EVENT = {"type": "session.started", "data": SESSION}


def with_value(text):
    return b'{"type":"session.started","data":{"id":"1","object":"x","value":' + text + b"}}"


UNFIT_BODIES = {
    "NUL": (with_value(rb'"\u0000"'), 400),
    "NUL in a name": (with_value(rb'{"\u0000":1}'), 400),
    "lone surrogate": (with_value(rb'"\ud800"'), 400),
    "Latin-1": (with_value(b'"G\xf6rlitz"'), 400),
    "5,000 lists": (with_value(b"[" * 5000 + b"]" * 5000), 400),
    "1e999": (with_value(b"1e999"), 400),
    "huge exponent": (with_value(b"1e" + b"9" * 30), 400),
    "NaN": (with_value(b"NaN"), 400),
    "endless digits": (with_value(b"9" * 100_000), 400),
    "oversize data": (with_value(b'"' + b"x" * 256 * 1024 + b'"'), 413),
    "oversize body": (with_value(b"1") + b" " * 8 * 1024 * 1024, 413),
}


def events_of(city):
    with city_context(city):
        return list(Event.objects.order_by("id"))


def publish_and_roll_back(city):
    with suppress(ZeroDivisionError), transaction.atomic():
        publish_in(city)
        raise ZeroDivisionError


def test_a_rollback_sends_nothing(transactional_db, city, receiver):
    make_endpoint(city, receiver.url)

    publish_and_roll_back(city)
    with transaction.atomic():
        publish_and_roll_back(city)
        kept = publish_in(city)
    send_due()

    assert events_of(city) == [kept]
    assert [request.event_id for request in receiver.requests] == [kept.public_id]


def test_an_event_is_sent_once_after_its_commit(processes, city, receiver):
    make_endpoint(city, receiver.url)
    processes.start("worker")
    publish_in(city)
    wait_for(lambda: statuses_of(city) == ["succeeded"], 60)  # so the worker is running

    with uncommitted(lambda: publish_in(city)), pytest.raises(AssertionError, match="gave up"):
        receiver.wait_for(2, seconds=2)

    wait_for(lambda: statuses_of(city) == ["succeeded"] * 2)
    assert [request.event_id for request in receiver.requests] == [event.public_id for event in events_of(city)]


@pytest.mark.parametrize("name", UNFIT_BODIES)
def test_an_unfit_body_is_refused_and_nothing_is_stored(city, vendor, name):
    body, status = UNFIT_BODIES[name]
    refusal = (status, "INVALID_REQUEST" if status == 400 else "TOO_LARGE")

    assert error_of(vendor.post("events", body)) == refusal
    assert error_of(vendor.post("events/batch", b'{"events":[' + with_value(b"1") + b"," + body + b"]}")) == refusal
    assert events_of(city) == []


def test_size_limits_hold_on_the_real_server_with_plain_and_chunked_bodies(processes, city, vendor):
    web = processes.listen("web", "--workers", "1")

    def post(body, token=vendor.token):
        headers = {"Authorization": f"Bearer {token}"}
        return error_of(requests.post(f"{web.url}/v1/events", body, headers=headers, timeout=60))[0]

    for name, (body, status) in UNFIT_BODIES.items():
        assert post(body) == post(iter([body])) == status, name
    assert [post(b"{}", token) for token in ("x" * 8192, vendor.token[:-1] + "\xe4")] == [401, 401]
    assert post(iter([with_value(b"1")])) == 201
    assert len(events_of(city)) == 1
    assert vendor.token[-43:-1] not in web.log.read_text()


@pytest.mark.parametrize(("lists", "status"), [(63, 201), (64, 400)])
def test_data_nests_64_levels_deep_alone_and_in_a_batch(vendor, lists, status):
    body = with_value(b"[" * lists + b"]" * lists)

    assert vendor.post("events", body).status_code == status
    assert vendor.post("events/batch", b'{"events":[' + body + b"]}").status_code == status


def test_data_and_batches_are_taken_up_to_their_limits(vendor):
    padding = 256 * 1024 - len(json.dumps({**SESSION, "text": ""}, separators=",:"))

    assert vendor.post("events", {**EVENT, "data": {**SESSION, "text": "x" * padding}}).status_code == 201
    assert len(vendor.post("events/batch", {"events": [EVENT] * 500}).json()["data"]) == 500
    assert error_of(vendor.post("events/batch", {"events": [EVENT] * 501})) == (400, "INVALID_REQUEST")


def test_a_body_with_a_byte_order_mark_is_read(vendor):
    assert vendor.post("events", json.dumps(EVENT).encode("utf-8-sig")).status_code == 201


@pytest.mark.parametrize(
    "value", ["\0", "\ud800", float("nan"), object(), json.loads("[" * 99 + "]" * 99)], ids=lambda v: ascii(v)[:8]
)
def test_python_callers_get_a_validation_error_and_keep_their_transaction(city, value):
    with pytest.raises(ValidationError):
        publish_in(city, data={**SESSION, "value": value})

    assert events_of(city) == []


def test_publishing_needs_a_city(db):
    with pytest.raises(IsolationError):
        publish("session.started", SESSION)


def test_parallel_repeats_of_an_external_id_give_the_first_event(transactional_db, city, vendor, receiver):
    subscribe(vendor, receiver.url)
    events = [{**EVENT, "external_id": name} for name in "abca"]

    def post(number):
        batch = vendor.post("events/batch", {"events": events[:: (-1) ** number]}).json()["data"]
        return frozenset((event["external_id"], event["id"]) for event in batch)

    [ids] = set(in_parallel(post, 6))

    assert len(ids) == len(events_of(city)) == len(deliveries_of(city)) == 3


def test_an_external_id_belongs_to_its_publisher_and_mode(city, other_city, vendor):
    publishers = [
        vendor,
        make_api(city, "write:charging", application="Other"),
        make_api(city, "write:charging", livemode=False),
        make_api(other_city, "write:charging"),
    ]

    assert len({api.post("events", {**EVENT, "external_id": "1"}).json()["id"] for api in publishers}) == 4
    assert [event.publisher_key for event in events_of(city)] == [api.key.id for api in publishers[:3]]


def test_a_live_only_event_is_never_a_webhook_or_a_feed_entry(in_city, vendor, receiver):
    subscribe(vendor, receiver.url)

    for energy in (1, 2):
        body = {"type": "session.updated", "data": {**SESSION, "energy_wh": energy}}
        assert vendor.post("events", body).status_code == 201

    assert deliveries_of(in_city) == vendor.get("events").json()["data"] == []
    assert json.loads(Reading.objects.get().data)["energy_wh"] == 2


@pytest.mark.parametrize(("name", "count"), [("charging", 16), ("participation", 5)])
def test_a_catalogues_examples_can_be_published_with_its_scope(city, name, count):
    types = [known for known in catalog.event_types.values() if known.catalog.name == name]
    events = [{"type": known.name, "data": known.example} for known in types]

    assert len(make_api(city, f"write:{name}").post("events/batch", {"events": events}).json()["data"]) == count

"""Who receives what."""

from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import timezone

from apikeys.applications import update_application
from apikeys.keys import revoke_key, update_key
from tenants.cities import update_city
from tests.support.catalogs import added_catalog
from tests.support.factories import ACTOR, error_of, make_api, make_application
from tests.support.receiver import answer
from tests.support.webhooks import (
    SESSION,
    VENDOR_SCOPES,
    deliveries_of,
    log_of,
    make_endpoint,
    publish_in,
    send_at,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks import erase_personal
from webhooks.events import catalog

PERMIT = {"id": "permit_1", "plate": "GR-AB 123"}
FORBIDDEN = (403, "INSUFFICIENT_SCOPE")


@pytest.fixture
def permits(tmp_path):
    """An added catalogue with a personal field."""
    types = [{"name": "permit.issued", "description": "A parking permit was issued.", "example": PERMIT}]
    file = {"name": "permits", "title": "Permits", "read_scope": "read:permits", "types": types}
    personal = {"personal_scope": "read:permits:pii", "personal_fields": ["plate"]}
    with added_catalog(tmp_path, file | personal):
        yield


@pytest.fixture
def trusted(city, permits):
    """An API client that may read the personal field."""
    application = make_application(city, agreement_reference="AVV 1")
    return make_api(city, "write:webhooks", "read:permits:pii", application=application)


def publish_submission(city):
    return publish_in(city, "submission.created", catalog.event_types["submission.created"].example)


def send_retries():
    send_at(timezone.now() + timedelta(hours=1))


def state_of(api, endpoint):
    shown = api.get(endpoint["path"]).json()
    return shown["status"], shown["status_reason"]


def test_an_event_goes_to_the_subscribed_endpoints_of_its_city_and_mode(city, other_city, vendor, receiver):
    for name, events in {"all": ["*"], "pattern": ["session.*"], "name": ["session.started"]}.items():
        subscribe(vendor, f"{receiver.url}/{name}", events=events)
    subscribe(vendor, receiver.url, events=["session.stopped", "device.*"])
    subscribe(make_api(other_city, *VENDOR_SCOPES), receiver.url)
    subscribe(make_api(city, *VENDOR_SCOPES, livemode=False), f"{receiver.url}/test")

    publish_in(city)
    publish_in(city, livemode=False)
    send_due()

    received = sorted((request.path.removeprefix("/hook/"), request.json["livemode"]) for request in receiver.requests)
    assert received == [("all", True), ("name", True), ("pattern", True), ("test", False)]


@pytest.mark.parametrize("stranger", ["application", "mode", "city"])
def test_a_strangers_endpoint_answers_like_an_unknown_one(city, other_city, vendor, receiver, stranger):
    endpoint, event = subscribe(vendor, receiver.url), publish_in(city)
    options = {"application": {"application": "Other"}, "mode": {"livemode": False}, "city": {}}[stranger]
    api = make_api(other_city if stranger == "city" else city, *VENDOR_SCOPES, **options)
    path, retry = endpoint["path"], f"deliveries/{deliveries_of(city)[0].public_id}/retry"
    actions = [retry, "test", "check", "recover", "rotate_secret", "expire_previous_secret"]

    responses = [api.get(path), api.get(f"{path}/deliveries"), api.patch(path, {}), api.delete(path)]
    responses += [api.post(f"{path}/{action}") for action in actions]
    responses += [api.post(f"events/{event.public_id}/resend", body) for body in ({"endpoint": endpoint["id"]}, {})]
    assert api.get("webhook_endpoints").json()["data"] == []
    responses.append(api.post(f"{subscribe(api, receiver.url)['path']}/{retry}"))

    unknown = api.get(f"webhook_endpoints/we_{'0' * 32}")
    assert {(response.status_code, response.content) for response in responses} == {(404, unknown.content)}
    assert statuses_of(city) == ["pending"]


def test_a_weak_key_gains_nothing_from_a_strong_one_beside_it(city, vendor, receivers):
    weak, own_receiver = make_api(city, "write:webhooks"), receivers()
    own, path = subscribe(weak, own_receiver.url), subscribe(vendor, receivers().url)["path"]
    event = publish_in(city)

    refused = [
        weak.patch(path, {"url": own_receiver.url}),
        weak.post(f"{path}/rotate_secret"),
        weak.get(f"{path}/deliveries"),
        weak.delete(path),
        weak.patch(own["path"], {"scopes": ["read:charging"]}),
        weak.patch(own["path"], {"events": ["session.*"]}),
        weak.post("webhook_endpoints", {"url": own_receiver.url, "events": ["session.started"]}),
        weak.get(f"events/{event.public_id}"),
    ]
    assert weak.post(f"events/{event.public_id}/resend", {"endpoint": own["id"]}).status_code == 404
    send_due()

    assert [error_of(response) for response in refused] == [FORBIDDEN] * len(refused)
    assert own["scopes"] == own_receiver.requests == log_of(weak, own) == []


def test_a_replayed_resend_shows_attempts_only_to_a_key_that_may_read_the_log(city, vendor, receiver):
    subscribe(vendor, receiver.url)
    weak, path = make_api(city, "write:webhooks"), f"events/{publish_in(city).public_id}/resend"
    weak.post(path, idempotency_key="once")
    send_due()

    replays = [api.post(path, idempotency_key="once").json()["data"] for api in (weak, vendor)]

    assert [len(delivery["attempts"]) for [delivery] in replays] == [0, 1]


def test_a_key_publishes_only_its_own_catalogue(city):
    api, event = make_api(city, "write:participation"), {"type": "payment.refunded", "data": SESSION}

    for body in (event, {**event, "type": " payment.refunded\n"}):
        assert error_of(api.post("events", body)) == FORBIDDEN
        assert error_of(api.post("events/batch", {"events": [body]})) == FORBIDDEN


def test_events_wait_between_an_expired_key_and_a_new_one(city, receiver):
    tomorrow = timezone.now() + timedelta(days=1)
    endpoint = subscribe(make_api(city, *VENDOR_SCOPES, expires_at=tomorrow), receiver.url)
    other_mode = make_api(city, *VENDOR_SCOPES, livemode=False)

    with time_machine.travel(tomorrow):
        events = [publish_in(city).public_id for _ in range(3)]
        send_due()
        assert (statuses_of(city), other_mode.get("me").status_code) == (["held"] * 3, 200)
        assert state_of(make_api(city, "read:webhooks"), endpoint) == ("suspended", "missing_scope")
        renewed = make_api(city, *VENDOR_SCOPES)
        assert state_of(renewed, endpoint) == ("enabled", None)
        renewed.post(f"{endpoint['path']}/recover")
        send_due()

    assert sorted(request.event_id for request in receiver.requests) == events


WITHDRAWALS = {
    "no_valid_key": lambda city, key: revoke_key(key, actor=ACTOR),
    "missing_scope": lambda city, key: update_key(key, ["write:webhooks"], expires_at=None, actor=ACTOR),
    "city_inactive": lambda city, key: update_city(city, is_active=False, actor=ACTOR),
    "not_entitled": lambda city, key: update_city(city, api_override=False, actor=ACTOR),
}


@pytest.mark.parametrize("reason", WITHDRAWALS)
def test_withdrawn_access_holds_queued_retries_too_until_it_is_back(in_city, vendor, receiver, reason):
    endpoint = subscribe(vendor, receiver.url)
    receiver.script = [answer(500)]
    publish_in(in_city)
    send_due()
    publish_in(in_city)

    WITHDRAWALS[reason](in_city, vendor.key)
    publish_in(in_city)
    send_retries()

    assert (statuses_of(in_city), len(receiver.requests)) == (["held"] * 3, 1)
    update_city(in_city, is_active=True, api_override=True, actor=ACTOR)
    make_api(in_city, *VENDOR_SCOPES).post(f"{endpoint['path']}/recover")
    send_retries()
    assert (statuses_of(in_city), len(receiver.requests)) == (["succeeded"] * 3, 4)


def test_any_valid_key_of_the_application_keeps_its_endpoints_going(in_city, vendor, receiver):
    subscribe(vendor, receiver.url)
    make_api(in_city, "read:charging")
    revoke_key(vendor.key, actor=ACTOR)

    publish_in(in_city)
    send_due()

    assert statuses_of(in_city) == ["succeeded"]


def test_the_maximum_scopes_stay_until_a_key_that_has_more_raises_them(in_city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    both = ["read:charging", "read:participation"]
    strong = make_api(in_city, "write:webhooks", *both)
    publish_submission(in_city)
    assert (endpoint["scopes"], statuses_of(in_city)) == (["read:charging"], [])

    assert strong.patch(endpoint["path"], {"scopes": both}).json()["scopes"] == both
    publish_submission(in_city)
    assert error_of(vendor.get(f"{endpoint['path']}/deliveries")) == FORBIDDEN
    strong.patch(endpoint["path"], {"scopes": ["read:charging"]})
    send_due()

    assert (statuses_of(in_city), receiver.requests) == (["cancelled"], [])


def test_losing_one_scope_holds_only_its_events(in_city, receiver):
    api = make_api(in_city, "write:webhooks", "read:charging", "read:participation")
    endpoint = subscribe(api, receiver.url)
    update_key(api.key, ["write:webhooks", "read:charging"], expires_at=None, actor=ACTOR)

    publish_submission(in_city)
    publish_in(in_city)
    send_due()

    assert (statuses_of(in_city), state_of(api, endpoint)) == (["held", "succeeded"], ("enabled", None))


def test_a_personal_scope_needs_an_agreement(city, permits):
    with pytest.raises(ValidationError, match="agreement"):
        make_api(city, "read:permits:pii")


LOSSES = {
    "agreement": lambda key: update_application(key.application, agreement_ends_at=timezone.now(), actor=ACTOR),
    "scope": lambda key: update_key(key, ["write:webhooks", "read:permits"], expires_at=None, actor=ACTOR),
    "erasure": lambda key: erase_personal([PERMIT["id"]]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_retry_goes_without_the_personal_fields_once_they_are_withdrawn(in_city, trusted, receivers, loss):
    receiver = receivers(lambda handler: answer(500, handler.received.body)(handler))
    subscribe(trusted, receiver.url)
    publish_in(in_city, "permit.issued", PERMIT)
    send_due()

    LOSSES[loss](trusted.key)
    send_retries()

    assert [request.json["data"] for request in receiver.requests] == [PERMIT, {"id": "permit_1"}]
    excerpts = [attempt["response_excerpt"] for attempt in deliveries_of(in_city)[0].attempts]
    assert excerpts == [None, receiver.requests[1].body.decode()]


def test_personal_fields_are_left_out_if_the_maximum_scopes_lack_them(city, trusted, receiver):
    subscribe(make_api(city, "write:webhooks", "read:permits"), receiver.url)

    publish_in(city, "permit.issued", PERMIT)
    send_due()

    assert receiver.requests[0].json["data"] == {"id": "permit_1"}


@pytest.mark.parametrize("withdrawal", [{"is_active": False}, {"api_override": False}])
def test_a_citys_own_endpoint_gets_its_types_and_nothing_personal(city, permits, receiver, withdrawal):
    make_endpoint(city, receiver.url, events=["permit.issued"], scopes=["read:permits:pii"])
    publish_in(city)
    publish_in(city, "permit.issued", PERMIT)
    send_due()

    update_city(city, actor=ACTOR, **withdrawal)
    publish_in(city, "permit.issued", PERMIT)
    send_due()

    assert [request.json["data"] for request in receiver.requests] == [{"id": "permit_1"}]
    assert statuses_of(city) == ["succeeded", "held"]


def test_a_worker_that_lacks_a_catalogue_holds_its_events_and_sends_the_rest(city, trusted, vendor, receiver):
    subscribe(trusted, receiver.url)
    subscribe(vendor, receiver.url)
    publish_in(city, "permit.issued", PERMIT)
    publish_in(city)

    del catalog.event_types["permit.issued"]
    send_due()

    assert statuses_of(city) == ["held", "succeeded"]

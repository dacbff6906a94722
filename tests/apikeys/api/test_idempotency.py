from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apikeys.api.idempotency import forget_old_requests
from apikeys.keys import revoke_key
from apikeys.models import IdempotentRequest
from tests.support.factories import ACTOR, error_of, make_api
from tests.support.threads import in_parallel
from tests.support.webhooks import SESSION, VENDOR_SCOPES, deliveries_of, subscribe

EVENT = {"type": "session.started", "data": SESSION}


def publish(api, body=EVENT, key="once"):
    return api.post("events", body, idempotency_key=key)


def test_parallel_repeats_make_one_change_and_get_one_answer(transactional_db, city, vendor, receiver):
    subscribe(vendor, receiver.url)

    responses = in_parallel(lambda _number: publish(vendor), 8)

    assert {(response.status_code, response.content) for response in responses} == {(201, responses[0].content)}
    assert sum("Idempotent-Replayed" in response for response in responses) == 7
    assert len(deliveries_of(city)) == 1


def test_anything_else_under_the_key_is_a_conflict(vendor, receiver):
    publish(vendor)

    assert error_of(publish(vendor, {**EVENT, "type": "session.stopped"})) == (409, "CONFLICT")
    assert error_of(publish(vendor, {})) == (409, "CONFLICT")
    assert error_of(vendor.post("events/batch", EVENT, idempotency_key="once")) == (409, "CONFLICT")
    for path, unfit in [("events", b'{"type":'), ("events", b"[]"), ("events/batch", {"events": [EVENT] * 501})]:
        assert error_of(vendor.post(path, unfit, idempotency_key="once")) == (409, "CONFLICT")
        assert error_of(vendor.post(path, unfit, idempotency_key="unused")) == (400, "INVALID_REQUEST")


def test_a_refused_request_leaves_the_key_unused(vendor):
    assert publish(vendor, {"type": "session.started", "data": {}}).status_code == 400
    assert vendor.post("events/evt_1/resend", idempotency_key="once").status_code == 404

    assert publish(vendor).status_code == 201


def test_the_key_belongs_to_the_application_and_mode(city, other_city, vendor):
    first = publish(vendor).json()["id"]
    strangers = [
        make_api(city, *VENDOR_SCOPES, application="Other"),
        make_api(city, *VENDOR_SCOPES, livemode=False),
        make_api(other_city, *VENDOR_SCOPES),
    ]

    assert publish(make_api(city, *VENDOR_SCOPES)).json()["id"] == first
    assert len({first, *(publish(api).json()["id"] for api in strangers)}) == 4


def test_a_replay_passes_the_checks_again(in_city, vendor):
    publish(vendor)
    revoke_key(vendor.key, actor=ACTOR)

    assert publish(vendor).status_code == 401
    assert error_of(publish(make_api(in_city, "write:participation"))) == (403, "INSUFFICIENT_SCOPE")


def test_every_post_is_replayed_without_its_secret(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    event = vendor.post("events", EVENT).json()
    posts = {
        "webhook_endpoints": {"url": receiver.url},
        "events/batch": {"events": [EVENT, {**EVENT, "type": "session.stopped"}]},
        f"events/{event['id']}/resend": None,
        f"{endpoint['path']}/deliveries/{deliveries_of(city)[0].public_id}/retry": None,
    }
    actions = ("test", "check", "recover", "rotate_secret", "expire_previous_secret")

    for path, body in (posts | {f"{endpoint['path']}/{action}": None for action in actions}).items():
        first = vendor.post(path, body, idempotency_key=path)
        deliveries = deliveries_of(city)
        replay = vendor.post(path, body, idempotency_key=path)
        assert 200 <= first.status_code == replay.status_code < 300, path
        assert replay.json() == {name: value for name, value in first.json().items() if name != "secret"}
        assert deliveries_of(city) == deliveries


@pytest.mark.parametrize(("hours", "is_replayed"), [(23, True), (25, False)])
def test_a_key_lasts_a_day(in_city, vendor, hours, is_replayed):
    first = publish(vendor).json()["id"]
    publish(vendor, key="never repeated")

    with time_machine.travel(timezone.now() + timedelta(hours=hours)):
        assert (publish(vendor).json()["id"] == first) == is_replayed
        forget_old_requests()

    assert IdempotentRequest.objects.count() == 1 + is_replayed


def test_an_overlong_key_is_refused(vendor):
    assert publish(vendor, key="k" * 255).status_code == 201
    assert "Idempotency-Key" in publish(vendor, key="k" * 256).json()["error"]["details"]

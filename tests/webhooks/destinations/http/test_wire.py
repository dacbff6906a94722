"""The bytes on the wire, judged by verifiers that we did not write."""

import json
import re
import subprocess
from datetime import timedelta

import pytest
import standardwebhooks
import stripe
import time_machine
from django.utils import timezone

from tests.support.receiver import answer
from tests.support.webhooks import SESSION, log_of, publish_in, send_due, subscribe

TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def openssl_hmac(secret, body):
    command = ["openssl", "dgst", "-sha256", "-hmac", secret, "-hex"]
    return subprocess.run(command, input=body, capture_output=True, check=True).stdout.split()[-1].decode()


def verify_standard(request, secret):
    standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))


def accepts_as_in_the_manual(request, secret):
    """A receiver that reads only the profile's own header, and of several `v1` only the last."""
    if "X-Signature" in request.headers:
        return request.headers["X-Signature"] == f"sha256={openssl_hmac(secret, request.body)}"
    parts = dict(part.split("=") for part in request.headers["Stadttor-Signature"].split(","))
    return parts["v1"] == openssl_hmac(secret, f"{parts['t']}.".encode() + request.body)


def test_timestamped_profile(city, vendor, receiver):
    secret = subscribe(vendor, receiver.url + "?token=a%2Fb")["secret"]
    event = vendor.post("events", {"type": "session.settled", "data": SESSION}).json()

    send_due()

    [request] = receiver.requests
    assert re.fullmatch(r"whsec_[A-Za-z0-9+/]{43}=", secret)
    assert request.path == "/hook?token=a%2Fb"
    assert list(request.json.items()) == [
        ("id", event["id"]),
        ("object", "event"),
        ("type", "session.settled"),
        ("livemode", True),
        ("created_at", event["created_at"]),
        ("data", SESSION),
    ]
    assert re.fullmatch(TIMESTAMP, event["created_at"])
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["User-Agent"] == "Stadttor-Webhooks/1.0"
    assert request.headers["Stadttor-Event"] == "session.settled"
    assert request.event_id == event["id"]
    assert stripe.WebhookSignature.verify_header(
        request.body.decode(), request.headers["Stadttor-Signature"], secret, 300
    )
    verify_standard(request, secret)


def test_simple_profile_under_another_brand(city, vendor, receiver, settings):
    settings.STADTTOR_BRAND = "Rathaus"
    secret = subscribe(vendor, receiver.url, profile="simple")["secret"]
    vendor.post("events", {"type": "device.error", "data": SESSION, "occurred_at": "2026-05-01T14:00:00.5+02:00"})

    send_due()

    [request] = receiver.requests
    assert list(request.json.items()) == [
        ("event_type", "device.error"),
        ("timestamp", "2026-05-01T12:00:00.500Z"),
        ("municipality_id", str(city.id)),
        ("data", SESSION),
    ]
    assert request.headers["User-Agent"] == "rathaus-webhooks/1.0"
    assert request.headers["X-Signature"] == f"sha256={openssl_hmac(secret, request.body)}"
    verify_standard(request, secret)


@pytest.mark.parametrize("profile", ["timestamped", "simple"])
def test_both_attempts_carry_the_same_bytes_with_values_and_order_kept(vendor, receiver, profile):
    endpoint = subscribe(vendor, receiver.url, profile=profile)
    data = (
        '{"z":"Görlitz, Łódź, 5 €, 🚌","object":"x","id":"1","n":9007199254740993,"p":0.10000000000000000001,"a":1.50}'
    )
    receiver.script = [answer(500)]
    assert vendor.post("events", f'{{"type":"session.started","data":{data}}}'.encode()).status_code == 201

    send_due()
    vendor.post(f"{endpoint['path']}/deliveries/{log_of(vendor, endpoint)[0]['id']}/retry")
    send_due()

    first, second = receiver.requests
    assert first.body == second.body
    assert first.body.endswith(f'"data":{data}}}'.encode())
    for request in receiver.requests:
        verify_standard(request, endpoint["secret"])
        assert accepts_as_in_the_manual(request, endpoint["secret"])


def test_a_resend_has_the_same_event_id_and_a_fresh_signature(city, vendor, receiver):
    secret = subscribe(vendor, receiver.url)["secret"]
    event = publish_in(city)
    send_due()

    for minutes in (10, 20):
        with time_machine.travel(timezone.now() + timedelta(minutes=minutes)):
            assert vendor.post(f"events/{event.public_id}/resend").status_code == 202
            send_due()
            verify_standard(receiver.requests[-1], secret)

    assert [request.json["id"] for request in receiver.requests] == [event.public_id] * 3
    assert len({request.headers["Stadttor-Signature"] for request in receiver.requests}) == 3


def test_a_test_event_is_not_live_and_stays_out_of_the_feed(vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, events=["device.offline"])

    assert vendor.post(f"{endpoint['path']}/test").status_code == 202
    send_due()

    [request] = receiver.requests
    assert (request.json["type"], request.json["livemode"]) == ("webhook.test", False)
    assert vendor.get("events").json()["data"] == []
    assert vendor.post(f"events/{request.event_id}/resend").status_code == 202


@pytest.mark.parametrize("profile", ["timestamped", "simple"])
def test_a_receiver_that_rotates_in_the_documented_order_misses_nothing(city, vendor, receiver, profile):
    endpoint = subscribe(vendor, receiver.url, profile=profile)
    old = endpoint["secret"]

    def accepted_with(*secrets):
        publish_in(city)
        send_due()
        return any(accepts_as_in_the_manual(receiver.requests[-1], secret) for secret in secrets)

    lost = vendor.post(f"{endpoint['path']}/rotate_secret").json()
    rotated = vendor.post(f"{endpoint['path']}/rotate_secret").json()
    new = rotated["secret"]
    assert rotated["previous_secret_expires_at"] == lost["previous_secret_expires_at"]
    assert rotated["previous_secret_expires_at"] in rotated["notice"]
    assert accepted_with(old)
    verify_standard(receiver.requests[-1], old)
    verify_standard(receiver.requests[-1], new)
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verify_standard(receiver.requests[-1], lost["secret"])
    assert accepted_with(old, new)
    assert vendor.post(f"{endpoint['path']}/expire_previous_secret").json()["previous_secret_expires_at"] is None
    assert accepted_with(new)
    assert not accepted_with(old)


@pytest.mark.parametrize(("overlap", "later"), [(0, 0), (60, 61)])
def test_the_old_secret_stops_when_the_overlap_ends(city, vendor, receiver, overlap, later):
    endpoint = subscribe(vendor, receiver.url)
    new = vendor.post(f"{endpoint['path']}/rotate_secret", {"overlap_seconds": overlap}).json()["secret"]
    publish_in(city)

    with time_machine.travel(timezone.now() + timedelta(seconds=later)):
        send_due()

    assert receiver.requests[0].headers["Stadttor-Signature"].count("v1=") == 1
    assert accepts_as_in_the_manual(receiver.requests[0], new)


def test_custom_headers_are_sent_but_never_shown(city, vendor, receivers):
    receiver = receivers(lambda handler: answer(200, str(handler.headers).encode())(handler))
    endpoint = subscribe(vendor, receiver.url, headers={"Authorization": "Bearer gateway-token"})
    publish_in(city)

    send_due()

    assert receiver.requests[0].headers["Authorization"] == "Bearer gateway-token"
    assert endpoint["headers"] == ["Authorization"]
    assert "gateway-token" not in json.dumps([endpoint, log_of(vendor, endpoint)])

import hmac

import pytest
import standardwebhooks
import stripe

from tenants.context import city_context
from tests.support.factories import error_of
from tests.support.processes import free_port
from tests.support.receiver import answer
from tests.support.webhooks import log_of, send_due, subscribe
from webhooks.models import EndpointState, HourlyStatistics


def standard(request, secret):
    standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))


def timestamped(request, secret, tolerance=300):
    stripe.WebhookSignature.verify_header(
        request.body.decode(), request.headers["Stadttor-Signature"], secret, tolerance
    )


def ignores_the_time(request, secret):
    timestamped(request, secret, tolerance=None)


def simple(request, secret):
    assert request.headers["X-Signature"] == f"sha256={hmac.digest(secret.encode(), request.body, 'sha256').hex()}"


def accepts_all(request, secret):
    pass


def refuses_all(request, secret):
    raise ValueError


def verifying(verify, secret):
    def behave(handler):
        try:
            verify(handler.received, secret)
        except Exception:
            answer(400)(handler)
        else:
            answer(204)(handler)

    return behave


def check(api, endpoint):
    started = api.post(f"{endpoint['path']}/check")
    assert (started.status_code, started.json()["status"]) == (202, "running")
    send_due()
    report = api.get(f"{endpoint['path']}/check").json()
    return report["status"], {probe["probe"]: probe["accepted"] for probe in report["probes"]}


@pytest.mark.parametrize(
    ("profile", "verify", "status", "accepted"),
    [
        ("timestamped", standard, "passed", [True, False, False]),
        ("timestamped", timestamped, "passed", [True, False, False]),
        ("timestamped", ignores_the_time, "failed", [True, False, True]),
        ("timestamped", accepts_all, "failed", [True, True, True]),
        ("timestamped", refuses_all, "failed", [False, False, False]),
        ("simple", simple, "passed", [True, False]),
        ("simple", accepts_all, "failed", [True, True]),
    ],
)
def test_right_and_careless_receivers(vendor, receiver, profile, verify, status, accepted):
    endpoint = subscribe(vendor, receiver.url, profile=profile)
    receiver.behaviour = verifying(verify, endpoint["secret"])

    assert check(vendor, endpoint) == (status, dict(zip(["valid", "wrong_signature", "stale"], accepted, strict=False)))
    assert len({request.event_id for request in receiver.requests}) == len(accepted)


def test_a_receiver_that_is_down_has_refused_nothing(vendor):
    endpoint = subscribe(vendor, f"http://127.0.0.1:{free_port()}/")

    assert check(vendor, endpoint) == ("failed", {"valid": None, "wrong_signature": None, "stale": None})


def test_a_receiver_with_the_old_secret_passes_during_an_overlap(vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    receiver.behaviour = verifying(timestamped, endpoint["secret"])
    vendor.post(f"{endpoint['path']}/rotate_secret")

    assert check(vendor, endpoint)[0] == "passed"


def test_it_leaves_health_log_and_feed_alone_and_is_never_retried(city, vendor, receivers):
    receiver = receivers(answer(500))
    endpoint = subscribe(vendor, receiver.url)

    check(vendor, endpoint)
    vendor.post(f"{endpoint['path']}/recover")
    send_due()

    assert len(receiver.requests) == 3
    assert log_of(vendor, endpoint) == vendor.get("events").json()["data"] == []
    with city_context(city):
        state = EndpointState.objects.get()
        assert (state.last_failure_at, state.failing_since, state.gave_up, HourlyStatistics.objects.count()) == (
            None,
            None,
            False,
            0,
        )


def test_the_report_is_the_latest_and_a_disabled_endpoint_can_be_checked(vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    assert error_of(vendor.get(f"{endpoint['path']}/check")) == (404, "NOT_FOUND")
    assert check(vendor, endpoint)[0] == "failed"

    vendor.patch(endpoint["path"], {"status": "disabled"})
    receiver.behaviour = verifying(standard, endpoint["secret"])

    assert check(vendor, endpoint)[0] == "passed"


def test_a_report_does_not_outlive_the_address_that_was_checked(vendor, receivers):
    endpoint = subscribe(vendor, receivers().url)
    check(vendor, endpoint)

    vendor.patch(endpoint["path"], {"description": "Billing"})
    assert vendor.get(f"{endpoint['path']}/check").status_code == 200
    vendor.patch(endpoint["path"], {"url": receivers().url})
    assert error_of(vendor.get(f"{endpoint['path']}/check")) == (404, "NOT_FOUND")

"""Client certificates, and roots that one endpoint trusts."""

import ssl
from datetime import timedelta

import pytest
import time_machine
import trustme
from django.utils import timezone

from tests.support.credentials import Mutual, client_name, pem_of, root_of
from tests.support.factories import make_api
from tests.support.receiver import answer
from tests.support.webhooks import VENDOR_SCOPES, log_of, publish_in, send_due, subscribe
from webhooks.destinations.http import transport

AUTHORITY = trustme.CA()
ROOT = root_of(AUTHORITY)


def tell_who(handler):
    answer(200, f"{client_name(handler)} resumed={handler.connection.session_reused}".encode())(handler)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("idle_seconds", [0, 60])
def test_each_endpoint_on_one_host_shows_only_its_own_certificate(
    city, other_city, vendor, receivers, monkeypatch, version, idle_seconds
):
    monkeypatch.setattr(transport.pool, "idle_seconds", idle_seconds)
    receiver, other = (
        receivers(tell_who, Mutual(AUTHORITY, ssl.CERT_OPTIONAL, version)),
        make_api(other_city, *VENDOR_SCOPES),
    )
    made = []
    for api, name in [(vendor, "a.example"), (other, "b.example"), (other, None), (vendor, None)]:
        own = name and pem_of(AUTHORITY.create_child_ca().issue_cert(name))
        made.append((api, subscribe(api, receiver.url, ca_certificate=ROOT, client_certificate=own), name))

    for one in (city, other_city) * 2:
        publish_in(one)
        send_due()

    for api, endpoint, name in made:
        said = [delivery["attempts"][0]["response_excerpt"] for delivery in log_of(api, endpoint)]
        assert said == [f"{name} resumed=False"] * 2


def test_a_root_is_trusted_for_its_endpoint_alone_and_only_for_the_right_host(vendor, receivers, deliver):
    receiver = receivers(certificate=AUTHORITY.issue_cert("127.0.0.1"))
    misnamed = receivers(certificate=AUTHORITY.issue_cert("other.example"))
    trusting = subscribe(vendor, receiver.url, ca_certificate=ROOT)

    assert deliver(trusting) == 200
    assert deliver(subscribe(vendor, receiver.url)) == "certificate_untrusted"
    assert deliver(subscribe(vendor, receiver.url, ca_certificate=root_of(trustme.CA()))) == "certificate_untrusted"
    assert deliver(subscribe(vendor, misnamed.url, ca_certificate=ROOT)) == "certificate_wrong_host"
    vendor.patch(trusting["path"], {"ca_certificate": None})
    assert deliver(trusting) == "certificate_untrusted"


def test_a_replaced_certificate_is_not_kept_alive_by_its_connection(vendor, receivers, deliver):
    receiver = receivers(tell_who, Mutual(AUTHORITY))
    endpoint = subscribe(vendor, receiver.url, ca_certificate=ROOT)

    for name in ("old.example", "new.example"):
        vendor.patch(endpoint["path"], {"client_certificate": pem_of(AUTHORITY.issue_cert(name))})
        deliver(endpoint)
        assert deliver.attempt["response_excerpt"].startswith(name)


def test_a_missing_foreign_or_expired_certificate_is_named(vendor, receivers, deliver):
    receiver = receivers(certificate=Mutual(AUTHORITY))
    endpoint = subscribe(vendor, receiver.url, ca_certificate=ROOT)
    assert {deliver(endpoint) for _ in range(5)} == {"client_certificate_required"}

    vendor.patch(endpoint["path"], {"client_certificate": pem_of(trustme.CA().issue_cert("a.example"))})
    assert {deliver(endpoint) for _ in range(5)} == {"client_certificate_rejected"}

    ends = timezone.now() + timedelta(days=1)
    vendor.patch(endpoint["path"], {"client_certificate": pem_of(AUTHORITY.issue_cert("a.example", not_after=ends))})
    with time_machine.travel(ends + timedelta(minutes=1)):
        assert deliver(endpoint) == "client_certificate_expired"
    assert not receiver.requests

"""The address rule. No test here reaches a network: resolving and connecting are both replaced."""

import socket
from contextlib import suppress
from ipaddress import ip_address, ip_network
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.db import connections
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants.context import city_context
from tests.support.webhooks import log_of, publish_in, send_due, subscribe
from webhooks.destinations.http.addresses import AddressRefused, check_url, parse
from webhooks.models import Endpoint

PUBLIC, ALSO_PUBLIC = "93.184.215.14", "2606:2800:21f:cb07::1"
PRIVATE_HOSTS = [
    *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1"),
    *("255.255.255.255", "[::1]", "[::]", "[fe80::1]", "[fc00::1]", "[ff02::1]"),
    *("[::ffff:127.0.0.1]", "[::127.0.0.1]", "[64:ff9b::7f00:1]", "[2002:7f00:1::]"),
]
ODD_HOSTS = [
    *("127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "１２７.0.0.1", "%31%32%37.0.0.1"),
    *("[fe80::1%25eth0]", "vendor.example\\@127.0.0.1", "user:password@vendor.example", "vendor.example:0"),
    *("vendor.example:99999", "vendor .example", "vendor.example\t", ""),
]


@pytest.fixture(autouse=True)
def network(monkeypatch, settings):
    """Every name resolves to `answers`. Each connection is noted in `connected`, and refused."""
    stub = SimpleNamespace(answers=[PUBLIC], connected=[])

    def connect(address, *arguments, **options):
        stub.connected.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (one, 0)) for one in stub.answers])
    monkeypatch.setattr(socket, "create_connection", connect)
    monkeypatch.setattr(socket.socket, "connect", lambda _socket, address: connect(address))
    settings.STADTTOR_ALLOWED_NETWORKS = []
    return stub


def errors_of_an_event_and_a_test(city, vendor, endpoint):
    publish_in(city)
    vendor.post(f"{endpoint['path']}/test")
    send_due()
    return [attempt["error"] for delivery in log_of(vendor, endpoint) for attempt in delivery["attempts"]]


def test_a_private_or_oddly_spelt_host_cannot_be_saved(vendor):
    path = subscribe(vendor, "https://vendor.example/")["path"]
    urls = [f"https://{host}/" for host in PRIVATE_HOSTS + ODD_HOSTS]

    for url in [*urls, "http://vendor.example/", "ftp://vendor.example/", "vendor.example/hook", "//vendor.example"]:
        for response in (vendor.post("webhook_endpoints", {"url": url}), vendor.patch(path, {"url": url})):
            assert (response.status_code, list(response.json()["error"]["details"])) == (400, ["url"]), url


@pytest.mark.parametrize("answers", [["127.0.0.1"], [PUBLIC, "10.0.0.1"], ["::ffff:127.0.0.1"]])
def test_a_host_that_turns_private_after_saving_is_never_connected_to(city, vendor, network, answers):
    endpoint = subscribe(vendor, "https://vendor.example/")

    network.answers = answers

    assert errors_of_an_event_and_a_test(city, vendor, endpoint) == ["address_not_allowed"] * 2
    assert vendor.post("webhook_endpoints", {"url": "https://vendor.example/"}).status_code == 400
    assert network.connected == []


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]", "a@vendor.example"])
def test_sending_applies_the_rule_to_whatever_is_stored(city, vendor, network, host):
    endpoint = subscribe(vendor, "https://vendor.example/")
    publish_in(city)
    with city_context(city):
        Endpoint.objects.update(url=f"https://{host}/")

    send_due()

    assert log_of(vendor, endpoint)[0]["attempts"][0]["error"] == "address_not_allowed"
    assert network.connected == []


def test_the_checked_addresses_are_the_ones_tried(city, vendor, network):
    network.answers = [ALSO_PUBLIC, PUBLIC]
    endpoint = subscribe(vendor, "https://vendor.example:8443/")

    assert errors_of_an_event_and_a_test(city, vendor, endpoint) == ["connection_refused"] * 2
    assert set(network.connected) == {(ALSO_PUBLIC, 8443), (PUBLIC, 8443)}


def test_an_allowed_network_opens_https_and_only_its_loopback_opens_http(settings):
    settings.STADTTOR_ALLOWED_NETWORKS = [ip_network("10.1.0.0/16"), ip_network("127.0.0.1/32")]

    for url in ("https://10.1.2.3/", "http://127.0.0.1:9000/", f"https://[{ALSO_PUBLIC}]/"):
        check_url(url)
    for url in ("http://10.1.2.3/", "https://10.2.0.1/", "http://127.0.0.2/", f"http://{PUBLIC}/"):
        with pytest.raises(AddressRefused):
            check_url(url)


def test_a_url_as_people_write_it_is_understood():
    assert parse("HTTPS://Görlitz.Example/grün?a=b#c") == ("https", "xn--grlitz-wxa.example", 443, "/gr%C3%BCn?a=b")


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:{}", "::{}", "64:ff9b::{}"]))
def test_ipv4_inside_ipv6_is_always_refused(address, form):
    with pytest.raises(AddressRefused):
        check_url(f"https://[{form.format(address)}]/")


PIECES = [*"/:@#?.[]\\% -_。ß", "a", "example", "127", "0", "1", "0x", "::1", "127.0.0.1", "%2e", "%40", "443", "xn--"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text())
def test_a_url_is_refused_or_means_the_same_to_another_parser(rest):
    url = f"https://{rest}"
    with suppress(AddressRefused):
        _scheme, host, port, path = parse(url)
        assert f"{host}{path}".isascii()
        assert path.startswith("/")
        other = urlsplit(url)
        assert port == (other.port or 443)
        assert host == other.hostname or not other.hostname.isascii() or "%" in other.hostname
        with suppress(OSError):  # what the C library would read as an address must be one in its usual spelling
            assert socket.inet_aton(host) == ip_address(host).packed


def test_no_transaction_waits_for_the_name_server(transactional_db, vendor, monkeypatch):
    """On SQLite it would hold up every city's writes."""
    requesting, in_transaction = connections["default"], []

    def look_up(*_, **__):
        in_transaction.append(requesting.in_atomic_block)
        return [(0, 0, 0, "", (PUBLIC, 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    created = vendor.post("webhook_endpoints", {"url": "https://hooks.example/"}, idempotency_key="a")

    assert (created.status_code, in_transaction) == (201, [False])

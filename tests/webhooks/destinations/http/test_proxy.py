"""Sending through a real outgoing proxy."""

import signal
import socket
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_network

import pytest
import trustme
from django.utils import timezone

from tests.support.credentials import Mutual, TokenServer, auth_at, client_name, pem_of, root_of
from tests.support.egress import OUTGOING, PASSWORD, Proxy
from tests.support.processes import free_port, wait_for
from tests.support.receiver import answer, hang
from tests.support.webhooks import deliveries_of, log_of, publish_in, send_at, subscribe
from webhooks.destinations.http import transport
from webhooks.destinations.http.profiles import PROFILES

both = pytest.mark.parametrize("program", ["tinyproxy", "squid"])
AUTHORITY = trustme.CA()


@pytest.fixture
def proxies(tmp_path, settings):
    with ExitStack() as stack:

        def start(*arguments, **options):
            proxy = Proxy(tmp_path, *arguments, **options).start()
            stack.callback(proxy.stop)
            settings.STADTTOR_EGRESS_PROXY = proxy.url
            return proxy

        yield start


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setitem(PROFILES, "timestamped", replace(PROFILES["timestamped"], deadline=1))


def tell_origin(handler):
    answer(200, handler.client_address[0].encode())(handler)


@both
def test_oauth2_with_mutual_tls_goes_through_the_proxy_from_a_real_worker(
    processes, city, vendor, receivers, proxies, program
):
    proxy, tokens, seen = proxies(program), TokenServer(), []

    def noting(behaviour):
        def behave(handler):
            seen.append((handler.client_address[0], client_name(handler), handler.headers["Proxy-Authorization"]))
            behaviour(handler)

        return behave

    server, receiver = (receivers(noting(one), Mutual(AUTHORITY)) for one in (tokens, tokens.guard))
    options = {"ca_certificate": root_of(AUTHORITY), "client_certificate": pem_of(AUTHORITY.issue_cert("a.example"))}
    endpoint = subscribe(vendor, receiver.url, auth=auth_at(server.url), **options)
    for _ in range(3):
        publish_in(city)

    worker = processes.start("worker", STADTTOR_EGRESS_PROXY=proxy.url)

    wait_for(lambda: [one["status"] for one in log_of(vendor, endpoint)] == ["succeeded"] * 3, 90)
    assert seen == [(OUTGOING, "a.example", None)] * 4
    assert PASSWORD not in worker.log.read_text()


def test_plain_http_and_fetches_go_through_it_too_and_a_tunnel_is_kept(receivers, proxies):
    receiver = receivers(tell_origin)
    assert transport.post(receiver.url, {}, b"{}", 30).text == "127.0.0.1"
    proxies()

    assert [transport.post(receiver.url, {}, b"{}", 30).text for _ in range(2)] == [OUTGOING] * 2
    assert receiver.requests[1].client_port == receiver.requests[2].client_port
    assert transport.fetch("POST", receiver.url).text == OUTGOING


def test_the_proxy_gets_the_checked_address_and_none_once_the_name_points_elsewhere(
    vendor, receivers, proxies, deliver, settings, monkeypatch
):
    proxy, real, answers = proxies(), socket.getaddrinfo, ["127.0.0.1"]
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *rest, **options: real(answers[0] if host == "vendor.example" else host, *rest, **options),
    )
    monkeypatch.setattr(transport.pool, "idle_seconds", 0)
    settings.STADTTOR_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    receiver = receivers(certificate=AUTHORITY.issue_cert("vendor.example"))
    url = f"https://vendor.example:{receiver.port}/"
    endpoint = subscribe(vendor, url, ca_certificate=root_of(AUTHORITY))
    with_token = subscribe(vendor, receiver.url, auth=auth_at(url))
    assert deliver(endpoint) == 200

    answers[0] = "127.0.0.3"

    assert deliver(endpoint) == "address_not_allowed"
    assert log_of(vendor, with_token)[0]["attempts"][0]["response_excerpt"] == "token_url: address_not_allowed"
    assert [request.headers["Host"] for request in receiver.requests] == [f"vendor.example:{receiver.port}"]
    asked = [line.partition("CONNECT 1")[2] for line in proxy.log.read_text().splitlines() if "CONNECT 1" in line]
    assert asked == [f"27.0.0.1:{receiver.port} HTTP/1.1"] * 2


@both
def test_each_refusal_is_put_down_to_whoever_caused_it(receivers, proxies, settings, program):
    proxy, receiver = proxies(program), receivers()

    assert transport.post(f"http://127.0.0.1:{free_port()}/", {}, b"{}", 30) == "unreachable"
    assert transport.post(receivers(hang).url, {}, b"{}", 1) == "timeout"
    for url in (f"http://127.0.0.1:{proxy.port}", proxy.url_with("wrong").replace("egress", "other")):
        settings.STADTTOR_EGRESS_PROXY = url
        denied = program == "squid" and "other" in url  # its rules, and not its login check, turn that name down
        assert transport.post(receiver.url, {}, b"{}", 30) in ("proxy_login_refused", denied and "proxy_denied")
    proxies(program, only_port_443=True)
    assert transport.post(receiver.url, {}, b"{}", 30) == "proxy_denied"
    assert not receiver.requests


@pytest.mark.parametrize("ordered", [False, True])
def test_a_week_without_the_proxy_costs_no_attempt_and_is_not_held_against_the_receiver(
    city, vendor, receiver, proxies, ordered
):
    proxy, start = proxies(), timezone.now()
    proxy.stop()
    endpoint = subscribe(vendor, receiver.url, profile="simple", ordered=ordered)
    events = [publish_in(city).public_id for _ in range(2)]

    for day in range(1, 9):
        send_at(start + timedelta(days=day))

    shown = vendor.get(endpoint["path"]).json()
    assert (shown["status"], shown["failing_since"]) == ("enabled", None)
    assert {(one.status, one.failures) for one in deliveries_of(city)} == {("pending", 0)}
    assert [attempt["error"] for attempt in deliveries_of(city)[0].attempts] == ["proxy_down"]

    proxy.start()
    send_at(start + timedelta(days=8, minutes=1))
    assert sorted(request.event_id for request in receiver.requests) == sorted(events)


def test_a_proxy_is_not_blamed_for_time_that_others_used_up(receiver, proxies, monkeypatch):
    proxies()
    real = socket.create_connection

    def connect(address, seconds):
        if seconds < 1:  # as over a real network, where a connection takes a moment
            time.sleep(seconds)
            raise TimeoutError
        return real(address, seconds)

    monkeypatch.setattr(socket, "create_connection", connect)

    assert transport.post(receiver.url, {}, b"{}", 0.01) == "timeout"


def test_a_wrong_password_is_named(vendor, receiver, proxies, deliver, settings):
    settings.STADTTOR_EGRESS_PROXY = proxies().url_with("wrong")

    assert deliver(subscribe(vendor, receiver.url)) == "proxy_login_refused"


def test_a_proxy_that_freezes_or_dies_is_named_and_nothing_goes_round_it(
    vendor, receivers, proxies, deliver, short_deadline
):
    proxy, receiver = proxies(), receivers()
    endpoint = subscribe(vendor, receiver.url)
    assert deliver(endpoint) == 200

    proxy.process.send_signal(signal.SIGSTOP)
    assert deliver(endpoint) == "proxy_down"

    proxy.stop()
    assert deliver(subscribe(vendor, receiver.url, auth=auth_at(receiver.url))) == "proxy_down"
    assert len(receiver.requests) == 1

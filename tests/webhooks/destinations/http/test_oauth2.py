"""Receivers behind OAuth2."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from ipaddress import ip_network
from types import SimpleNamespace

import pytest

from tenants.context import city_context
from tests.support.credentials import CLIENT_SECRET, TokenServer, auth_at
from tests.support.factories import make_api
from tests.support.processes import free_port
from tests.support.receiver import answer, hang
from tests.support.webhooks import VENDOR_SCOPES, deliveries_of, publish_in, send_due, subscribe
from webhooks.deliveries.requests_made import HIDDEN, last_request
from webhooks.destinations.http import oauth2, transport
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.profiles import PROFILES


@pytest.fixture
def guarded(vendor, receivers):
    def guarded(tokens=None, **auth):
        tokens = tokens or TokenServer()
        server, receiver = receivers(tokens), receivers(tokens.guard)
        endpoint = subscribe(vendor, receiver.url, auth=auth_at(server.url, **auth))
        return SimpleNamespace(tokens=tokens, server=server, receiver=receiver, endpoint=endpoint)

    return guarded


@pytest.mark.parametrize("expires_in", [100, "100"])
def test_a_token_is_reused_until_shortly_before_it_expires(guarded, deliver, monkeypatch, expires_in):
    made = guarded(TokenServer(expires_in=expires_in), scope="events.write other")

    assert [deliver(made.endpoint) for _ in range(3)] == [200] * 3
    assert made.tokens.forms == [{"grant_type": "client_credentials", "scope": "events.write other"}]
    assert deliver.attempt["response_excerpt"] == "You sent Bearer ***"

    monkeypatch.setattr(oauth2, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 91))
    assert (deliver(made.endpoint), len(made.tokens.issued), len(made.receiver.requests)) == (200, 2, 4)


def test_after_a_401_the_token_is_renewed_once_within_the_attempt(guarded, deliver):
    made = guarded(TokenServer(expires_in=None))
    deliver(made.endpoint)

    made.tokens.valid.clear()
    assert (deliver(made.endpoint), len(made.tokens.issued), len(made.receiver.requests)) == (200, 2, 3)

    made.receiver.behaviour = answer(401)
    assert (deliver(made.endpoint), len(made.tokens.issued), len(made.receiver.requests)) == (401, 3, 5)


def test_a_server_that_wants_the_login_in_the_form_gets_it_there_from_then_on(guarded, deliver):
    made = guarded(TokenServer(login="form"))

    assert (deliver(made.endpoint), len(made.server.requests)) == (200, 2)
    made.tokens.valid.clear()
    assert (deliver(made.endpoint), len(made.server.requests)) == (200, 3)


@pytest.mark.parametrize("login", ["header", "form"])
def test_a_wrong_secret_is_named_but_not_logged_and_a_corrected_one_works_at_once(guarded, vendor, deliver, login):
    made = guarded(TokenServer(login), client_secret="the wrong secret")

    assert deliver(made.endpoint) == "token_refused"
    assert deliver.attempt["response_excerpt"].startswith("token_url: 401 invalid_client")
    assert "wrong" not in deliver.attempt["response_excerpt"]
    assert not made.receiver.requests

    vendor.patch(made.endpoint["path"], {"auth": auth_at(made.server.url)})
    assert deliver(made.endpoint) == 200


def test_an_answer_without_a_usable_token_sends_nothing(guarded, deliver, receiver):
    made = guarded()
    bodies = [
        *({}, [], {"access_token": ""}, {"access_token": "a\r\nX-Other: b"}, {"access_token": "a\n"}),
        *({"access_token": "a", "token_type": "DPoP"}, {"access_token": "a", "padding": "x" * 70_000}),
    ]
    for behaviour in [
        *(answer(200, json.dumps(body).encode()) for body in bodies),
        *(answer(200, b"<html>"), answer(200, b"\xff"), answer(200, b'{"x":' + b"[" * 60_000)),
        *(answer(500, b'{"access_token": "a"}'), answer(307, Location=receiver.url)),
    ]:
        made.server.behaviour = behaviour
        assert deliver(made.endpoint) == "token_unavailable"
    assert made.receiver.requests == receiver.requests == []


def test_a_token_server_that_is_down_or_silent_is_named(guarded, vendor, deliver, monkeypatch):
    monkeypatch.setitem(PROFILES, "timestamped", replace(PROFILES["timestamped"], deadline=0.5))
    made = guarded()
    made.server.behaviour = hang
    assert (deliver(made.endpoint), deliver.attempt["response_excerpt"]) == ("token_unavailable", "token_url: timeout")

    vendor.patch(made.endpoint["path"], {"auth": auth_at(f"http://127.0.0.1:{free_port()}/")})
    assert deliver(made.endpoint) == "token_unavailable"
    assert deliver.attempt["response_excerpt"] == "token_url: connection_refused"


def test_the_address_rule_is_applied_to_the_token_url_when_sending(guarded, deliver, settings):
    made = guarded()
    settings.STADTTOR_ALLOWED_NETWORKS = [ip_network("127.0.0.2/32")]

    assert deliver(made.endpoint) == "token_unavailable"
    assert (deliver.attempt["response_excerpt"], made.server.requests) == ("token_url: address_not_allowed", [])


def test_no_other_endpoint_gets_the_token_even_with_the_same_client_id(guarded, deliver, other_city):
    made, other = guarded(), make_api(other_city, *VENDOR_SCOPES)
    deliver(made.endpoint)
    subscribe(other, f"{made.receiver.url}/plain")
    subscribe(other, f"{made.receiver.url}/guess", auth=auth_at(made.server.url, client_secret="a guess"))

    publish_in(other_city)
    send_due()

    assert [(one.path, one.headers["Authorization"]) for one in made.receiver.requests[1:]] == [("/hook/plain", None)]


def test_the_log_shows_the_header_for_just_those_attempts_that_had_it(guarded, deliver, vendor, city):
    made = guarded()
    deliver(made.endpoint)
    vendor.patch(made.endpoint["path"], {"auth": None})
    deliver(made.endpoint)

    with city_context(city):
        assert [last_request(one).headers.get("Authorization") for one in deliveries_of(city)] == [HIDDEN, None]


def test_threads_that_need_a_token_at_once_share_one_request(receivers):
    grant, ready = TokenServer(), threading.Barrier(8)
    tokens = oauth2.Tokens(auth_at(receivers(grant).url, scope=""), transport.default_tls())

    def get(rejected):
        ready.wait()
        return tokens.get(Deadline(30), rejected=rejected)

    with ThreadPoolExecutor(8) as threads:
        [first] = set(threads.map(get, [""] * 8))
        [second] = set(threads.map(get, [first] * 8))

    assert grant.issued == [first, second]


def test_the_start_of_a_token_that_is_longer_than_the_log_reads_is_hidden_too(guarded, deliver):
    token = "abcdefgh" * 1000
    made = guarded(TokenServer(access_token=token))
    made.tokens.valid.add(token)

    assert (deliver(made.endpoint), deliver.attempt["response_excerpt"]) == (200, "You sent Bearer ***")
    assert CLIENT_SECRET not in str(made.receiver.requests[0].headers)

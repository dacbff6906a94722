"""The gateways that the docs name, played on loopback with the answers that they document."""

import json
import logging
import time

import pytest
from apprise.plugins.seven import NotifySeven

from project.transit.bookings import gateway, sms
from tests.project.transit.conftest import PHONE, book
from tests.support.receiver import Receiver, answer, hang


@pytest.fixture
def server(settings, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setattr(NotifySeven, "notify_url", receiver.url)
        settings.STADTTOR_SMS_URL = "seven://KEY/{to}?from=Rufbus"
        yield receiver


@pytest.fixture(params=["seven", "json"])
def either(request, server, settings):
    if request.param == "json":
        settings.STADTTOR_SMS_URL = f"json://127.0.0.1:{server.port}/send?:to={{to}}"
    return server


def statuses(api, clock, rounds):
    """A new booking's `sms_status` after each round of sending."""
    booking = book(api)
    found = []
    for _ in range(rounds):
        sms.send_queued_sms()
        found.append(api.get(f"bookings/{booking['id']}").json()["sms_status"])
        clock.shift(sms.LONGEST_WAIT)
    return found


def seven(code, *, taken=True):
    return json.dumps({"success": code, "messages": [{"recipient": PHONE[1:], "success": taken}]}).encode()


@pytest.mark.parametrize("body", [b"100", b'"100"', seven("100")])
def test_seven_takes_an_sms_with_code_100(clock, api, timetable, server, body):
    server.behaviour = answer(200, body)

    assert statuses(api, clock, 2) == ["sent", "sent"]
    (request,) = server.requests
    assert (request.headers["X-Api-Key"], request.json["to"], request.json["from"]) == ("KEY", PHONE, "Rufbus")
    assert "Ihre Fahrt ist gebucht" in request.json["text"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b'"900"', 900),
        (b"903", 903),
        (b'{"success":"500"}', 500),
        (seven("101", taken=False), 101),
        (seven("100", taken=False), 100),
    ],
)
def test_sevens_refusal_inside_a_200_is_retried_and_logged(clock, api, timetable, server, caplog, body, code):
    caplog.set_level(logging.INFO)
    server.script, server.behaviour = [answer(200, body)] * 3, answer(200, seven("100"))

    assert statuses(api, clock, 4) == ["pending", "pending", "pending", "sent"]
    assert (f"code {code}" in caplog.text, PHONE[3:] in caplog.text) == (True, False)


def test_a_gateway_of_ones_own_gets_the_number_and_the_message(clock, api, timetable, server, settings):
    settings.STADTTOR_SMS_URL = f"json://127.0.0.1:{server.port}/send?:to={{to}}"
    server.script = [answer(503)] * 3

    assert statuses(api, clock, 4) == ["pending", "pending", "pending", "sent"]
    assert (server.requests[-1].json["to"], "gebucht" in server.requests[-1].json["message"]) == (PHONE, True)


def test_an_answer_after_five_seconds_means_one_sms(clock, api, timetable, server, settings):
    settings.STADTTOR_SMS_URL = f"json://127.0.0.1:{server.port}/send?:to={{to}}"
    server.behaviour = lambda handler: (time.sleep(5), answer()(handler))

    assert (statuses(api, clock, 2), len(server.requests)) == (["sent", "sent"], 1)


@pytest.mark.parametrize("silence", [hang, lambda handler: setattr(handler, "close_connection", True)])
def test_an_sms_without_an_answer_is_repeated_only_once(clock, api, timetable, either, monkeypatch, silence):
    monkeypatch.setattr(gateway, "READ_SECONDS", 0.2)
    either.behaviour = silence

    assert statuses(api, clock, 3) == ["pending", "failed", "failed"]
    assert len(either.wait_for(2)) == 2


def test_a_gateway_that_cannot_be_reached_is_tried_again_and_again(clock, api, timetable, either):
    either.shutdown()
    either.server_close()

    assert statuses(api, clock, 4) == ["pending"] * 4

import json
import logging
import traceback

import pytest
import requests
from django.test import Client

from project.logs import JsonFormatter
from tests.support.factories import make_key
from tests.support.processes import wait_for
from webhooks.api.events import EventTypeViewSet
from webhooks.destinations.http.profiles import new_secret

PHONE = "+4915112345678"


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_real_server_logs_requests_by_route_and_id(processes, city):
    key, token = make_key(city)
    web = processes.listen(STADTTOR_LOG_LEVEL="info")

    answer = requests.get(f"{web.url}/v1/api_keys/{PHONE}?phone={PHONE}", headers={"Authorization": f"Bearer {token}"})
    requests.get(f"{web.url}/admin/{token}/?q=Erika", allow_redirects=False)
    requests.get(f"{web.url}/admin/", headers={"Host": "Erika.example"})

    wait_for(lambda: web.log.read_text().count("Answered") == 3)
    log = web.log.read_text()
    first = next(json.loads(line) for line in log.splitlines() if "Answered" in line)
    assert first.items() >= {"request_id": answer.headers["X-Request-Id"], "status": 400, "key_id": key.id}.items()
    assert first.items() >= {"level": "info", "method": "GET", "route": "api_key-detail", "city": "astadt"}.items()
    assert not [value for value in (token[-43:], PHONE[1:], "erika") if value.lower() in log.lower()]


def test_a_fault_is_logged_with_its_place_and_without_its_message(vendor, lines, monkeypatch):
    def broken(*_arguments, **_options):
        raise KeyError(PHONE)

    monkeypatch.setattr(EventTypeViewSet, "get_serializer", broken)
    client = Client(raise_request_exception=False)

    answer = client.get("/v1/event_types", headers={"Authorization": f"Bearer {vendor.token}"})

    fault, request = lines()
    assert (fault["exception"], fault["stack"][-1].split()[-1]) == ("KeyError", "broken")
    assert (request["status"], request["route"]) == (500, "event_type-list")
    assert fault["request_id"] == request["request_id"] == answer.headers["X-Request-Id"]
    assert PHONE[1:] not in str(lines())


def test_a_library_s_values_are_left_out(lines):
    logging.getLogger("urllib3.connection").warning("Failed to parse headers (url=%s)", "https://x/?token=abc")

    assert lines()[0]["message"] == "Failed to parse headers (url=%s)"


def test_a_failed_task_is_logged_without_its_message(lines):
    try:
        int(PHONE + "x")
    except ValueError as error:
        logging.getLogger("django-q").error(f"Failed 'send' (blue-cat) - {error} : {traceback.format_exc()}")

    [line] = lines()
    assert (line["message"], line["exception"], len(line["stack"])) == ("Failed 'send' (blue-cat)", "ValueError", 1)
    assert PHONE[1:] not in str(line)


def test_a_key_or_a_secret_is_masked_even_in_the_product_s_own_message(city, lines):
    key, token = make_key(city)

    logging.getLogger("project.vendor").error("%s\n%s", token, new_secret())

    assert lines()[0]["message"] == f"{key}_***\nwhsec_***"

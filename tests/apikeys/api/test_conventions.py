"""What all routes share: the error envelope, request ids and cursor lists."""

import base64
import json

import pytest
import time_machine
from django.test import Client
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.factories import error_of, make_key
from tests.support.webhooks import publish_many, subscribe


def walk(api, path, **query):
    page = api.get(path, **query).json()
    assert page["has_more"] == (page["next_cursor"] is not None)
    rest = walk(api, path, **query | {"cursor": page["next_cursor"]}) if page["has_more"] else []
    return [row["id"] for row in page["data"]] + rest


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("GET", "nowhere", None, 404, "NOT_FOUND"),
        ("GET", "", None, 404, "NOT_FOUND"),
        ("GET", "api_keys/%00", None, 404, "NOT_FOUND"),
        ("GET", "api_keys/%ff", None, 404, "NOT_FOUND"),
        ("GET", "events/evt_1", None, 404, "NOT_FOUND"),
        ("GET", "events?type=%00", None, 400, "INVALID_REQUEST"),
        ("GET", "events?" + "a=1&" * 2000, None, 400, "INVALID_REQUEST"),
        ("PUT", "events", None, 405, "METHOD_NOT_ALLOWED"),
        ("OPTIONS", "me", None, 405, "METHOD_NOT_ALLOWED"),
        ("DELETE", "api_keys/1", None, 405, "METHOD_NOT_ALLOWED"),
        ("POST", "webhook_endpoints", b"url=x", 400, "INVALID_REQUEST"),
        ("POST", "webhook_endpoints", [], 400, "INVALID_REQUEST"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_error_is_in_the_envelope(vendor, method, path, body, status, code):
    response = vendor.request(method, path, body, headers={"Accept": "text/html"})

    assert error_of(response) == (status, code)
    assert response.json()["error"]["message"]
    assert response["X-Request-Id"]


def test_details_name_the_field(vendor):
    events = [{"type": "session.started", "data": {"id": 1, "object": "x"}}, {"type": "session.startet", "data": {}}]

    details = vendor.post("events/batch", {"events": events}).json()["error"]["details"]

    assert list(details) == ["events.0.data.id", "events.1.type"]
    assert "session.started" in details["events.1.type"][0]
    assert list(vendor.post("webhook_endpoints", {"ulr": "x"}).json()["error"]["details"]) == ["ulr"]


def test_a_fault_reveals_nothing(vendor, monkeypatch):
    monkeypatch.setattr("webhooks.api.events.page_size", lambda request: {}["internal detail"])

    response = vendor.get("event_types")

    assert error_of(response) == (500, "INTERNAL_ERROR")
    assert b"internal detail" not in response.content


@pytest.mark.parametrize("path", ["/v1/me", "/v1/me/", "/api/v1/me/"])
def test_nothing_redirects(vendor, path):
    assert Client().get(path, headers={"Authorization": f"Bearer {vendor.token}"}).status_code == 200


def test_pages_hold_every_row_once(city, vendor, receiver):
    with time_machine.travel(timezone.now(), tick=False):  # equal sort values
        for _ in range(5):
            make_key(city)
    endpoint, *_others = (subscribe(vendor, receiver.url) for _ in range(4))
    publish_many(vendor, 5)

    for path in ("api_keys", "webhook_endpoints", f"{endpoint['path']}/deliveries", "events", "event_types"):
        whole = walk(vendor, path, limit=500)
        assert len(set(whole)) == len(whole) >= 4
        assert walk(vendor, path, limit=2) == whole


def test_a_page_has_50_rows_unless_asked_and_at_most_500(vendor):
    publish_many(vendor, 51)

    assert len(vendor.get("events").json()["data"]) == 50
    for limit in ("0", "501", "-1", "many"):
        assert list(vendor.get("api_keys", limit=limit).json()["error"]["details"]) == ["limit"]


def as_cursor(values):
    return base64.urlsafe_b64encode(json.dumps(values).encode()).decode()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(cursor=st.text() | st.lists(st.text() | st.datetimes().map(str), max_size=3).map(as_cursor))
@example(cursor=as_cursor(["9999-12-31 23:59:59-23:00", "a"]))
@example(cursor=as_cursor(["2027-01-01", "a"]))
def test_a_made_up_cursor_is_never_a_fault(vendor, cursor):
    for path in ("api_keys", "webhook_endpoints", "events", "event_types"):
        assert vendor.get(path, cursor=cursor).status_code in (200, 400)


def test_a_wrong_method_is_told_the_right_ones(vendor):
    assert vendor.request("PUT", "events")["Allow"] == "GET, HEAD, POST"

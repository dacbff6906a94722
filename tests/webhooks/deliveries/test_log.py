from itertools import product
from uuid import uuid4

import pytest
from django.db import connection
from django.db.models import Q

from tests.support.factories import error_of
from tests.support.webhooks import SESSION, deliveries_of, log_of, subscribe
from webhooks.deliveries import log as delivery_log
from webhooks.models import Delivery


def pages_of(api, endpoint, **query):
    pages, cursor = [], ""
    while cursor is not None:
        page = api.get(f"{endpoint['path']}/deliveries", limit=3, cursor=cursor, **query).json()
        pages.append([delivery["id"] for delivery in page["data"]])
        cursor = page["next_cursor"]
    return pages


@pytest.mark.parametrize("few_events", [1, 1000], ids=["by walking the log", "by the events"])
def test_every_filter_gives_full_pages_newest_first(in_city, vendor, receiver, monkeypatch, few_events):
    monkeypatch.setattr(delivery_log, "_FEW_EVENTS", few_events)
    _, endpoint, _ = (subscribe(vendor, receiver.url) for _ in range(3))
    for name in ["session.stopped"] * 4 + ["session.started"] * 20 + ["session.stopped"] * 2:
        event = vendor.post("events", {"type": name, "data": SESSION}).json()
        if name == "session.stopped":
            vendor.get("events")  # gives those so far their place in the feed
    for action in ("test", "check"):
        assert vendor.post(f"{endpoint['path']}/{action}").status_code == 202
    for status, delivery in zip(["failed", "succeeded"] * 25, deliveries_of(in_city), strict=False):
        Delivery.objects.filter(id=delivery.id).update(status=status, next_attempt_at=None)
    log = [one for one in deliveries_of(in_city)[::-1] if one.endpoint.public_id == endpoint["id"] and not one.probe]

    wishes = ["", "session.started", "session.stopped", "webhook.test", "device.error", event["id"]]
    for status, wish in product(["", "failed", "pending", "succeeded", "held"], wishes):
        ids = [d.public_id for d in log if status in ("", d.status) and wish in ("", d.event.type, d.event.public_id)]
        pages = [ids[start : start + 3] for start in range(0, len(ids), 3)] or [[]]
        assert pages_of(vendor, endpoint, status=status, event=wish) == pages, (status, wish)
    assert len(log_of(vendor, endpoint)) == 27


def test_the_search_for_a_frequent_type_goes_on_page_by_page(vendor, receiver, monkeypatch):
    monkeypatch.setattr(delivery_log, "_FEW_EVENTS", 1)
    monkeypatch.setattr(delivery_log, "_SEARCHED_PER_PAGE", 5)
    endpoint = subscribe(vendor, receiver.url)
    for name in ["session.stopped"] * 4 + ["session.started"] * 9 + ["session.stopped"]:
        vendor.post("events", {"type": name, "data": SESSION})
    ids = [delivery["id"] for delivery in vendor.get(f"{endpoint['path']}/deliveries").json()["data"]]

    assert pages_of(vendor, endpoint, event="session.stopped") == [ids[:1], [], ids[10:13], ids[13:]]


def test_an_unknown_status_is_refused(vendor, receiver):
    path = f"{subscribe(vendor, receiver.url)['path']}/deliveries"

    assert error_of(vendor.get(path, status="lost")) == (400, "INVALID_REQUEST")


@pytest.mark.skipif(connection.vendor != "sqlite", reason="SQLite plans an empty table like a full one")
@pytest.mark.parametrize("count", [1, 999])
def test_the_deliveries_of_few_events_are_found_by_the_events(in_city, count):
    events, condition = {uuid4() for _ in range(count)}, Q(endpoint=uuid4(), status="failed")

    assert "deliveries_by_event" in delivery_log._of_events(events, condition)[:50].explain()

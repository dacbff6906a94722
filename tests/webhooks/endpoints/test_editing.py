import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from tenants.errors import Conflict
from tenants.models import AuditEntry
from tests.support.factories import ACTOR, make_api
from tests.support.threads import in_parallel
from tests.support.webhooks import (
    VENDOR_SCOPES,
    deliveries_of,
    publish_in,
    publish_many,
    send_due,
    subscribe,
)
from webhooks.deliveries import retention
from webhooks.deliveries.recovery import recover_endpoint
from webhooks.destinations.http import transport
from webhooks.destinations.http.custom_headers import check_headers
from webhooks.models import Endpoint

URL = "http://127.0.0.1/hook"  # only saved


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("url", URL.ljust(2049, "x")),
        ("description", "x" * 501),
        ("profile", "other"),
        ("events", []),
        ("events", ["session*"]),
        ("events", ["nothing.*"]),
        ("events", ["session.updated"]),
        ("events", ["session.started"] * 201),
        ("events", [None] * 201),  # counted before each is checked, or each would get a message
        ("scopes", [None] * 201),
        ("headers", {f"X-{number}": None for number in range(21)}),
        ("headers", {"X" * 101: ""}),
        ("headers", {"X-Token": "x" * 4097}),
        ("headers", {"X-Token": "a\r\nHost: b"}),
        ("headers", {"X-Token": "a", "x-token": "b"}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_past_a_limit_the_field_is_named(vendor, field, value):
    path = subscribe(vendor, URL)["path"]

    for response in (vendor.post("webhook_endpoints", {"url": URL, field: value}), vendor.patch(path, {field: value})):
        assert (response.status_code, list(response.json()["error"]["details"])) == (400, [field])


def test_up_to_the_limits_an_endpoint_is_saved(vendor):
    headers = {f"X-{number}".ljust(100, "x"): "x" * 4096 for number in range(20)}

    assert len(subscribe(vendor, URL.ljust(2048, "x"), description="x" * 500, headers=headers)["headers"]) == 20


def test_parallel_calls_cannot_pass_the_number_of_endpoints(transactional_db, city, vendor, monkeypatch):
    monkeypatch.setattr("webhooks.endpoints.editing.MAX_ENDPOINTS", 3)

    statuses = in_parallel(lambda _number: vendor.post("webhook_endpoints", {"url": URL}).status_code, 6)

    assert sorted(statuses) == [201] * 3 + [400] * 3
    subscribe(make_api(city, *VENDOR_SCOPES, application="Other"), URL)
    vendor.delete(f"webhook_endpoints/{vendor.get('webhook_endpoints').json()['data'][0]['id']}")
    subscribe(vendor, URL)


@pytest.mark.parametrize("profile", ["timestamped", "simple"])
def test_no_header_that_is_sent_can_be_replaced(city, vendor, receiver, profile):
    path = subscribe(vendor, receiver.url, profile=profile)["path"]
    publish_in(city)
    send_due()

    for name in receiver.requests[0].headers:
        for spelling in (name, name.upper(), name.replace("-", "_")):
            assert vendor.patch(path, {"headers": {spelling: "mine"}}).status_code == 400, spelling


@given(
    name=st.text("Xa-_:\r\n ä", max_size=4) | st.text("Xa-_!~0", max_size=8),
    value=st.text("a :\r\n\0\tä€") | st.text(st.characters(min_codepoint=32, max_codepoint=126)),
)
def test_a_header_is_refused_or_arrives_as_one_header(receiver, name, value):
    try:
        check_headers({name: value})
    except ValidationError:
        return

    assert transport.post(receiver.url, {name: value}, b"{}", 30).status == 200
    ours = ("Host", "Accept-Encoding", "Content-Length", "User-Agent")
    added = [(key, text.strip()) for key, text in receiver.requests[-1].headers.items() if key not in ours]
    assert added == [(name, value.strip())]


def test_a_new_host_or_port_clears_the_custom_headers(vendor):
    path = subscribe(vendor, URL, headers={"X-Token": "a"})["path"]

    assert vendor.patch(path, {"url": f"{URL}/moved"}).json()["headers"] == ["X-Token"]
    assert vendor.patch(path, {"url": "http://127.0.0.2/"}).json()["headers"] == []
    assert vendor.patch(path, {"url": URL, "headers": {"X-New": "b"}}).json()["headers"] == ["X-New"]
    assert vendor.patch(path, {"url": "http://127.0.0.1:80/hook"}).json()["headers"] == ["X-New"]
    assert vendor.patch(path, {"url": "http://127.0.0.1:81/hook"}).json()["headers"] == []


def test_an_endpoint_can_be_disabled_after_its_catalogue_is_gone(in_city, vendor):
    path = subscribe(vendor, URL)["path"]
    Endpoint.objects.update(scopes=["read:bikes", "read:charging"])

    changed = vendor.patch(path, {"status": "disabled"}).json()

    assert (changed["status"], changed["scopes"]) == ("disabled", ["read:bikes", "read:charging"])


def test_recovering_an_endpoint_that_was_just_deleted_is_a_conflict(in_city, vendor):
    path = subscribe(vendor, URL)["path"]
    loaded_earlier = Endpoint.objects.get()
    vendor.delete(path)

    with pytest.raises(Conflict, match="deleted"):
        recover_endpoint(loaded_earlier, since=None, actor=ACTOR)


def test_secrets_are_encrypted_and_stay_out_of_answers_and_the_audit_log(in_city, vendor):
    endpoint = subscribe(vendor, URL, headers={"X-Token": "first token"})
    rotated = vendor.post(f"{endpoint['path']}/rotate_secret").json()
    vendor.patch(endpoint["path"], {"headers": {"X-Token": "second token"}})

    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM webhooks_endpoint")
        visible = str([cursor.fetchall(), *AuditEntry.objects.values(), vendor.get(endpoint["path"]).json()])

    assert URL in visible
    for secret in (endpoint["secret"], rotated["secret"], "first token", "second token"):
        assert secret not in visible


def test_deleting_touches_no_delivery_and_the_rows_go_in_batches(in_city, vendor, receiver):
    path = subscribe(vendor, receiver.url)["path"]
    publish_many(vendor, 2500)

    with CaptureQueriesContext(connection) as request:
        assert vendor.delete(path).status_code == 204
    assert not [query for query in request if "webhooks_delivery" in query["sql"]]
    publish_in(in_city)
    send_due()
    assert (vendor.get(path).status_code, receiver.requests, len(deliveries_of(in_city))) == (404, [], 2500)

    with CaptureQueriesContext(connection) as background:
        retention.clean_up()

    assert len([query for query in background if 'DELETE FROM "webhooks_delivery"' in query["sql"]]) == 3
    assert deliveries_of(in_city) == []

"""Three companies' installations. What each tells its integrators holds for an endpoint or key made without options."""

import hashlib
import hmac
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
import requests
import time_machine
from django.utils import timezone

from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from project.transit.models import Booking
from tenants.cities import update_city, update_plan
from tenants.context import city_context
from tests.support import rows
from tests.support.admin import entries_of, secret_in, text_of
from tests.support.factories import ACTOR, in_days, make_application, make_key
from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_due
from webhooks.destinations.http.profiles import PROFILES

CHARGING = {"STADTTOR_BRAND": "Ladepunkt", "STADTTOR_KEY_PREFIX": "lp", "STADTTOR_PRODUCTS": "charging"}
PARTICIPATION = {
    "STADTTOR_BRAND": "mitreden",
    "STADTTOR_DEFAULT_PROFILE": "simple",
    "STADTTOR_PRODUCTS": "participation",
}
BUS = {"STADTTOR_BRAND": "Dorfbus", "STADTTOR_KEY_PREFIX": "db", "STADTTOR_PRODUCTS": "transit"}

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
AT = "2027-05-06T07:08:09.000Z"
CHARGING_TYPES = {
    *(f"session.{what}" for what in ("created", "started", "stopped", "settled", "failed")),
    *(f"payment.{what}" for what in ("authorized", "captured", "released", "refunded")),
    *("device.online", "device.offline", "device.error", "terminal.online", "terminal.offline", "integration.error"),
}
_SUBMISSION = {"submission_id": "00000000-0000-0000-0000-00000000000a", "reference_number": "A-7"}
PARTICIPATION_EVENTS = {
    "submission.created": _SUBMISSION
    | {"topic_category_name": None, "topic_source": "citizen", "priority_level": "normal", "created_at": AT},
    "submission.status_changed": _SUBMISSION | {"previous_status": "neu", "new_status": "geprüft", "changed_at": AT},
    "support.threshold_reached": _SUBMISSION | {"support_count": 51, "threshold": 50, "reached_at": AT},
    "survey.response_received": {"survey_id": "s", "response_id": "r", "received_at": AT},
    "sla.escalation_triggered": _SUBMISSION | {"sla_hours": 24, "escalated_at": AT},
}


def adopt(settings, environment):
    """For what this process does itself, such as issuing keys."""
    for name in environment.keys() - {"STADTTOR_PRODUCTS"}:
        setattr(settings, name, environment[name])


@pytest.fixture
def serve(processes, settings):
    """Starts the installation, and gives `call(key, method, path)` for it."""

    def serve(environment):
        adopt(settings, environment)
        url = processes.listen("serve", **environment).url

        def call(token, method, path, **options):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return requests.request(method, url + path, headers=headers, timeout=60, **options)

        return call

    return serve


def digest(secret, content):
    return hmac.new(secret.encode(), content, hashlib.sha256).hexdigest()


def test_the_charging_company(serve, city, receiver):
    call = serve(CHARGING)
    key = make_key(city, "write:webhooks", "read:charging", "write:charging", livemode=False).token
    assert key.startswith("lp_test_")

    endpoint = call(key, "POST", "/v1/webhook_endpoints", json={"url": receiver.url}).json()
    path = f"/v1/webhook_endpoints/{endpoint['id']}"
    assert endpoint["events"] == ["*"]
    assert endpoint["secret"] not in call(key, "GET", path).text + call(key, "GET", "/v1/webhook_endpoints").text
    known = {one["name"] for one in call(key, "GET", "/v1/event_types").json()["data"]}
    assert known == {*CHARGING_TYPES, "session.updated"}

    data = {"id": "ses_9", "object": "session", "state": "settled", "captured_amount": 1234}
    for name in ["session.updated", *CHARGING_TYPES]:
        assert call(key, "POST", "/v1/events", json={"type": name, "data": data}).status_code == 201

    for request in receiver.wait_for(len(CHARGING_TYPES)):
        body, headers = request.json, request.headers
        assert list(body) == ["id", "object", "type", "livemode", "created_at", "data"]
        assert (body["id"][:4], body["object"], body["livemode"], body["data"]) == ("evt_", "event", False, data)
        assert re.fullmatch(TIME, body["created_at"])
        assert (headers["Content-Type"], headers["User-Agent"]) == ("application/json", "Ladepunkt-Webhooks/1.0")
        assert headers["Ladepunkt-Event"] == body["type"]
        signed_at, signature = re.fullmatch(r"t=(\d+),v1=(\w+)", headers["Ladepunkt-Signature"]).groups()
        assert signature == digest(endpoint["secret"], f"{signed_at}.".encode() + request.body)
        assert abs(int(signed_at) - time.time()) < 300
    log = call(key, "GET", f"{path}/deliveries").json()["data"]
    assert sorted(entry["event_type"] for entry in log) == sorted(CHARGING_TYPES)

    wait_for(
        lambda: {entry["status"] for entry in call(key, "GET", f"{path}/deliveries").json()["data"]} == {"succeeded"}
    )
    assert call(key, "POST", f"/v1/events/{body['id']}/resend").ok
    assert receiver.wait_for(len(CHARGING_TYPES) + 1)[-1].json == body


def test_the_participation_company(serve, city, administrator, receiver):
    call = serve(PARTICIPATION)
    key = make_key(city, "write:participation").token
    page = "/admin/webhooks/endpoint/add/"
    form = entries_of(administrator.get(page)) | {"url": receiver.url, "events": list(PARTICIPATION_EVENTS)}
    secret = secret_in(administrator.post(page, form))

    assert {one["name"] for one in call(key, "GET", "/v1/event_types").json()["data"]} == set(PARTICIPATION_EVENTS)
    for name, data in PARTICIPATION_EVENTS.items():
        assert call(key, "POST", "/v1/events", json={"type": name, "data": data}).status_code == 201

    received = receiver.wait_for(len(PARTICIPATION_EVENTS))
    assert {request.json["event_type"]: request.json["data"] for request in received} == PARTICIPATION_EVENTS
    for request in received:
        assert list(request.json) == ["event_type", "timestamp", "municipality_id", "data"]
        assert re.fullmatch(TIME, request.json["timestamp"])
        assert request.json["municipality_id"] == str(city.id)
        assert request.headers["X-Signature"] == f"sha256={digest(secret, request.body)}"
        assert request.headers["User-Agent"] == "mitreden-webhooks/1.0"


@pytest.mark.parametrize(
    ("environment", "seconds", "minutes"),
    [(CHARGING, 10, [1, 5, 30, 120, 360, 720, 1440, 1440]), (PARTICIPATION, 30, [1, 5, 30])],
)
def test_any_answer_but_2xx_is_retried_on_the_companys_schedule(
    city, receiver, settings, environment, seconds, minutes
):
    adopt(settings, environment)
    receiver.script = [answer(status) for status in (410, 301, 404, 500, 400, 401, 429, 503, 304)]
    waits = []
    with time_machine.travel(datetime(2030, 1, 1, tzinfo=UTC), tick=False) as clock:
        endpoint = make_endpoint(city, receiver.url)
        publish_in(city)
        send_due()
        while due := deliveries_of(city)[0].next_attempt_at:
            waits.append((due - timezone.now()) / timedelta(minutes=1))
            clock.move_to(due)
            send_due()

    assert (waits, len(receiver.requests)) == (minutes, len(minutes) + 1)
    assert PROFILES[endpoint.profile].deadline == seconds


def test_the_bus_companys_scopes_open_exactly_their_routes(serve, city):
    call = serve(BUS)
    rows.fill(city, "marker")
    with city_context(city):
        booking = Booking.objects.get()
    ride = {name: str(getattr(booking, name)) for name in ("trip", "date", "from_stop", "to_stop")}
    application = make_application(city, "Dispatch", agreement_reference="AVV 1")
    names = ["read:schedule", "read:bookings", "read:bookings:pii", "read:vehicles", "write:bookings"]
    keys = {name: make_key(city, name, application=application).token for name in names}
    booked = call(keys["write:bookings"], "POST", "/api/v1/bookings", json=ride | {"phone": "+4915187654321"})
    opened_by = {
        ("GET", "me"): set(names),
        **{("GET", path): {"read:schedule"} for path in ("stops", "lines", "trips", "feed/gtfs.zip")},
        ("GET", "bookings"): {"read:bookings", "read:bookings:pii"},
        ("GET", "vehicles"): {"read:vehicles"},
        ("POST", f"bookings/{booked.json()['id']}/cancel"): {"write:bookings"},
    }

    for (method, path), expected in opened_by.items():
        answers = {name: call(key, method, f"/api/v1/{path}") for name, key in keys.items()}
        assert {name for name, found in answers.items() if found.ok} == expected, path
        refusals = {(found.status_code, found.json()["error"]["code"]) for found in answers.values() if not found.ok}
        assert refusals <= {(403, "INSUFFICIENT_SCOPE")}

    assert all(re.fullmatch(r"db_live_[0-9a-f]{16}_\S{43}", key) for key in keys.values())
    assert call(keys["read:bookings"], "POST", "/api/v1/bookings", json=ride).status_code == 403
    plain, full = (call(keys[name], "GET", "/api/v1/bookings").text for name in ("read:bookings", "read:bookings:pii"))
    assert [text for text in ("87654321", rows.personal("marker")) if text in plain + booked.text] == []
    assert "+4915187654321" in full
    assert {"license_plate", "external_id"} <= call(keys["read:vehicles"], "GET", "/api/v1/vehicles").json()["data"][
        0
    ].keys()


def test_the_bus_company_tells_three_refusals_apart_and_keys_change_without_a_gap(
    serve, city, other_city, administrator
):
    call = serve(BUS)
    old, new, expired = (make_key(city, "read:schedule", expires_at=in_days(1)) for _ in range(3))
    inactive = make_key(other_city, "read:schedule")
    assert [call(key.token, "GET", "/api/v1/stops").status_code for key in (old, new)] == [200, 200]
    assert call(new.token, "GET", "/api/v1/stops", params={"city": other_city.slug}).status_code == 400

    update_city(other_city, actor=ACTOR, is_active=False)
    with city_context(city):
        revoke_key(old.key, actor=ACTOR)
        ApiKey.objects.filter(pk=expired.key.pk).update(expires_at=timezone.now())
        assert ApiKey.objects.get(pk=old.key.pk).usage.last_used_at
    refused = [
        call(token, "GET", "/api/v1/me") for token in ("", new.token[:-1], old.token, expired.token, inactive.token)
    ]
    refused.append(call("", "GET", "/api/v1/me", params={"api_key": new.token}))

    assert len({(found.status_code, found.text) for found in refused}) == 1
    assert (refused[0].status_code, refused[0].json()["error"]["code"]) == (401, "UNAUTHENTICATED")
    listed = text_of(administrator.get("/admin/apikeys/apikey/"))
    assert all(key.token.split("_")[2] in listed for key in (old, new))

    update_plan(city.plan, actor=ACTOR, includes_api=False)
    codes = [call(new.token, "GET", f"/api/v1/{path}").json()["error"]["code"] for path in ("stops", "vehicles")]
    assert codes == ["NOT_ENTITLED", "INSUFFICIENT_SCOPE"]

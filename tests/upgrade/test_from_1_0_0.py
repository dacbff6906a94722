"""What version 1.0.0 stored opens whole. The present code is met as users meet it: by command, API and page."""

import difflib
import html
import json
import re
from urllib.parse import urljoin

import pytest
import requests
from standardwebhooks import Webhook

from tests.support.people import app_code
from tests.support.processes import wait_for

# A migration that drops or rewrites a stored "table" or "table.column" names it here, with where its content went.
REWRITTEN = {
    "django_content_type.model": "Follows the renamed models.",
    "webhooks_lane": "Renamed to webhooks_endpointstate. The API's answers show its health.",
    "webhooks_tally": "Renamed to webhooks_hourlystatistics.",
    "webhooks_endpoint.url": "Encrypted. The API's answers show it.",
    "webhooks_delivery.attempts": "The receivers' answers in it are encrypted. The API's answers show them.",
    "django_q_schedule": "Each start installs the present schedules.",
    "transit_timetable.reviewed_revision": "Reset, so that a worker checks every coming booking against its promise.",
    "transit_queuedsms.announces": "Became the message's text.",
}
CLERK = "clerk@astadt.example"


def call(upgraded, route, body=None, *, key="vendor", method=None, **headers):
    headers["Authorization"] = f"Bearer {upgraded.keys[key]}"
    method = method or ("GET" if body is None else "POST")
    return requests.request(method, f"{upgraded.url}/api/v1/{route}", json=body, headers=headers)


def as_far_as(old, new):
    """The new answer without the fields that were added since, and with the old times of last use."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            name: old[name] if name == "last_used_at" else as_far_as(old[name], new[name])
            for name in old.keys() & new.keys()
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.fixture(scope="module", autouse=True)
def first_answers(upgraded):
    """Asked before any test changes something."""
    return {
        key: {route: call(upgraded, route, key=key).json() for route in routes}
        for key, routes in upgraded.answers.items()
    }


class Visitor(requests.Session):
    def __init__(self, upgraded):
        super().__init__()
        self.site = upgraded.url

    def open(self, path):
        self.page = self.get(urljoin(self.site, path))
        assert self.page.status_code == 200, path
        return html.unescape(self.page.text)

    def submit(self, **values):
        """Sends the page's form that has these fields, with its hidden ones."""
        [form] = [
            form
            for form in re.findall(r"<form.*?</form>", self.page.text, re.DOTALL)
            if f'name="{min(values)}"' in form
        ]
        hidden = re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', form)
        self.page = self.post(self.page.url, {name: html.unescape(value) for name, value in hidden} | values)

    def sign_in(self, name, password, site="admin"):
        self.open(f"/{site}/login/")
        self.submit(username=name, password=password)
        return self

    @property
    def sees_overview(self):
        return self.page.status_code == 200 and "<h1>Overview</h1>" in self.page.text


@pytest.fixture
def clerk(upgraded):
    """Signed in before the upgrade."""
    visitor = Visitor(upgraded)
    visitor.cookies.update(upgraded.session)
    return visitor


def test_every_stored_row_keeps_every_value(upgraded):
    for table, rows in upgraded.tables_before.items():
        if table in REWRITTEN or not rows:
            continue
        columns = [column for column in rows[0] if f"{table}.{column}" not in REWRITTEN]
        kept = [{column: row[column] for column in columns} for row in upgraded.tables_after[table]]
        for row in rows:
            assert {column: row[column] for column in columns} in kept, table
    assert len(upgraded.tables_before["webhooks_delivery"]) == 6


@pytest.mark.parametrize("text", ["/hook/open", "/hook/paused", "Token sesame-42 has expired"])
def test_urls_and_answers_are_no_longer_stored_in_plain_text(upgraded, first_answers, text):
    assert text in repr(upgraded.tables_before)
    assert text not in repr(upgraded.tables_after)
    assert text in repr(first_answers)


def test_the_api_answers_as_it_did(upgraded, first_answers):
    for trip in upgraded.answers["vendor"]["trips"]["data"]:
        for stop_time in trip["stop_times"]:
            if stop_time["pickup"] == "regular":
                stop_time["pickup"] = "phone_ahead"  # A bookable line now says so here, as it does in the export.
    old, new = upgraded.answers, as_far_as(upgraded.answers, first_answers)
    lines = (json.dumps(answers, indent=1, sort_keys=True).splitlines() for answers in (old, new))
    assert old == new, "\n".join(difflib.unified_diff(*lines, "1.0.0", "now", n=8, lineterm=""))


def test_commands_list_the_cities_and_keys(upgraded):
    assert {city["slug"]: city["name"] for city in upgraded.cities} == {"astadt": "Ölhafen", "bedorf": "Bedorf"}
    statuses = sorted(key["status"] for key in upgraded.processes.json("listkeys", "astadt")["data"])
    assert statuses == ["active", "active", "active", "revoked"]


def test_keys_are_as_valid_as_they_were(upgraded):
    statuses = {key: call(upgraded, "me", key=key).status_code for key in upgraded.keys}
    assert statuses == {"vendor": 200, "predecessor": 200, "test": 200, "other_city": 200, "revoked": 401}
    assert call(upgraded, f"bookings/{upgraded.bookings[0]['id']}", key="other_city").status_code == 404


def test_keys_that_the_operator_let_publish_need_no_approval(upgraded):
    operator = Visitor(upgraded).sign_in("operator", upgraded.password, "operator")

    assert "Approve or revoke" not in operator.open("/operator/")
    assert upgraded.keys["vendor"][:24] in operator.open("/operator/apikeys/apikey/?may=publish")


def test_people_sign_in_with_their_password_and_second_step(upgraded):
    assert Visitor(upgraded).sign_in("operator", upgraded.password, "operator").sees_overview

    for code in (app_code(upgraded.app_secret, steps_ahead=1), upgraded.recovery_code, upgraded.used_recovery_code):
        visitor = Visitor(upgraded).sign_in(CLERK, upgraded.password)
        assert "Enter your code" in visitor.page.text
        visitor.submit(code=code)
        assert ("This code is wrong" in visitor.page.text) == (code == upgraded.used_recovery_code)
        assert ("/account/code/" in visitor.page.url) == (code == upgraded.used_recovery_code)


@pytest.mark.parametrize(
    ("link", "person"), [("invitation_link", "newcomer@astadt.example"), ("reset_link", "viewer@astadt.example")]
)
def test_mailed_links_still_let_people_choose_a_password(upgraded, link, person):
    visitor, password = Visitor(upgraded), "a gate for the new year"
    visitor.open(getattr(upgraded, link))
    visitor.submit(new_password1=password, new_password2=password)

    assert Visitor(upgraded).sign_in(person, password).sees_overview


def test_every_audit_entry_opens(upgraded, clerk):
    assert len(upgraded.audit) > 20
    for entry, object_name in upgraded.audit.items():
        assert object_name in clerk.open(f"/admin/tenants/auditentry/{entry}/change/")


def test_an_applications_history_includes_its_earlier_keys_and_endpoints(upgraded, clerk):
    [link] = re.findall(r'href="([^"]+)/change/">Ladenetz Süd', clerk.open("/admin/apikeys/application/"))
    history = clerk.open(f"{link}/history/")

    assert [history.count(f'/change/">{what}<') for what in ("Key issued", "Endpoint created")] == [4, 2]


def test_waiting_mail_goes_and_ends_with_its_link(upgraded):
    mails = {mail["recipient"]: mail for mail in upgraded.tables_after["tenants_queuedmail"]}
    [invitation] = upgraded.tables_after["tenants_invitation"]

    assert mails["newcomer@astadt.example"]["invitation_id"] == invitation["id"]
    assert mails["newcomer@astadt.example"]["expires_at"] == invitation["expires_at"]
    assert mails["viewer@astadt.example"]["expires_at"] > mails["viewer@astadt.example"]["created_at"]


def test_every_list_in_the_menu_opens_and_so_do_its_rows(upgraded, clerk):
    def links(text, pattern):
        return set(re.findall(rf'href="(/admin[^"?]*{pattern})"', text))

    lists = links(clerk.open("/admin/tenants/auditentry/"), r"/(?:tenants|apikeys|webhooks|transit)/\w+/")
    rows = {row for path in lists if "auditentry" not in path for row in links(clerk.open(path), "/change/")}
    pages = "".join(clerk.open(path) for path in rows)

    for text in ("Ladenetz Süd", "Lost with a laptop", "Fahrgast", "Mühle", "next.zip", "ses_retried"):
        assert text in pages


def test_a_cursor_of_the_feed_goes_on_where_it_was(upgraded):
    cursor, *later = (event["id"] for event in upgraded.events.values())

    events = call(upgraded, f"events?after={cursor}").json()["data"]

    assert [event["id"] for event in events if event["type"] == "session.started"] == later


def test_repeated_requests_are_still_known(upgraded):
    event = {
        "type": "session.started",
        "data": {"id": "ses_waiting", "object": "session"},
        "external_id": "ses_waiting",
    }
    assert call(upgraded, "events", event).json()["id"] == upgraded.events["waiting"]["id"]
    bike = call(upgraded, "bikes", {"station": "Mühlentor"}, **{"Idempotency-Key": "first bike"})
    assert bike.json() == upgraded.bike


def test_waiting_and_held_deliveries_arrive_signed_with_the_old_secrets(upgraded):
    opened, paused = upgraded.endpoints["open"], upgraded.endpoints["paused"]
    owed = sorted(upgraded.events[name]["id"] for name in ("retried", "waiting"))

    def all_delivered(endpoint):
        return all(
            row["status"] == "succeeded" for row in call(upgraded, f"{endpoint['path']}/deliveries").json()["data"]
        )

    worker = upgraded.processes.start("worker")
    wait_for(lambda: all_delivered(opened), 60, "the waiting deliveries")
    assert {request.path for request in upgraded.receiver.requests} == {"/hook/open"}
    assert call(upgraded, paused["path"], {"status": "enabled"}, method="PATCH").status_code == 200
    assert call(upgraded, f"{paused['path']}/recover", {}).status_code == 202
    wait_for(lambda: all_delivered(paused), 60, "the held deliveries")
    upgraded.processes.kill(worker)

    for name, secrets in {"open": [opened["secret"], opened["new_secret"]], "paused": [paused["secret"]]}.items():
        arrived = [request for request in upgraded.receiver.requests if request.path == f"/hook/{name}"]
        assert sorted(request.event_id for request in arrived) == owed
        for request in arrived:
            assert request.headers["X-Token"] == "sesame"
            for secret in secrets:
                Webhook(secret).verify(request.body, dict(request.headers))


def test_bookings_can_be_cancelled_and_made(upgraded):
    old = upgraded.bookings[0]
    ride = {"trip": "same", "date": old["date"], "from_stop": "A", "to_stop": "C", "phone": old["phone"]}

    assert call(upgraded, f"bookings/{old['id']}/cancel", {}).json()["status"] == "cancelled"
    assert call(upgraded, "bookings", ride).json()["departure_at"] == old["departure_at"]
    # A response is true unless it is an error, such as the 503 while the worker builds the feed anew.
    assert wait_for(lambda: call(upgraded, "feed/gtfs.zip"), what="the feed").content.startswith(b"PK")


def test_an_app_written_for_1_0_0_needs_no_new_migration_and_works(upgraded):
    result = upgraded.processes.run("makemigrations", "bikes", "--check", "--dry-run")
    assert result.returncode == 0, result.stdout + result.stderr

    bike = call(upgraded, "bikes", {"station": "Hafen"}).json()

    assert [row["id"] for row in call(upgraded, "bikes").json()["data"]] == [bike["id"], upgraded.bike["id"]]


def test_a_moved_booking_gets_the_time_that_its_passenger_was_told_as_its_promise(first_answers):
    bookings = first_answers["vendor"]["bookings"]["data"]

    times = {b["trip"]: (b["promised_departure_at"][11:16], b["departure_at"][11:16], b["flag"]) for b in bookings}

    assert times == {
        "same": ("10:00", "10:00", None),
        "moved": ("10:20", "10:25", "rescheduled"),
        "gone": ("10:50", "10:50", "not_served"),
    }

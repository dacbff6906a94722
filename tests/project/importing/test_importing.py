"""What an import brings over works as it did, and a repeat changes nothing."""

import base64
import hashlib
import hmac
import json
import socket
import uuid

import pytest
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from apikeys.applications import create_application, update_application
from apikeys.keys import issue_key, revoke_key
from apikeys.models import ApiKey, Application
from project.importing.pending import Pending
from project.importing.run import KINDS
from tenants import journal
from tenants.cities import find_city, update_city
from tenants.context import city_context
from tenants.models import AuditEntry, Plan, QueuedMail
from tenants.portability.deletion import delete_city
from tenants.portability.exporting import export_city
from tenants.portability.importing import import_city
from tests.project.importing.lines import APPLICATION, CITY, ENDPOINT, KEY, LINES, OWN_FORMAT, SECRET, TOKEN, everything
from tests.support import guides
from tests.support.admin import text_of
from tests.support.credentials import auth_at
from tests.support.factories import ACTOR, Api, make_city
from tests.support.people import make_member, signed_in
from tests.support.webhooks import publish_in, send_due
from webhooks.deliveries.retention import remove_deleted_endpoints
from webhooks.endpoints.editing import create_endpoint, delete_endpoint, update_endpoint
from webhooks.models import Delivery, Endpoint

PLURALS = ("cities", "applications", "api_keys", "webhook_endpoints")


def counts(result, state):
    assert result.refusal is None, result.remarks
    return [result.counts[f"{state}_{plural}"] for plural in PLURALS]


def api(token):
    return Api((None, token))


def test_the_guides_file_imports_without_a_name_server_and_sends_nothing(importdata, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("A name was looked up"))
    [file] = guides.blocks("importing.md", "The file", "json")
    oauth2 = {"type": "oauth2", "token_url": "https://example.org/token", "client_id": "a", "client_secret": "b"}

    result = importdata([*file.splitlines(), {**ENDPOINT, "url": "https://example.org/other", "auth": oauth2}])

    assert (counts(result, "new"), result.remarks) == ([1, 1, 1, 2], [])
    assert api(TOKEN).get("auth", scope="read:charging")["Stadttor-City"] == "altstadt"
    assert everything()[QueuedMail] == everything()[Delivery] == []


def test_the_old_secret_signs_what_the_old_receiver_gets(importdata, receiver):
    importdata([*LINES[:3], {**ENDPOINT, "url": receiver.url, "profile": "simple", "headers": {"X-Token": "t"}}])

    publish_in(find_city("altstadt"))
    send_due()

    [request] = receiver.requests
    signed = f"{request.event_id}.{request.headers['webhook-timestamp']}.".encode() + request.body
    standard = base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
    assert request.headers["X-Signature"] == f"sha256={hmac.digest(SECRET.encode(), request.body, 'sha256').hex()}"
    assert (request.headers["webhook-signature"], request.headers["X-Token"]) == (f"v1,{standard}", "t")


def test_imported_rows_and_audit_entries_are_those_that_the_usual_functions_make(importdata):
    importdata([*LINES[:3], {**ENDPOINT, "url": "http://127.0.0.1:9/"}])
    imported, twin = find_city("altstadt"), make_city("twin")
    with city_context(twin):
        application = create_application("Billing", actor=ACTOR)
        issue_key(application, KEY["scopes"], actor=ACTOR)
        create_endpoint(
            application=application, url="http://127.0.0.1:9/", events=["session.*"], secret=SECRET, actor=ACTOR
        )
    own = ("id", "_at", "_until", "slug", "name", "prefix", "digest", "created_by", "actor")

    def comparable(city):
        return {
            model: sorted(
                str({n: sorted(v) if n == "after" else v for n, v in row.items() if not n.endswith(own)})
                for row in rows
                if row.get("municipality_id", row.get("id")) == city.pk
            )
            for model, rows in everything().items()
        }

    assert comparable(imported) == comparable(twin)
    assert TOKEN not in str(everything())
    assert SECRET not in str(everything()[AuditEntry])


def test_a_key_of_any_visible_characters_works_and_no_other_text_does(importdata):
    importdata(LINES[:2])

    @settings(max_examples=15)
    @given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=16, max_size=512))
    def check(token):
        assert importdata([{**KEY, "key": token, "livemode": True}]).refusal is None
        assert [api(text).get("me").status_code for text in (token, token + "§")] == [200, 401]

    check()


def test_keys_bring_their_hash_id_mode_limits_and_history(importdata):
    past, hashed = "2020-01-31T08:00:00.000Z", hashlib.sha256(b"known-only-by-its-hash").hexdigest().upper()
    keys = [
        {"key": None, "sha256": hashed, "last_used_at": past},
        {"key": OWN_FORMAT},
        {"key": "sk_test_0123456789", "livemode": False},
        {"key": "revoked-0123456789", "revoked_at": past, "last_used_at": past, "scopes": ["read:bookings:pii"]},
        {"key": "expired-0123456789", "expires_at": past},
        {"key": "limited-0123456789", "allowed_networks": ["192.0.2.0/24"]},
    ]

    assert counts(importdata([CITY, APPLICATION, *({**KEY, **key} for key in keys)]), "new") == [1, 1, 6, 0]

    assert api("known-only-by-its-hash").get("auth").status_code == 204
    assert api(OWN_FORMAT).get("me").json()["id"] == "00112233aabbccdd"
    assert api("sk_test_0123456789").get("me").json()["livemode"] is False
    assert [api(key["key"]).get("me").status_code for key in keys[3:]] == [401] * 3
    [revoked] = [key for key in api(OWN_FORMAT).get("api_keys").json()["data"] if key["status"] == "revoked"]
    assert revoked["revoked_at"] == revoked["last_used_at"] == past


def test_lines_take_the_operator_apis_optional_fields_in_any_order(importdata):
    Plan.objects.create(name="Large")
    city = {**CITY, "id": str(uuid.uuid4()), "timezone": "Europe/Vienna", "plan": "Large", "active": False}
    own = {**ENDPOINT, "application": None, "livemode": False, "status": "disabled", "batch_size": 5}
    personal = {**ENDPOINT, "events": ["booking.*"]}

    result = importdata([own, personal, {**APPLICATION, "agreement_reference": "AVV 1"}, city])

    stored = find_city("altstadt")
    assert (str(stored.pk), stored.timezone, stored.plan.name) == (city["id"], "Europe/Vienna", "Large")
    assert not stored.is_active
    with city_context(stored):
        endpoints = Endpoint.objects.order_by("livemode").values_list("scopes", "disabled_by", "batch_size")
        assert list(endpoints) == [(["read:charging"], "request", 5), (["read:bookings"], "", 1)]
    assert result.remarks == [
        "Warning: line 2: Nothing is sent to it until 'Billing' has a valid key that may read its events."
    ]


def test_an_umlaut_names_the_same_application_in_either_spelling(importdata):
    lines = [CITY, {**APPLICATION, "name": "Mobilit\u00e4t"}, {**KEY, "application": "Mobilita\u0308t"}]

    assert counts(importdata(lines), "new") == [1, 1, 1, 0]


def test_a_dry_run_counts_what_the_import_then_adds_and_a_repeat_adds_nothing(importdata):
    before = everything()

    assert (counts(importdata(LINES, "--dry-run"), "new"), everything()) == ([1] * 4, before)
    assert counts(importdata([*LINES, *LINES]), "new") == [1] * 4

    before, repeat = everything(), importdata(LINES)
    assert (counts(repeat, "new"), counts(repeat, "existing"), repeat.remarks) == ([0] * 4, [1] * 4, [])
    assert everything() == before


def test_a_repeat_undoes_nothing_that_happened_since(importdata):
    lines = [*LINES, {**ENDPOINT, "url": "https://example.org/other"}]
    importdata(lines)
    with city_context(find_city("altstadt")):
        update_application(Application.objects.get(), name="Renamed", actor=ACTOR)
        revoke_key(ApiKey.objects.get(), actor=ACTOR)
        moved, deleted = Endpoint.objects.all()
        update_endpoint(moved, url="http://127.0.0.1:9/", actor=ACTOR)
        delete_endpoint(deleted, actor=ACTOR)
        remove_deleted_endpoints()
    before = everything()

    assert (counts(importdata(lines), "new"), everything()) == ([0] * 4, before)


def test_a_repeat_says_where_the_file_differs_from_what_stays(importdata):
    importdata(LINES)
    before = everything()
    key = {**KEY, "scopes": [], "revoked_at": "2020-01-31T08:00:00Z"}

    remarks = importdata([{**CITY, "active": False}, key, {**ENDPOINT, "secret": "another one"}]).remarks

    assert [remark.rpartition(": ")[2][:29] for remark in remarks] == [
        "active.",
        "scopes.",
        "This key is not revoked here.",
        "secret.",
    ]
    assert everything() == before


@pytest.mark.parametrize(
    "change",
    [
        {"headers": {"X-Token": "new"}},
        {"profile": "simple"},
        {"max_per_minute": 5},
        {"template": {"a": 2}},
        {"auth": auth_at("https://example.org/token", client_secret="new")},
    ],
    ids=min,
)
def test_a_repeat_names_each_change_that_a_receiver_would_miss(importdata, change):
    endpoint = {**ENDPOINT, "headers": {"X-Token": "old"}, "auth": auth_at("https://example.org/token")}
    endpoint |= {"template": {"a": 1.5}, "filter": {"data.kwh": {"gte": 1.5}}, "scopes": ["read:charging"]}
    importdata([CITY, APPLICATION, KEY, endpoint])

    assert importdata([endpoint]).remarks == []
    [remark] = importdata([endpoint | change]).remarks
    assert remark.endswith(f"differs in: {min(change)}.")


def test_the_customers_key_can_manage_an_endpoint_for_all_events(importdata):
    importdata(
        [CITY, APPLICATION, {**KEY, "scopes": ["read:charging", "write:webhooks"]}, {**ENDPOINT, "events": ["*"]}]
    )
    client = Client(headers={"Authorization": f"Bearer {TOKEN}"})
    [endpoint] = client.get("/api/v1/webhook_endpoints").json()["data"]

    assert client.delete(f"/api/v1/webhook_endpoints/{endpoint['id']}").status_code < 300


def test_null_counts_as_left_out_unless_it_could_mean_off(importdata):
    def with_nulls(but):
        return [
            dict.fromkeys(kind.takes().fields.keys() - but) | line
            for kind, line in zip(KINDS.values(), LINES, strict=True)
        ]

    assert [remark.split(": ")[1] for remark in importdata(with_nulls(set())).remarks] == [
        "active",
        "livemode",
        "livemode",
        "status",
    ]
    assert counts(importdata(with_nulls({"active", "livemode", "status"})), "new") == [1] * 4
    assert importdata(LINES).remarks == []


def test_a_city_made_during_the_import_stops_it_whole(importdata, monkeypatch):
    store = Pending.store
    monkeypatch.setattr(Pending, "store", lambda *arguments: (make_city("altstadt"), store(*arguments)))

    assert "Run the command again" in importdata([{**CITY, "slug": "first"}, *LINES]).refusal
    assert everything()[Application] == []


def test_an_imported_key_is_diagnosed_rotated_exported_and_revoked_by_its_text(
    transactional_db, importdata, processes, tmp_path
):
    importdata([CITY, APPLICATION, {**KEY, "scopes": ["write:keys"]}])
    city, key_id = find_city("altstadt"), api(TOKEN).get("me").json()["id"]
    page = signed_in(make_member(city)).post("/admin/apikeys/apikey/diagnose/", {"token": TOKEN}, follow=True)
    assert "The API accepts this key" in text_of(page)
    assert f"imported_live_{key_id}" in text_of(page)
    assert api(TOKEN).post(f"api_keys/{key_id}/rotate").json()["key"].startswith("st_live_")

    (export := tmp_path / "city.zip").write_bytes(b"".join(export_city(city, with_secrets=True, actor=ACTOR)))
    delete_city(update_city(city, is_active=False, actor=ACTOR), actor=ACTOR)
    assert "was deleted" in importdata(LINES).remarks[0]
    import_city(export, actor=ACTOR)

    assert api(TOKEN).get("me").status_code == 200
    assert processes.json("revokekey", TOKEN)["id"] == key_id
    assert api(TOKEN).get("me").status_code == 401
    assert f"key.revoked {key_id}" in journal.path().read_text()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"\n \t\n" + text.replace(b"\n", b"  \n\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b"\n\xef\xbb\xbf"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(importdata, saved):
    lines = [{**CITY, "name": "Altstädt"}, *LINES[1:3], {**LINES[3], "secret": "Geheim\u2028!2024"}]
    text = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines).encode()

    assert counts(importdata(saved(text)), "new") == [1] * 4
    assert importdata(lines).remarks == []

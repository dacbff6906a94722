import csv
import io
from datetime import UTC, datetime

import time_machine

from apikeys.applications import update_application
from apikeys.keys import revoke_key, update_key
from tenants.admin.display import admin_url
from tenants.models import AuditEntry
from tests.support.admin import text_of
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.webhooks import make_endpoint
from webhooks.endpoints.editing import delete_endpoint, disable_endpoint, enable_endpoint


def day(number):
    return datetime(2026, 3, number, 11, tzinfo=UTC)


def on(number):
    return time_machine.travel(day(number), tick=False)


def exported(client, *columns):
    response = client.get("/admin/apikeys/apikey/export/", headers={"Accept-Language": "de"})
    assert response.content.startswith(b"\xef\xbb\xbf")
    rows = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline=""), delimiter=";")
    return [tuple(row[name].removesuffix(".03.2026 12:00:00") for name in columns) for row in rows]


def test_each_stretch_of_a_keys_rights_is_a_row_and_a_formula_stays_text(in_city, administrator):
    with on(1):
        key = make_key(in_city, "read:charging", application="=1+1").key
    with on(2):
        update_key(key, ["read:webhooks"], expires_at=None, actor=ACTOR)
    with on(3):
        revoke_key(key, actor=ACTOR, reason="Gekündigt")
    with on(4):
        expiring = make_key(in_city, application="=1+1", expires_at=day(5)).key
    with on(6):
        revoke_key(expiring, actor=ACTOR, reason="Too late to count")

    assert exported(administrator, "Anwendung", "Kennung", "Berechtigungen", "Von", "Bis", "Grund") == [
        ("'=1+1", str(key), "read:charging", "01", "02", ""),
        ("'=1+1", str(key), "read:webhooks", "02", "03", "Gekündigt"),
        ("'=1+1", str(expiring), "", "04", "05", ""),
    ]


def test_a_gap_between_agreements_shows(in_city, viewer):
    with on(1):
        application = make_application(in_city, agreement_reference="AVV 7", agreement_ends_at=day(2))
    with on(4):
        update_application(application, agreement_ends_at=None, actor=ACTOR)

    assert exported(viewer, "Kennung", "Von", "Bis") == [("AVV 7", "01", "02"), ("AVV 7", "04", "")]


def test_a_deleted_endpoint_stays_in_the_history_without_its_path(in_city, administrator):
    with on(1):
        endpoint = make_endpoint(in_city, "https://127.0.0.1/token", events=["session.*"])
    for number, change in enumerate([disable_endpoint, enable_endpoint, delete_endpoint], start=2):
        with on(number):
            change(endpoint, actor=ACTOR)

    assert exported(administrator, "Einzelheiten", "Von", "Bis") == [
        ("https://127.0.0.1 (session.*)", "01", "02"),
        ("https://127.0.0.1 (session.*)", "03", "04"),
    ]


def test_a_renamed_application_has_one_name_even_if_another_takes_its_old_one(in_city, administrator):
    with on(1):
        first = make_key(in_city, application="Billing").key
    with on(2):
        update_application(first.application, name="Old billing", actor=ACTOR)
    with on(3):
        second, other = make_key(in_city, application="Old billing").key, make_key(in_city, application="Billing").key

    assert exported(administrator, "Anwendung", "Kennung", "Von", "Bis") == [
        ("Billing", str(other), "03", ""),
        ("Old billing", str(first), "01", ""),
        ("Old billing", "Billing", "01", "02"),
        ("Old billing", str(second), "03", ""),
    ]


def test_the_reason_for_ending_access_is_kept_when_no_key_is_left(in_city, administrator):
    application = make_application(in_city)

    page = administrator.post(admin_url(application, "end"), {"reason": "Vertragsende"}, follow=True)

    assert "No valid key was left to revoke" in text_of(page)
    assert exported(administrator, "Anwendung", "Grund") == [("Vendor", "Vertragsende")]
    entry = AuditEntry.objects.get(action="application.access_ended")
    assert "GrundVertragsende" in text_of(administrator.get(admin_url(entry), headers={"Accept-Language": "de"}))

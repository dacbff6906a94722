"""Revocations, erasures and deletions outlive a restore."""

import shutil
import stat

import pytest
import requests
from django.db import transaction

from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from project.transit.bookings.privacy import erase_passenger
from project.transit.models import Booking
from tenants import backups, journal
from tenants.context import city_context
from tenants.runtime import installation as setup
from tests.support.factories import ACTOR, make_api
from tests.support.rows import fill
from tests.upgrade.tables import read_tables
from webhooks.endpoints.editing import delete_endpoint
from webhooks.models import Endpoint


@pytest.fixture(autouse=True)
def _own_data_folder(transactional_db, settings, tmp_path):
    """`installation` runs its commands on the same one."""
    ignored = shutil.ignore_patterns("*sqlite*", "journal")
    settings.STADTTOR_DATA_DIR = shutil.copytree(settings.STADTTOR_DATA_DIR, tmp_path / "data", ignore=ignored)


def back_up(tmp_path):
    setup.prepare()
    backups.back_up(tmp_path / "backup")
    return tmp_path / "backup"


def revoke(api):
    with city_context(api.key.municipality_id):
        revoke_key(api.key, actor=ACTOR)


def test_a_restore_repeats_what_was_withdrawn_since_the_backup(city, other_city, installation, tmp_path):
    fill(city, "alpha")
    fill(other_city, "bravo")
    api, backup = make_api(city), back_up(tmp_path)
    revoke(api)
    revoke(make_api(city))  # which the backup does not have
    with city_context(city):
        erase_passenger(Booking.objects.get(), actor=ACTOR)
        delete_endpoint(Endpoint.objects.get(description="Endpoint alpha"), actor=ACTOR)

    assert installation.json("restore", backup)["repeated_from_journal"] == 3

    tables = read_tables(installation)
    assert [bool(key["revoked_at"]) for key in tables["apikeys_apikey"] if key["id"] == api.key.pk] == [True]
    assert sorted(bool(row["phone"] or row["name"]) for row in tables["transit_booking"]) == [False, True]
    assert [row["description"] for row in tables["webhooks_endpoint"] if row["deleted_at"]] == ["Endpoint alpha"]
    assert len({row["municipality_id"] for row in tables["webhooks_event"] if row["personal"]}) == 1
    automatic = {entry["action"] for entry in tables["tenants_auditentry"] if entry["channel"] == "system"}
    assert automatic >= {"key.revoked", "passenger.erased", "endpoint.deleted"}
    assert stat.S_IMODE(journal.path().stat().st_mode) == 0o600


def test_a_service_reads_a_journal_that_the_restore_did_not_have(city, installation, tmp_path):
    revoked, kept = make_api(city), make_api(city)
    backup = back_up(tmp_path)
    revoke(revoked)
    elsewhere = journal.path().rename(tmp_path / "elsewhere")
    assert "are undone, unless" in installation.json("restore", backup)["note"]
    elsewhere.rename(journal.path())

    url = f"{installation.listen('web').url}/api/v1/me"

    answers = [requests.get(url, headers={"Authorization": f"Bearer {api.token}"}) for api in (revoked, kept)]
    assert [answer.status_code for answer in answers] == [401, 200]


def test_a_change_that_is_rolled_back_is_not_made_later(city):
    api = make_api(city)
    with transaction.atomic():
        revoke(api)
        transaction.set_rollback(True)

    assert (journal.replay(), api.get("me").status_code) == (0, 200)


def test_damaged_lines_cost_no_others(city):
    first, second = make_api(city), make_api(city)
    journal.path().write_bytes(
        b"\xff\0\n- of.another_product 1\n- key.revoked \0\0x\n- key.revoked %s\n- endpoint.deleted 12"
        % first.key.pk.encode()
    )
    revoke(second)

    assert journal.path().read_text(errors="replace").splitlines()[-1].split()[1:] == ["key.revoked", second.key.pk]
    assert [journal.replay(), journal.replay()] == [1, 0]
    assert first.get("me").status_code == 401


def test_a_journal_that_cannot_be_written_is_logged_and_stops_no_revocation(city, caplog):
    journal.path().mkdir()

    revoke(make_api(city))

    with city_context(city):
        assert ApiKey.objects.get().revoked_at
    assert "a restore would undo this change" in caplog.text

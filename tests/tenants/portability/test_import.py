import json
import zipfile

import pytest
from django.core.exceptions import ValidationError

from project.transit.models import Stop, Trip
from tenants.context import all_cities, city_context
from tenants.models import AuditEntry, Invitation, Municipality
from tenants.portability.importing import import_city
from tenants.portability.tables import city_tables
from tests.support.factories import ACTOR, make_api
from tests.support.people import make_member
from tests.support.walks import contents
from tests.tenants.portability.conftest import remove
from webhooks.models import Event


def exported_rows(city):
    with city_context(city):
        rows = {
            table.label: list(table.model.objects.order_by("pk").values(*(f.name for f in table.exported_fields(True))))
            for table in city_tables()
            if table.model.is_exported
        }
    rows["tenants.auditentry"] = [
        row for row in rows["tenants.auditentry"] if not row["action"].startswith(("city.", "invitation."))
    ]
    return rows


def rewrite(path, change, folder=""):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    change(files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(folder + name, text)


def replacing(name, old, new):
    def change(files):
        assert old in files[name]
        files[name] = files[name].replace(old, new, 1)

    return change


def test_every_row_comes_back_and_the_team_is_invited_again(filled, city, other_city, export):
    path, before, others = export(city), exported_rows(city), contents(other_city)
    remove(city)

    import_city(path, actor=ACTOR)

    assert (exported_rows(city), contents(other_city)) == (before, others)
    with city_context(city):
        assert dict(Invitation.objects.values_list("email", "role")) == {
            "colleague@ourmark.example": "administrator",
            "newcomer@ourmark.example": "viewer",
        }


def test_a_column_that_an_earlier_version_lacked_gets_the_databases_default(filled, city, export):
    path = export(city)
    remove(city)
    rewrite(path, replacing("manifest.json", '"stored_at": "DateTimeField",', ""))

    import_city(path, actor=ACTOR)

    with city_context(city):
        assert Event.objects.earliest("stored_at").stored_at > Event.objects.latest("created_at").created_at


def test_someone_whose_account_is_blocked_is_not_invited_again(city, export):
    blocked = make_member(city, email="blocked@astadt.example")
    blocked.is_active = False
    blocked.save()
    make_member(city, email="amt@astadt.example")
    path = export(city)
    remove(city)

    assert list(import_city(path, actor=ACTOR)[1]) == ["amt@astadt.example"]


def test_counted_ids_make_way_for_another_citys_and_references_follow(filled, city, other_city, export):
    path = export(city)
    with city_context(city):
        stop = Stop.objects.get(name="Stop A ourmark", timetable__is_current=True)
    remove(city)
    with city_context(other_city):
        Stop.objects.create(pk=stop.pk, timetable=Trip.objects.get().timetable, code="taken", name="Taken")

    import_city(path, actor=ACTOR)

    with city_context(city):
        moved = Stop.objects.get(code=stop.code)
        assert moved.pk != stop.pk
        assert Trip.objects.get().pattern.calls.order_by("sequence").first().stop == moved
        assert AuditEntry.objects.get(object_type="transit.stop", object_id=moved.pk).object_name == str(moved)
        assert Stop.objects.create(timetable=moved.timetable, code="next", name="Next").pk > moved.pk


def test_an_export_that_was_unpacked_and_packed_again_with_its_folder(city, export):
    api, path = make_api(city), export(city)
    remove(city)
    rewrite(path, lambda files: files.update({name: text.replace("\n", "\r\n") for name, text in files.items()}), "a/")

    import_city(path, actor=ACTOR)

    assert api.get("me").status_code == 200


KEYS = "tables/apikeys.apikey.jsonl"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (replacing("manifest.json", '"with_secrets": true', '"with_secrets": false'), "--with-secrets"),
        (replacing("manifest.json", '"format": 1', '"format": 2'), "newer version"),
        (replacing("manifest.json", '"format": 1', '"format": "1"'), "Expected `int`, got `str` - at `..format`"),
        (replacing("manifest.json", '"slug": "astadt"', '"slug": "Bedorf"'), "“bedorf” already exists"),
        (replacing("manifest.json", '"rate_limit": 6000', '"rate_limit": "many"'), "plan is not valid: rate_limit"),
        (replacing("manifest.json", '"apikeys.apikey"', '"bikes.bike"'), "no table bikes.bike"),
        (replacing("manifest.json", '"revoked_by"', '"colour"'), "no column colour"),
        (lambda files: files.pop("manifest.json"), "not a city's export"),
        (lambda files: files.pop(KEYS), "lacks tables/apikeys.apikey.jsonl"),
        (lambda files: files.update({KEYS: ""}), "has 0 rows, but the export was made with 1"),
        (replacing(KEYS, "{", "["), "apikey.jsonl, line 1"),
        (replacing(KEYS, '"created_at":"', '"created_at":"x'), "apikey.jsonl, line 1: .*invalid format"),
    ],
)
def test_a_bad_export_names_its_cause_and_changes_nothing(city, other_city, export, change, cause):
    make_api(city)
    path = export(city)
    remove(city)
    rewrite(path, change)

    with pytest.raises(ValidationError, match=cause):
        import_city(path, actor=ACTOR)

    with all_cities():
        assert list(Municipality.objects.all()) == [other_city]


def test_a_key_that_exists_is_refused(city, other_city, export):
    ours, theirs = (make_api(either).get("me").json()["key"]["id"] for either in (city, other_city))
    path = export(city)
    remove(city)
    rewrite(path, replacing(KEYS, json.dumps(ours), json.dumps(theirs)))

    with pytest.raises(ValidationError, match="an id or key in it already exists"):
        import_city(path, actor=ACTOR)

"""Products that do not run, on an installation that has their data."""

import json
import re
import zipfile

import pytest
from django.core.exceptions import ValidationError

from apikeys import scopes
from apikeys.keys import rotate_key, update_key
from project.products import select
from tenants.audit import Actor, Channel
from tenants.context import city_context
from tests.support.admin import entries_of, in_admin, reloaded
from tests.support.catalogs import restored_catalogs
from tests.support.factories import ACTOR, make_key
from tests.support.installations import refusal_of
from tests.support.processes import Processes
from tests.support.webhooks import make_endpoint
from webhooks.events import catalog

CLERK = Actor(Channel.ADMIN, "clerk")
PHONE = "+4915112345678"


def without_charging():
    """This process's registries as they are where the product is off."""
    del catalog.catalogs["charging"], scopes.registry["read:charging"], scopes.registry["write:charging"]
    scopes.publishing.remove("write:charging")
    for known in catalog.types_in(["charging"]):
        del catalog.event_types[known.name]


@pytest.fixture
def token(installation, inside):
    """A key of a city that has rows of every product."""
    assert installation.run("migrate").returncode == 0
    return inside("fill")


def test_nothing_is_left_to_see_and_what_is_stored_can_still_be_shown(installation, inside, token):
    pages = inside("visit", "administrator@astadt.example", "/admin/city/astadt/", products="none")
    pages |= inside("visit", "operator", "/operator/", products="none")
    paths = ["stops", "bookings", "auth?scope=read:schedule", "me", "event_types", "events", "openapi.json"]
    api = inside("call", token, *paths, products="none")

    assert {url: status for url, (status, _text) in pages.items() if status != 200} == {}
    assert [url for url, (_status, text) in pages.items() if re.search(r"/transit/|action=booking\.", text)] == []
    assert any("/delivery/" in url and "booking.created" in text for url, (_status, text) in pages.items())
    assert [api[path][0] for path in paths] == [404, 404, 400, 200, 200, 200, 200]
    assert api["me"][1]["key"]["effective_scopes"] == api["event_types"][1]["data"] == api["events"][1]["data"] == []
    reference = json.dumps(api["openapi.json"][1])
    assert re.findall(r"(?i)booking|/stops|timetable|charging|session\.started|submission", reference) == []
    assert "switched off" in refusal_of(installation.run("importgtfs", "astadt", "x.zip", STADTTOR_PRODUCTS="none"))


def test_its_data_is_kept_reencrypted_exported_and_erased_on_time(installation, inside, token):
    off = {"STADTTOR_PRODUCTS": "charging", "STADTTOR_RETENTION_DAYS": "9999"}
    before = inside("personal_data")
    assert before["bookings"] == [PHONE]
    assert PHONE in before["events"][0]

    for command in (["migrate"], ["rotateencryptionkey"], ["exportcity", "astadt", "out.zip"]):
        result = installation.run(*command, **off)
        assert result.returncode == 0, result.stderr
    keys = installation.folder / "data/encryption_keys"
    keys.write_text(keys.read_text().splitlines()[0])

    assert inside("personal_data") == before
    assert PHONE in zipfile.ZipFile(installation.folder / "out.zip").read("tables/transit.booking.jsonl").decode()

    code = "from tenants import jobs; jobs.install_schedules()"  # as a worker does when it starts
    assert installation.run("shell", "-c", code, **off).returncode == 0
    later = inside("personal_data", 400, products="charging", STADTTOR_RETENTION_DAYS="9999")
    assert later == before | {"bookings": [""], "events": [""]}

    for command in (["updatecity", "astadt", "--no-active"], ["deletecity", "astadt", "--confirm", "astadt"]):
        result = installation.run(*command, **off)
        assert result.returncode == 0, result.stderr


def test_an_own_catalogue_takes_the_names_of_one_that_is_off(installation, inside):
    added = {"name": "booking.created", "description": "A hall was booked.", "example": {"hall": "Aula"}}
    halls = {"name": "transit", "title": "Halls", "read_scope": "read:bookings", "write_scope": "write:bookings"}
    (installation.folder / "halls.json").write_text(json.dumps(halls | {"types": [added]}))
    installation.environment["STADTTOR_CATALOG_DIR"] = str(installation.folder)

    assert "STADTTOR_PRODUCTS" in refusal_of(installation.run("createcity", "astadt"))
    installation.json("createcity", "astadt", STADTTOR_PRODUCTS="none")
    event = {"type": "booking.created", "data": {"hall": "Aula"}}
    assert inside("publish", "write:bookings", event, products="none") == 201


def test_city_staff_cannot_renew_a_publishing_key_while_its_product_is_off(city):
    key = make_key(city, "write:charging").key

    with restored_catalogs(), city_context(city):
        without_charging()
        with pytest.raises(ValidationError, match="Only the operator"):
            rotate_key(key, actor=CLERK)
        with pytest.raises(ValidationError, match="Only the operator"):
            update_key(key, ["write:charging", "read:participation"], expires_at=None, actor=CLERK)
        successor = rotate_key(key, actor=ACTOR).key

    assert (successor.scopes, successor.unapproved_scopes) == (["write:charging"], set())


@pytest.mark.parametrize("is_own", [True, False])
def test_changing_an_endpoint_keeps_its_types_for_when_their_product_is_back(city, administrator, receiver, is_own):
    application = None if is_own else make_key(city, "read:charging").key.application
    endpoint = make_endpoint(city, receiver.url, application=application, events=["session.started", "device.*"])
    url = in_admin(city, f"webhooks/endpoint/{endpoint.pk}/edit/")

    with restored_catalogs():
        without_charging()
        form = entries_of(administrator.get(url))
        form["events"].append("submission.created")
        assert administrator.post(url, form).status_code == 302

    assert set(reloaded(endpoint).events) == {"session.started", "device.*", "submission.created"}
    assert reloaded(endpoint).scopes == ["read:charging", "read:participation"]


def test_built_in_apps_stay_installed_behind_those_that_run():
    found = [(product.catalog.stem, product.app, product.is_on) for product in select(" charging, charging")]

    assert found == [("charging", None, True), ("participation", None, False), ("transit", "project.transit", False)]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("Transit", "neither a built-in product"),
        ("no_such.package", "neither a built-in product"),
        ("../bikes", "neither a built-in product"),
        ("json", "has no catalog.json"),
        ("none,transit", "none cannot stand beside"),
        ("transit,-transit", "both switched on and off"),
        ("-transit", "name the products that run"),
    ],
)
def test_a_wrong_choice_of_products_names_its_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        select(value)


def test_a_wrong_choice_stops_start_up_with_one_line(tmp_path):
    assert "STADTTOR_PRODUCTS is not usable: bus" in refusal_of(
        Processes(tmp_path).run("listcities", STADTTOR_PRODUCTS="bus")
    )

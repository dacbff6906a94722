import json

import jsonschema_rs
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import translation

from apikeys import scopes
from project.reference.events import describe_webhooks
from project.reference.events_page import events_page
from tenants import products
from tests.support.catalogs import restored_catalogs
from tests.support.processes import Processes
from webhooks.events import catalog
from webhooks.events.catalog_files import load_folder

TYPE = {"name": "bike.added", "description": {"de": "Räder", "en": "Bikes"}, "example": {"id": "Mühle"}}
BIKES = {"name": "bikes", "title": "Bikes", "read_scope": "read:bikes", "types": [TYPE]}
READ = {"name": "read:permits", "label": {"de": "Lesen", "en": "Read"}, "description": "All permits."}
PERMITS = {"name": "permits", "title": "Permits", "scopes": [READ]}


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "bikes.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        load_folder(tmp_path)
        return catalog.event_types.get("bike.added")

    with restored_catalogs():
        yield load


def with_type(**values):
    return BIKES | {"types": [TYPE | values]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(load, encoding):
    text = json.dumps(BIKES, indent="\t", ensure_ascii=False).replace("\n", "\r\n")

    assert load(text.encode(encoding)).example == {"id": "Mühle"}


@pytest.mark.parametrize(("language", "text"), [("de", "Räder"), ("en", "Bikes"), ("fr", "Bikes")])
def test_a_missing_language_falls_back_to_english(load, language, text):
    with translation.override(language):
        assert str(load(BIKES).description) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_type(ended_by=["bike.added"]), "only for a live_only type"),
        (with_type(live_only=True, ended_by=["bike.gone"]), "names bike.gone"),
        (b'{\n"name": "bikes",\n}', "line [23] column"),
        ('{"title": "Räder"}'.encode("cp1252"), "utf-8"),
        (BIKES | {"write_scop": "write:bikes"}, "unknown field `write_scop`"),
        (BIKES | {"name": "charging"}, "already is a catalogue"),
        (BIKES | {"read_scope": "read:charging"}, "must differ"),
        (BIKES | {"personal_fields": ["phone"]}, "go together"),
        (BIKES | {"read_scope": "read:webhooks"}, "must differ"),
        (PERMITS | {"scopes": []}, "needs types or scopes"),
        (PERMITS | {"types": [TYPE]}, "need a read_scope"),
        (PERMITS | {"scopes": [READ, READ]}, "read:permits must differ"),
        (PERMITS | {"scopes": [READ | {"name": "read:schedule"}]}, "read:schedule must differ"),
        (PERMITS | {"scopes": [READ | {"implies": ["read:charging"]}]}, "no scope of this catalogue"),
        (BIKES | {"write_scope": "write:b", "scopes": [READ | {"implies": ["write:b"]}]}, "only the operator"),
        (
            PERMITS | {"scopes": [READ | {"implies": ["read:x"]}, READ | {"name": "read:x", "personal": True}]},
            "must be personal too",
        ),
        (with_type(name="session.started"), "already defined"),
        (with_type(name="Bike Added"), r"types\[0\].name"),
        (with_type(schema={"properties": {"id": {"type": "String"}}}), "invalid at /properties/id/type"),
        (with_type(schema={"$ref": "urn:elsewhere"}), "schema of bike.added is invalid"),
        (with_type(schema={"required": ["station"]}), "example of bike.added does not fit.*station"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, content, cause):
    with pytest.raises(ImproperlyConfigured, match=f"bikes.json.*{cause}"):
        load(content)


def test_a_catalogue_may_have_scopes_and_no_events(load):
    names = READ | {"name": "read:permits:names", "implies": ["read:permits"], "personal": True}

    load(PERMITS | {"scopes": [READ, names]})

    assert scopes.complete(["read:permits:names"]) == ["read:permits", "read:permits:names"]
    assert scopes.effective(["read:permits", "read:permits:names"], has_agreement=False) == {"read:permits"}
    assert scopes.in_plan(["read:permits", "read:webhooks"], ["charging"]) == {"read:webhooks"}
    assert "read:permits" not in catalog.reading_scopes()
    assert products.checked(["permits"]) == ["permits"]


def test_own_words_for_the_personal_scope_leave_it_personal(load):
    personal = {"personal_scope": "read:bikes:pii", "personal_fields": ["phone"]}

    load(BIKES | personal | {"scopes": [READ | {"name": "read:bikes:pii"}]})

    scope = scopes.registry["read:bikes:pii"]
    assert (scope.description, scope.personal, scope.implies) == ("All permits.", True, ("read:bikes",))


def test_a_bad_file_stops_start_up_with_one_line(tmp_path):
    (tmp_path / "bikes.json").write_text("{}")

    result = Processes(tmp_path).run("listcities", STADTTOR_CATALOG_DIR=str(tmp_path))

    [line] = result.stderr.splitlines()
    assert (result.returncode, "bikes.json" in line, "`name`" in line) == (1, True, True)


def test_an_added_type_is_described_and_its_references_still_resolve(load):
    load(with_type(schema={"properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "string"}}}))

    content = describe_webhooks()["bike.added"]["post"]["requestBody"]["content"]["application/json"]

    body = content["examples"]["simple"]["value"]
    assert jsonschema_rs.is_valid(content["schema"], body)
    assert not jsonschema_rs.is_valid(content["schema"], body | {"data": {"id": 1}})
    assert "### `bike.added`" in events_page()

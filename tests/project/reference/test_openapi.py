import subprocess
import sys

import jsonschema_rs
import pytest
import requests
import schemathesis
from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema

from project.api import router
from project.reference.examples import EXAMPLES
from tests.support.factories import error_of
from tests.support.processes import ROOT
from tests.support.webhooks import publish_in, send_due, subscribe
from webhooks.destinations.http.profiles import PROFILES
from webhooks.events import catalog


@pytest.fixture(scope="module")
def document():
    return Client().get("/api/v1/openapi.json").json()


def operations(document):
    return [operation for methods in document["paths"].values() for operation in methods.values()]


def test_it_is_valid_openapi_3_1_built_without_a_warning(document):
    schemathesis.openapi.from_dict(document).validate()

    assert document["openapi"] == "3.1.0"
    assert not GENERATOR_STATS


def test_it_needs_no_key_and_only_takes_get(client, document):
    assert client.get("/v1/openapi.json").json() == document
    assert error_of(client.post("/api/v1/openapi.json")) == (405, "METHOD_NOT_ALLOWED")


def test_every_action_is_described_with_its_scopes_and_errors(document):
    assert len(operations(document)) == sum(len(view.scopes) for _prefix, view, _name in router.registry)
    for operation in operations(document):
        assert "Scope: " in operation["description"]
        assert {"400", "401", "429"} <= operation["responses"].keys()

    paths = document["paths"]
    assert paths["/webhook_endpoints"]["post"]["security"] == [{"apiKey": ["write:webhooks"]}]
    assert {"apiKey": ["write:charging"]} in paths["/events"]["post"]["security"]
    assert "403" not in paths["/me"]["get"]["responses"]
    assert "410" in paths["/events"]["get"]["responses"]


def test_every_post_offers_an_idempotency_key(document):
    posts = [methods["post"] for methods in document["paths"].values() if "post" in methods]

    assert posts
    assert all("Idempotency-Key" in [parameter["name"] for parameter in post["parameters"]] for post in posts)


def test_every_body_has_an_example_that_fits_its_schema(document):
    schemas = document["components"]["schemas"]
    bodies = [op["requestBody"] for op in operations(document) if "requestBody" in op]
    bodies += [answer for op in operations(document) for status, answer in op["responses"].items() if status < "3"]
    used = {body["content"]["application/json"]["schema"]["$ref"] for body in bodies if _is_json(body)}

    assert {ref.rpartition("/")[2].removesuffix("Page").removesuffix("List") for ref in used} == EXAMPLES.keys()
    for name in EXAMPLES:
        [example] = schemas[name]["examples"]
        jsonschema_rs.validate({**schemas[name], "components": document["components"]}, example, validate_formats=True)


def _is_json(body):
    return "application/json" in body.get("content", {})


def test_every_event_that_is_sent_is_a_webhook_with_fitting_examples(document):
    assert document["webhooks"].keys() == {t.name for t in catalog.webhook_types()} | {"webhook.test"}
    for webhook in document["webhooks"].values():
        for name, profile in PROFILES.items():
            content = webhook["post"]["requestBody"]["content"][profile.media_type]
            jsonschema_rs.validate(content["schema"], content["examples"][name]["value"], validate_formats=True)


@pytest.mark.parametrize("profile", PROFILES)
def test_real_deliveries_are_as_described(document, city, vendor, receiver, profile):
    endpoint = subscribe(vendor, receiver.url, profile=profile)
    publish_in(city, "session.started")
    vendor.post(f"{endpoint['path']}/test")

    send_due()

    assert len(receiver.requests) == 2
    for request in receiver.requests:
        described = document["webhooks"][request.json.get("type") or request.json["event_type"]]["post"]
        content = described["requestBody"]["content"][request.headers["Content-Type"]]
        jsonschema_rs.validate(content["schema"], request.json)
        for header in described["parameters"]:
            assert (header["name"] in request.headers) == (profile in header["description"])


def test_a_receiver_that_validates_accepts_new_fields(document):
    for webhook in document["webhooks"].values():
        content = webhook["post"]["requestBody"]["content"]["application/json"]
        for example in content["examples"].values():
            body = example["value"]
            jsonschema_rs.validate(content["schema"], {**body, "new": 1, "data": {**body["data"], "new": 1}})


def test_the_feed_tells_each_types_data(document, city, vendor):
    publish_in(city, "session.started")
    [event] = vendor.get("events").json()["data"]
    schema = {"$ref": "#/components/schemas/Event", "components": document["components"]}

    assert jsonschema_rs.is_valid(schema, {**event, "new": 1})
    assert not jsonschema_rs.is_valid(schema, {**event, "type": "booking.created"})


def test_an_optional_field_of_a_request_has_no_default_that_a_generator_would_make_required(document):
    requests = [one for one in document["components"]["schemas"].values() if one.get("additionalProperties") is False]
    overlap = document["components"]["schemas"]["Rotation"]["properties"]["overlap_seconds"]

    assert not [field for one in requests for field in one.get("properties", {}).values() if "default" in field]
    assert "Default: `86400`" in overlap["description"]


def test_the_generator_still_has_the_private_methods_that_are_used():
    overridden = {"_is_list_view", "_resolve_path_parameters", "_map_basic_serializer", "_map_serializer_field"}

    assert {*overridden, "_get_serializer_name"} <= vars(AutoSchema).keys()
    assert hasattr(SchemaGenerator, "_set_schema_to_view")


def test_loading_the_routes_does_not_load_the_generator():
    script = "import django, sys; django.setup(); import project.api, project.urls; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()

    assert "webhooks.api.events" in modules
    assert "drf_spectacular.openapi" not in modules


def test_every_start_gives_the_same_document(processes, transactional_db):
    webs = [processes.listen("web", "--workers", "1", PYTHONHASHSEED=seed) for seed in ("1", "3")]

    first, second = (requests.get(f"{web.url}/v1/openapi.json") for web in webs)

    assert (first.status_code, first.text == second.text) == (200, True)

import jsonschema_rs
import pytest
import schemathesis
from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS

from tenants.cities import find_city
from tests.project.reference.test_examples import Reader
from tests.project.reference.test_openapi import operations
from tests.support.operator_api import make_operator_api
from tests.support.people import make_member
from tests.support.walks import api_routes
from webhooks.destinations.http import addresses


@pytest.fixture(scope="module")
def document():
    return Client().get("/api/operator/v1/openapi.json").json()


def test_it_is_valid_and_describes_every_route_with_its_scope(document):
    schemathesis.openapi.from_dict(document).validate()
    scopes = {operation["operationId"]: operation["security"] for operation in operations(document)}

    assert not GENERATOR_STATS
    assert len(scopes) == sum(len(route.methods) for route in api_routes("project.operator_api.urls")) - 1
    assert scopes.pop("event_create") == [{"apiKey": ["publish"]}]
    assert all(security == [{"apiKey": ["manage"]}] for security in scopes.values())


def test_the_public_document_has_no_way_to_name_a_city(client):
    assert not [path for path in client.get("/api/v1/openapi.json").json()["paths"] if "cities" in path]


def test_every_body_has_an_example_that_fits_its_schema(document):
    bodies = [op["requestBody"] for op in operations(document) if "requestBody" in op]
    bodies += [answer for op in operations(document) for status, answer in op["responses"].items() if status < "3"]

    for ref in {body["content"]["application/json"]["schema"]["$ref"] for body in bodies if "content" in body}:
        schema = document["components"]["schemas"][ref.rpartition("/")[2].removesuffix("Page").removesuffix("List")]
        assert "examples" in schema, ref
        described = {**schema, "components": document["components"]}
        jsonschema_rs.validate(described, schema["examples"][0], validate_formats=True)


def test_the_examples_of_requests_run(db, monkeypatch):
    monkeypatch.setattr(addresses, "look_up", lambda *_: ["127.0.0.1"])  # the example's host stays unasked
    reader = Reader(make_operator_api())
    run = reader.run
    run("plan_update")
    run("city_update")
    application = run("application_create")["id"]
    for name in ("NewKey", "NewCityEndpoint"):
        reader.document["components"]["schemas"][name]["examples"][0]["application"] = application
    make_member(find_city("musterstadt"))

    run("application_update", id=application)
    run("api_key_revoke", id=run("api_key_rotate", id=run("api_key_create")["id"])["id"])
    endpoint = run("webhook_endpoint_create")["id"]
    run("member_update", id=run("member_list")["data"][0]["id"])
    run("invitation_create")
    run("erasure_create")
    [event] = run("event_create")["data"]

    [delivery] = run("webhook_endpoint_deliveries", id=endpoint)["data"]
    assert (delivery["event_id"], delivery["status"]) == (event["id"], "pending")


def test_its_reference_page_shows_this_document(client):
    assert 'data-document="/api/operator/v1/openapi.json"' in client.get("/api/operator/docs").text

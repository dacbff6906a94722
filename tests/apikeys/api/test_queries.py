import re

from django.test import Client

from apikeys import scopes
from tests.support.factories import error_of, make_api, make_application


def test_every_route_takes_the_parameters_that_it_describes_and_names_any_other(city):
    application = make_application(city, agreement_reference="AV 1")
    api = make_api(city, *scopes.registry, application=application)

    for path, operations in Client().get("/api/v1/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            described = sorted(one["name"] for one in operation.get("parameters", []) if one["in"] == "query")

            response = api.request(method.upper(), re.sub(r"{\w+}", "x", path[1:]), query={"staus": "failed"})

            assert error_of(response) == (400, "INVALID_REQUEST"), (method, path)
            assert response.json()["error"]["details"] == {
                "staus": [f"Unknown query parameter. The parameters are: {', '.join(described) or 'none'}."]
            }, (method, path)


def test_the_description_itself_takes_no_parameter(client):
    assert error_of(client.get("/api/v1/openapi.json?format=yaml")) == (400, "INVALID_REQUEST")


def test_a_missing_scope_is_told_before_an_unknown_parameter(city):
    assert error_of(make_api(city).get("events", staus="failed")) == (403, "INSUFFICIENT_SCOPE")

"""Every route of the operator API, against every scope and against another city's ids."""

import itertools
import re

import pytest
from django.test import Client

from tests.support.factories import error_of
from tests.support.operator_api import make_operator_api
from tests.support.rows import fill
from tests.support.walks import api_routes, contents

ROUTES = [route for route in api_routes("project.operator_api.urls") if route.template != "openapi.json"]
IN_A_CITY = [route for route in ROUTES if route.template.startswith("cities/%(slug)s/")]


def calls():
    return [(method, route.path(*["x"] * len(route.parameters))) for route in ROUTES for method in route.methods]


@pytest.mark.parametrize("scope", ["manage", "publish"])
def test_publish_opens_only_events_and_manage_all_the_rest(db, scope):
    api = make_operator_api(scope)

    for method, path in calls():
        response, needed = api.request(method, path), "publish" if path == "events" else "manage"
        if scope == needed:
            assert response.status_code in {200, 201, 400, 404}, (method, path)
        else:
            assert error_of(response) == (403, "INSUFFICIENT_SCOPE"), (method, path)
            assert response.json()["error"]["details"] == {"scopes": [needed]}


def test_without_a_key_no_route_answers(db):
    assert {Client().generic(method, f"/api/operator/v1/{path}").status_code for method, path in calls()} == {401}


def ids_in(api, slug):
    """By the part of the path after the city: the ids that its routes give."""
    ids = {}
    for route in IN_A_CITY:
        for path in paths(route, slug, ids) if "GET" in route.methods and len(route.parameters) < 3 else ():
            ids.setdefault(resource(route), set()).update(re.findall(r'"id":"([^"]+)"', api.get(path).text)[:2])
    return ids


def resource(route):
    return route.template.split("/")[2]


def paths(route, slug, ids):
    chosen = itertools.product(sorted(ids.get(resource(route), ())), repeat=len(route.parameters) - 1)
    return [route.path(slug, *some) for some in chosen]


def test_no_route_of_a_city_shows_or_changes_another(backend, city, other_city):
    fill(city, "ourmark")
    fill(other_city, "theirmark")
    ours, theirs = ids_in(backend, "astadt"), ids_in(backend, "bedorf")
    assert all(theirs.values())
    named = {"application": min(theirs["applications"]), "city": "bedorf"}
    before = contents(other_city)

    for route in IN_A_CITY:
        for method in route.methods:
            for path in paths(route, "astadt", theirs) if len(route.parameters) > 1 else ():
                assert backend.request(method, path, {}).status_code == 404, (method, path)
            for path in paths(route, "astadt", ours)[:1] if method != "DELETE" else ():
                assert "theirmark" not in backend.request(method, path, {}).text, (method, path)
                for name, value in named.items() if len(route.parameters) == 1 else ():
                    response = backend.request(method, path, {name: value}, query=method == "GET" and {name: value})
                    assert "theirmark" not in response.text, (method, path, name)
    assert contents(other_city) == before

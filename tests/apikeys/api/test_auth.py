import json

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apikeys.applications import update_application
from apikeys.keys import revoke_key
from tenants.cities import update_city
from tests.support.factories import ACTOR, error_of, make_api, make_application


def test_a_key_that_may_gets_204_and_says_who_it_is(in_city):
    api = make_api(in_city, "write:webhooks", "read:charging")

    response = api.get("auth", scope=["read:charging", "read:webhooks"])

    assert (response.status_code, response.content, response["Cache-Control"]) == (204, b"", "no-store")
    assert {name: value for name, value in response.items() if name.startswith("Stadttor-")} == {
        "Stadttor-City": "astadt",
        "Stadttor-City-Id": str(in_city.pk),
        "Stadttor-Application-Id": str(api.key.application_id),
        "Stadttor-Key-Id": api.key.id,
        "Stadttor-Mode": "live",
        "Stadttor-Scopes": "read:charging read:webhooks write:webhooks",
    }
    api.key.usage.refresh_from_db()
    assert api.key.usage.last_used_at


def test_every_named_scope_is_required(city):
    response = make_api(city, "read:charging").get("auth", scope=["read:charging", "read:vehicles"])

    assert error_of(response) == (403, "INSUFFICIENT_SCOPE")
    assert response.json()["error"]["details"] == {"scopes": ["read:vehicles"]}
    assert json.loads(response["Stadttor-Error"]) == response.json()
    assert "Stadttor-City" not in response


def test_a_scope_without_effect_neither_passes_nor_is_listed(in_city):
    application = make_application(in_city, agreement_reference="AVV 1")
    api = make_api(in_city, "read:bookings:pii", application=application)
    update_application(application, agreement_reference="", actor=ACTOR)

    assert error_of(api.get("auth", scope="read:bookings:pii")) == (403, "INSUFFICIENT_SCOPE")
    assert api.get("auth")["Stadttor-Scopes"] == "read:bookings"


@pytest.mark.parametrize(
    ("query", "passing"),
    [({}, ["live"]), ({"mode": "live"}, ["live"]), ({"mode": "test"}, ["test"]), ({"mode": "any"}, ["live", "test"])],
)
def test_only_a_key_of_the_mode_passes(city, query, passing):
    for mode in ("live", "test"):
        response = make_api(city, livemode=mode == "live").get("auth", **query)

        if mode in passing:
            assert (response.status_code, response["Stadttor-Mode"]) == (204, mode)
        else:
            assert error_of(response) == (403, "WRONG_MODE")


@pytest.mark.parametrize(
    "query",
    [
        {"scope": "read:chraging"},
        {"scope": ""},
        {"scope": "read:charging read:vehicles"},
        {"scopes": "read:vehicles"},
        {"mode": "LIVE"},
        {"mode": ""},
        {"mode": ["test", "any"]},
    ],
)
def test_a_mistake_in_the_query_is_named_and_lets_nobody_in(city, query):
    response = make_api(city, "read:charging").get("auth", **query)

    assert error_of(response) == (400, "INVALID_REQUEST")
    assert response.json()["error"]["details"].keys() == query.keys()


def test_the_checks_come_in_the_order_of_every_route_and_refusals_count(in_city):
    api = make_api(in_city, "read:charging")
    update_city(in_city, api_override=False, rate_limit_override=2, actor=ACTOR)

    assert error_of(api.get("auth", scope="read:vehicles")) == (403, "INSUFFICIENT_SCOPE")
    assert error_of(api.get("auth", scope="read:charging")) == (403, "NOT_ENTITLED")
    update_city(in_city, api_override=True, actor=ACTOR)
    limited = api.get("auth", scope="read:charging")
    assert (error_of(limited), int(limited["Retry-After"]) > 0) == ((429, "RATE_LIMITED"), True)
    revoke_key(api.key, actor=ACTOR)
    assert error_of(api.get("auth", scope="unknown")) == (401, "UNAUTHENTICATED")


def test_it_asks_the_database_no_more_than_me_does(city):
    api = make_api(city, "read:charging")
    api.get("me")

    with CaptureQueriesContext(connection) as queries:
        assert api.get("auth", scope="read:charging").status_code == 204

    assert len(queries) == 1


def test_the_description_names_its_headers_and_the_wrong_mode(db):
    paths = Client().get("/api/v1/openapi.json").json()["paths"]
    responses = paths["/auth"]["get"]["responses"]

    assert "Stadttor-Scopes" in responses["204"]["headers"]
    assert "WRONG_MODE" in responses["403"]["description"]
    assert "WRONG_MODE" not in paths["/events"]["get"]["responses"]["403"]["description"]

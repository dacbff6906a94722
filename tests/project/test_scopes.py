"""Every route against every scope. A new route needs a row here."""

import pytest
from django.test import Client
from django.urls import get_resolver

from apikeys.scopes import complete, registry
from tenants.cities import update_city
from tests.support.factories import ACTOR, error_of, make_api, make_application

NO_KEY, ANY_KEY = "no key", "any key"
READ_EVENTS = "read:bookings read:charging read:participation"
PUBLISH_EVENTS = "write:charging write:participation"

# Method, path, and the scopes of which any one will do.
ROUTES = [
    ("GET", "openapi.json", NO_KEY),
    ("GET", "me", ANY_KEY),
    ("GET", "auth", ANY_KEY),
    ("GET", "api_keys", ANY_KEY),
    ("GET", "api_keys/ID", ANY_KEY),
    ("POST", "api_keys/ID/revoke", "write:keys"),  # or the key itself
    ("POST", "api_keys/ID/rotate", "write:keys"),
    ("GET", "webhook_endpoints", "read:webhooks"),
    ("POST", "webhook_endpoints", "write:webhooks"),
    ("GET", "webhook_endpoints/ID", "read:webhooks"),
    ("PATCH", "webhook_endpoints/ID", "write:webhooks"),
    ("DELETE", "webhook_endpoints/ID", "write:webhooks"),
    ("GET", "webhook_endpoints/ID/deliveries", "read:webhooks"),
    ("POST", "webhook_endpoints/ID/deliveries/ID/retry", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/deliveries/ID/skip", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/test", "write:webhooks"),
    ("GET", "webhook_endpoints/ID/check", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/check", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/recover", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/rotate_secret", "write:webhooks"),
    ("POST", "webhook_endpoints/ID/expire_previous_secret", "write:webhooks"),
    ("GET", "events", READ_EVENTS),
    ("POST", "events", PUBLISH_EVENTS),
    ("POST", "events/batch", PUBLISH_EVENTS),
    ("GET", "events/ID", READ_EVENTS),
    ("POST", "events/ID/resend", "write:webhooks"),
    ("GET", "event_types", ANY_KEY),
    ("GET", "stops", "read:schedule"),
    ("GET", "stops/ID", "read:schedule"),
    ("GET", "lines", "read:schedule"),
    ("GET", "lines/ID", "read:schedule"),
    ("GET", "trips", "read:schedule"),
    ("GET", "trips/ID", "read:schedule"),
    ("GET", "trips/ID/availability", "read:schedule"),
    ("GET", "feed/gtfs.zip", "read:schedule"),
    ("GET", "vehicles", "read:vehicles"),
    ("GET", "vehicles/ID", "read:vehicles"),
    ("GET", "bookings", "read:bookings"),
    ("GET", "bookings/ID", "read:bookings"),
    ("POST", "bookings", "write:bookings"),
    ("POST", "bookings/ID/cancel", "write:bookings"),
]
KEYED_ROUTES = [route for route in ROUTES if route[2] != NO_KEY]
PAST_THE_CHECKS = {200, 204, 400, 404}  # the ids are unknown and the bodies empty


def test_every_route_has_a_row():
    resolver = get_resolver("project.api")
    served = {
        (method.upper(), pattern.callback)
        for pattern in resolver.url_patterns
        for method in getattr(pattern.callback, "actions", ["get"])
        if method != "head"
    }

    listed = {(method, resolver.resolve(f"/{path}").func) for method, path, _scopes in ROUTES}

    assert served == listed


@pytest.mark.parametrize("scope", [None, *sorted(registry)])
def test_a_scope_opens_its_routes_and_no_others(city, scope):
    granted = complete([scope] if scope else [])
    api = make_api(city, *granted, application=make_application(city, agreement_reference="AVV 1"))

    for method, path, accepted in KEYED_ROUTES:
        response = api.request(method, path)
        if accepted == ANY_KEY or set(accepted.split()) & set(granted):
            assert response.status_code in PAST_THE_CHECKS, (method, path)
        else:
            assert error_of(response) == (403, "INSUFFICIENT_SCOPE"), (method, path)
            assert set(response.json()["error"]["details"]["scopes"]) == set(accepted.split()) & registry.keys()


@pytest.mark.parametrize("base", ["/api/v1", "/v1"])
def test_without_a_key_only_the_open_routes_answer(db, base):
    for method, path, accepted in ROUTES:
        assert Client().generic(method, f"{base}/{path}").status_code == (200 if accepted == NO_KEY else 401), path


def test_without_the_api_in_the_plan_only_me_answers_and_a_missing_scope_is_named_first(city):
    strong = make_api(city, *registry, application=make_application(city, agreement_reference="AVV 1"))
    weak = make_api(city)
    update_city(city, api_override=False, actor=ACTOR)

    assert strong.get("me").json()["entitled"] is False
    for method, path, accepted in KEYED_ROUTES:
        if path != "me":
            assert error_of(strong.request(method, path)) == (403, "NOT_ENTITLED"), (method, path)
        if accepted != ANY_KEY:
            assert error_of(weak.request(method, path)) == (403, "INSUFFICIENT_SCOPE"), (method, path)

"""Applications, keys and endpoints of a city."""

import pytest
from standardwebhooks import Webhook

from apikeys.keys import IssuedKey
from tests.support.factories import Api, error_of, make_application, make_key
from tests.support.operator_api import make_operator_api
from tests.support.webhooks import make_endpoint, publish_in, send_due, subscribe
from tests.tenants.portability.conftest import remove
from tests.tenants.portability.test_deletion import tables_that_mention
from webhooks.api.endpoints import EndpointViewSet

APPLICATIONS, KEYS, ENDPOINTS = (f"cities/astadt/{one}" for one in ("applications", "api_keys", "webhook_endpoints"))


@pytest.fixture
def billing(backend, city):
    return backend.made(APPLICATIONS, {"name": "Billing"})["id"]


def using(key):
    return Api(IssuedKey(None, key["key"]))


def test_an_application_is_found_by_name_and_changed(backend, city, billing):
    make_application(city, "Other")

    changed = backend.patch(f"{APPLICATIONS}/{billing}", {"agreement_reference": "AVV 1"}).json()

    assert (changed["name"], changed["agreement_reference"]) == ("Billing", "AVV 1")
    assert backend.listed(APPLICATIONS, name="Billing") == [changed]
    assert len(backend.listed(APPLICATIONS)) == 2


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "Billing"}, "name"),
        ({"name": "Neu", "contact_email": "nobody"}, "contact_email"),
        ({"name": "Neu", "agreement_ends_at": "2040-01-01T00:00:00Z"}, "agreement_reference"),
    ],
)
def test_a_bad_application_names_its_field(backend, billing, body, field):
    assert list(backend.post(APPLICATIONS, body).json()["error"]["details"]) == [field]


def test_a_key_is_issued_rotated_and_revoked(backend, billing):
    old = backend.made(KEYS, {"application": billing, "scopes": ["write:charging"]})
    new = backend.made(f"{KEYS}/{old['id']}/rotate")
    assert [using(key).get("me").json()["key"]["scopes"] for key in (old, new)] == [["write:charging"]] * 2

    revoked = backend.made(f"{KEYS}/{old['id']}/revoke", {"reason": "Replaced"})

    assert (revoked["status"], revoked["application"]) == ("revoked", billing)
    assert [using(key).get("me").status_code for key in (old, new)] == [401, 200]
    assert [(key["id"], "key" in key) for key in backend.listed(KEYS)] == [(new["id"], False), (old["id"], False)]


def test_a_key_for_personal_data_needs_an_agreement(backend, billing):
    response = backend.post(KEYS, {"application": billing, "scopes": ["read:bookings:pii"]})

    assert "agreement" in response.json()["error"]["details"]["scopes"][0]


def test_a_repeat_makes_no_second_key_and_shows_no_secret_also_with_another_operator_key(backend, billing):
    body = {"application": billing, "scopes": [], "livemode": False}
    first = backend.made(KEYS, body, idempotency_key="1")

    repeat = make_operator_api().post(KEYS, body, idempotency_key="1")

    assert first.pop("key").startswith("st_test_")
    assert (repeat.status_code, repeat["Idempotent-Replayed"], repeat.json()) == (201, "true", first)
    assert len(backend.listed(KEYS)) == 1


def test_an_idempotency_key_counts_per_city(backend, city, other_city):
    ours = backend.made(APPLICATIONS, {"name": "Billing"}, idempotency_key="1")

    theirs = backend.made("cities/bedorf/applications", {"name": "Billing"}, idempotency_key="1")

    assert (backend.listed(APPLICATIONS), backend.listed("cities/bedorf/applications")) == ([ours], [theirs])
    assert error_of(backend.post(APPLICATIONS, {"name": "Other"}, idempotency_key="1")) == (409, "CONFLICT")


def test_the_record_of_a_request_goes_with_its_city(backend, city):
    made = backend.made(APPLICATIONS, {"name": "Billing"}, idempotency_key="1")["id"].replace("-", "")
    assert "apikeys_operatorrequestincity" in tables_that_mention(city, made)

    remove(city)

    assert tables_that_mention(city, made) == {"tenants_deletedcity"}


def test_chat_and_mail_destinations_are_not_listed(backend, city, receiver):
    chat = make_endpoint(city, receiver.url, kind="slack", language="de")

    assert (backend.listed(ENDPOINTS), backend.get(f"{ENDPOINTS}/{chat.public_id}").status_code) == ([], 404)


def test_an_endpoint_keeps_the_secret_that_its_receiver_has(backend, city, billing, receiver):
    key = backend.made(KEYS, {"application": billing, "scopes": ["read:charging", "read:webhooks"]})
    body = {"application": billing, "url": receiver.url, "events": ["session.*"], "secret": " Geheim!2024"}

    endpoint = backend.made(ENDPOINTS, body)
    publish_in(city)
    send_due()

    [request] = receiver.requests
    assert Webhook(b" Geheim!2024").verify(request.body, dict(request.headers))
    assert (endpoint["application"], endpoint["scopes"]) == (billing, ["read:charging"])
    assert using(key).get("webhook_endpoints").json()["data"][0]["id"] == endpoint["id"]
    assert backend.listed(f"{ENDPOINTS}/{endpoint['id']}/deliveries")[0]["status"] == "succeeded"


def test_an_endpoint_may_come_before_its_key_and_gets_nothing_until_then(backend, city, billing, receiver):
    new = {"application": billing, "url": receiver.url}
    early = backend.made(ENDPOINTS, new)
    publish_in(city)
    backend.made(KEYS, {"application": billing, "scopes": ["read:charging"]})
    publish_in(city)

    statuses = [one["status"] for one in backend.listed(f"{ENDPOINTS}/{early['id']}/deliveries")]
    assert statuses == ["pending", "held"]
    assert "read:bookings" in early["scopes"]
    assert "read:bookings:pii" not in early["scopes"]
    assert backend.made(ENDPOINTS, new)["scopes"] == ["read:charging"]


def test_the_citys_own_endpoint_takes_no_scopes(backend, city, receiver):
    endpoint = backend.made(ENDPOINTS, {"url": receiver.url, "livemode": False})
    scopes = {"scopes": ["read:bookings:pii"]}

    assert (endpoint["application"], endpoint["livemode"], endpoint["secret"][:6]) == (None, False, "whsec_")
    assert error_of(backend.post(ENDPOINTS, {"url": receiver.url, **scopes})) == (400, "INVALID_REQUEST")
    assert error_of(backend.patch(f"{ENDPOINTS}/{endpoint['id']}", scopes)) == (400, "INVALID_REQUEST")


def test_the_operator_manages_an_integrators_endpoint(backend, vendor, receiver):
    path = f"cities/astadt/{subscribe(vendor, receiver.url)['path']}"

    assert backend.patch(path, {"status": "disabled"}).json()["status"] == "disabled"
    assert backend.made(f"{path}/rotate_secret").keys() >= {"secret", "application"}
    assert backend.made(f"{path}/test")["event_type"] == "webhook.test"
    assert backend.delete(path).status_code == 204
    assert vendor.get("webhook_endpoints").json()["data"] == []


def test_every_endpoint_route_of_the_integrators_is_there(client):
    public, own = (client.get(f"{base}/openapi.json").json()["paths"] for base in ("/api/v1", "/api/operator/v1"))
    routes = {path: methods.keys() for path, methods in public.items() if path.startswith("/webhook_endpoints")}

    assert sum(map(len, routes.values())) == len(EndpointViewSet.scopes)
    assert {path: own["/cities/{slug}" + path].keys() for path in routes} == routes


def test_another_citys_application_is_refused(backend, city, other_city, receiver):
    foreign = {"application": str(make_key(other_city, "read:charging").key.application_id)}

    for path, body in ((KEYS, {"scopes": []}), (ENDPOINTS, {"url": receiver.url})):
        assert list(backend.post(path, body | foreign).json()["error"]["details"]) == ["application"]

"""Saving and showing `auth`, `client_certificate` and `ca_certificate`."""

import json

import pytest
import requests
import trustme
from django.db import connection

from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support.credentials import CLIENT_ID, CLIENT_SECRET, auth_at, pem_of, root_of
from tests.support.factories import error_of
from tests.support.webhooks import subscribe
from webhooks.models import Endpoint

AUTHORITY = trustme.CA()
URL, TOKEN_URL = "https://127.0.0.1:1/hook", "https://127.0.0.1:2/token"
OPTIONS = {
    "auth": auth_at(TOKEN_URL, scope="events"),
    "client_certificate": pem_of(AUTHORITY.issue_cert("a.example", common_name="Stadtwerke")),
    "ca_certificate": root_of(AUTHORITY),
}


@pytest.fixture
def endpoint(vendor):
    return subscribe(vendor, URL, **OPTIONS)


def stored(city):
    with city_context(city):
        return Endpoint.objects.get()


def in_use(response):
    assert response.status_code == 200, response.json()
    return [name for name in OPTIONS if response.json()[name]]


def test_they_are_described_but_never_returned_audited_or_stored_in_plain_text(city, vendor, endpoint):
    changed = vendor.patch(endpoint["path"], {"auth": auth_at(TOKEN_URL, client_secret="s3cret two")}).json()
    with city_context(city), connection.cursor() as cursor:
        entries = list(AuditEntry.objects.filter(action__startswith="endpoint").order_by("id"))
        cursor.execute("SELECT * FROM webhooks_endpoint")
        row = cursor.fetchall()

    assert endpoint["auth"] == {"type": "oauth2", "token_url": TOKEN_URL, "client_id": CLIENT_ID, "scope": "events"}
    assert endpoint["client_certificate"]["subject"].startswith("CN=Stadtwerke")
    assert [root["subject"] for root in endpoint["ca_certificate"]] == [endpoint["client_certificate"]["issuer"]]
    assert (entries[0].after["credentials"], entries[1].after) == (list(OPTIONS), {"auth": "***"})
    everything = str([endpoint, changed, vendor.get("webhook_endpoints").json(), row, [vars(one) for one in entries]])
    assert "s3cret" not in everything
    assert "-----BEGIN" not in everything


def test_they_stay_with_the_origin_and_go_with_it(vendor, endpoint):
    def patch(**body):
        return in_use(vendor.patch(endpoint["path"], body))

    assert patch(url=f"{URL}/other", description="New") == list(OPTIONS)
    assert patch(url="https://127.0.0.1:3/", ca_certificate=OPTIONS["ca_certificate"]) == ["ca_certificate"]
    assert patch(**OPTIONS) == list(OPTIONS)
    assert patch(auth=None, ca_certificate="") == ["client_certificate"]


def test_a_stored_secret_is_kept_only_for_the_same_token_url_and_origin(city, vendor, endpoint):
    without = {"type": "oauth2", "token_url": TOKEN_URL, "client_id": CLIENT_ID}

    for body in [{"auth": without | {"token_url": f"{TOKEN_URL}2"}}, {"auth": without, "url": "https://127.0.0.1:3/"}]:
        assert "Give the client secret" in vendor.patch(endpoint["path"], body).content.decode()
    assert error_of(vendor.post("webhook_endpoints", {"url": URL, "auth": without}))[0] == 400
    assert vendor.patch(endpoint["path"], {"auth": without | {"scope": "more"}}).json()["auth"]["scope"] == "more"
    assert (stored(city).auth["client_secret"], stored(city).url) == (CLIENT_SECRET, URL)


def test_bad_ones_are_refused_with_their_cause_and_change_nothing(vendor, endpoint):
    before = vendor.get(endpoint["path"]).json()
    for body, cause in [
        ({"auth": auth_at("https://[::1]/token")}, "not a public address"),
        ({"auth": auth_at("token")}, "Token URL: Give a whole URL"),
        ({"auth": auth_at(TOKEN_URL, type="basic")}, "not a valid choice"),
        ({"auth": auth_at(TOKEN_URL, audience="x")}, "Unknown field"),
        ({"auth": auth_at(TOKEN_URL, client_secret="a\nb")}, "one line"),
        ({"auth": auth_at(TOKEN_URL, client_id="x" * 2001)}, "2000"),
        ({"auth": auth_at(TOKEN_URL, scope='"a"')}, "without quotes"),
        ({"auth": {}}, "auth"),
        ({"auth": "oauth2"}, "auth"),
        ({"auth": OPTIONS["auth"], "headers": {"authorization": "Bearer x"}}, "sets the Authorization header"),
        ({"client_certificate": {"certificate": OPTIONS["ca_certificate"]}}, "private"),
        ({"client_certificate": OPTIONS["client_certificate"] | {"certificate": "x"}}, "No certificate"),
        ({"ca_certificate": "x"}, "No certificate"),
        ({"ca_certificate": "x" * 32_001}, "32000"),
    ]:
        for response in (vendor.post("webhook_endpoints", {"url": URL, **body}), vendor.patch(endpoint["path"], body)):
            assert (response.status_code, cause in json.dumps(response.json())) == (400, True), response.json()
    assert vendor.get("webhook_endpoints").json()["data"] == [before]


def test_deleting_the_endpoint_erases_them_at_once(city, vendor, endpoint):
    vendor.delete(endpoint["path"])

    assert stored(city).credentials == []


def test_integrators_are_told_the_sender_addresses(processes, vendor):
    assert vendor.get("me").json()["sender_addresses"] == []
    web = processes.listen(STADTTOR_SENDER_ADDRESSES="192.0.2.7, 2001:db8::/64")

    me = requests.get(f"{web.url}/api/v1/me", headers={"Authorization": f"Bearer {vendor.token}"}).json()
    reference = requests.get(f"{web.url}/api/v1/openapi.json").json()

    assert me["sender_addresses"] == ["192.0.2.7", "2001:db8::/64"]
    assert "`192.0.2.7`, `2001:db8::/64`" in reference["info"]["description"]

import json
import re
from io import StringIO

import pytest
import time_machine
from django.core.management import call_command

from apikeys import rotation
from apikeys.models import ApiKey
from tenants.admin.display import admin_url
from tenants.context import city_context
from tenants.models import AuditEntry, QueuedMail
from tests.support.admin import reloaded, text_of
from tests.support.factories import Api, error_of, in_days, make_api, make_key
from tests.support.people import make_member
from tests.support.threads import in_parallel
from tests.support.webhooks import subscribe

HERE = ["127.0.0.0/8"]


def rotate(api, key_id):
    response = api.post(f"api_keys/{key_id}/rotate")
    assert response.status_code == 201, response.json()
    with city_context(api.key.municipality_id):
        return Api((ApiKey.objects.get(pk=response.json()["id"]), response.json()["key"]))


def test_any_key_revokes_itself_but_no_other(in_city):
    api, sibling = make_api(in_city), make_key(in_city).key

    assert error_of(api.post(f"api_keys/{sibling.id}/revoke")) == (403, "INSUFFICIENT_SCOPE")
    response = api.post(f"api_keys/{api.key.id}/revoke", {"reason": "Leaked"})

    assert (response.status_code, response.json()["status"], api.get("me").status_code) == (200, "revoked", 401)
    entry = AuditEntry.objects.get(action="key.revoked")
    assert (entry.actor, entry.after["revocation_reason"]) == (f"Vendor ({api.key.id})", "Leaked")


def test_write_keys_reaches_the_applications_keys_of_one_mode(city, other_city):
    api, sibling = make_api(city, "write:keys"), make_api(city, "read:charging")
    beyond = [make_key(city, livemode=False), make_key(city, application="Another"), make_key(other_city)]

    for key, _token in beyond:
        for verb in ("revoke", "rotate"):
            assert error_of(api.post(f"api_keys/{key.id}/{verb}")) == (404, "NOT_FOUND")
    first, again = (api.post(f"api_keys/{sibling.key.id}/revoke").json() for _ in range(2))

    assert (first, sibling.get("me").status_code) == (again, 401)


def test_a_successor_has_the_same_rights_is_shown_once_and_the_city_is_told(in_city):
    member = make_member(in_city)
    api = make_api(in_city, "write:keys", "read:charging", allowed_networks=HERE, expires_at=in_days(9))
    path = f"api_keys/{api.key.id}/rotate"

    first, replay = (api.post(path, idempotency_key="one").json() for _ in range(2))

    old = api.get(f"api_keys/{api.key.id}").json()
    assert all(first[name] == old[name] for name in ("scopes", "allowed_networks", "expires_at", "livemode"))
    assert Api((None, first["key"])).get("me").json()["id"] == first["id"] == replay["id"]
    assert "key" not in replay
    assert error_of(api.post(path)) == (409, "CONFLICT")
    [mail] = QueuedMail.objects.values()
    assert member.email in str(mail)
    assert first["id"] in str(mail)
    assert first["key"][-43:] not in str([mail, *AuditEntry.objects.values()])


@pytest.mark.parametrize(
    ("calling", "scopes", "other", "cause"),
    [
        ({}, ["read:vehicles"], {}, "lacks: read:vehicles"),
        ({}, ["write:charging"], {}, "only the operator"),
        ({"allowed_networks": HERE}, [], {}, "networks"),
        ({"allowed_networks": HERE}, [], {"allowed_networks": [*HERE, "10.0.0.1"]}, "networks"),
        ({"expires_at": in_days(5)}, [], {}, "longer"),
        ({"expires_at": in_days(5)}, [], {"expires_at": in_days(6)}, "longer"),
    ],
)
def test_a_key_cannot_get_more_than_it_has_by_rotating_another(in_city, calling, scopes, other, cause):
    api = make_api(in_city, "write:keys", "write:charging", **calling)

    response = api.post(f"api_keys/{make_key(in_city, *scopes, **other).key.id}/rotate")

    assert error_of(response) == (403, "INSUFFICIENT_SCOPE")
    assert cause in response.json()["error"]["message"]
    assert ApiKey.objects.count() == 2


def test_a_successor_may_end_earlier_but_not_later(city):
    api, key, expiring = make_api(city, "write:keys"), *(make_key(city, expires_at=in_days(5)).key for _ in range(2))
    path = f"api_keys/{key.id}/rotate"

    assert error_of(api.post(path, {"expires_at": in_days(6).isoformat()})) == (400, "INVALID_REQUEST")
    assert api.post(path, {"expires_at": in_days(4).isoformat()}).json()["expires_at"] < key.expires_at.isoformat()
    with time_machine.travel(in_days(6)):
        assert error_of(api.post(f"api_keys/{expiring.id}/rotate")) == (409, "CONFLICT")


def test_rotations_per_day_are_limited(city, monkeypatch):
    monkeypatch.setattr(rotation, "ROTATIONS_PER_DAY", 2)
    api = make_api(city, "write:keys")
    last = rotate(api, rotate(api, api.key.id).key.id)

    assert error_of(api.post(f"api_keys/{last.key.id}/rotate")) == (409, "CONFLICT")
    with time_machine.travel(in_days(1.1)):
        rotate(api, last.key.id)


def test_two_keys_can_rotate_each_other_at_once(transactional_db, city):
    one, other = make_api(city, "write:keys"), make_api(city, "write:keys")

    pairs = [(one, other.key.id), (other, one.key.id)]
    first, second = in_parallel(lambda n: rotate(*pairs[n]), 2)

    assert (first.key.rotated_with_id, second.key.rotated_with_id) == (one.key.id, other.key.id)


@pytest.fixture
def theft(city):
    """A stolen key, and the valid keys that came of it: one past a revoked step, and one that replaces a sibling."""
    stolen, sibling = make_api(city, "write:keys"), make_key(city).key
    step = rotate(stolen, stolen.key.id)
    made = [rotate(step, step.key.id).key, rotate(stolen, sibling.id).key]
    step.post(f"api_keys/{step.key.id}/revoke")
    unrelated = make_api(city, "write:keys")
    rotate(unrelated, unrelated.key.id)
    return stolen, made


def test_revoking_in_the_admin_offers_the_keys_that_were_rotated_from_it(theft, administrator):
    stolen, made = theft

    page = administrator.get(admin_url(stolen.key, "revoke"))
    assert re.findall(r'name="rotated_keys" value="(\w+)"', page.text) == [key.id for key in made]
    assert f"over the API, with the key {stolen.key}" in text_of(page)
    page = administrator.post(admin_url(stolen.key, "revoke"), {"rotated_keys": [made[0].id]}, follow=True)

    assert [reloaded(key).status for key in made] == ["revoked", "active"]
    assert f"revoke them too. {made[1]}" in text_of(page)


def test_revoking_in_the_admin_offers_the_endpoints_that_a_rotated_key_made(city, administrator):
    stolen = make_api(city, "write:keys", "write:webhooks", "read:charging")
    successor = rotate(stolen, stolen.key.id)
    subscribe(successor, "http://127.0.0.1:9/thief")
    successor.post(f"api_keys/{successor.key.id}/revoke")

    assert 'name="endpoints"' in administrator.get(admin_url(stolen.key, "revoke")).text


def test_the_command_names_the_rotated_keys_and_revokes_them_on_request(theft):
    stolen, made = theft

    def revoke(*options):
        call_command("revokekey", stolen.token, "--json", *options, stdout=(output := StringIO()), stderr=StringIO())
        return json.loads(output.getvalue())

    assert revoke()["valid_rotated_keys"] == revoke("--stolen")["also_revoked"] == [key.id for key in made]
    assert {reloaded(key).status for key in made} == {"revoked"}

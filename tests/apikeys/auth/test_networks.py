from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import IPv4Address, ip_network

import pytest
import requests
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apikeys.auth import networks
from apikeys.auth.admission import forget_old_refusals
from apikeys.keys import rotate_key, update_key
from apikeys.operator.keys import issue_operator_key, revoke_operator_key
from tenants.admin.display import admin_url
from tenants.audit import Actor, Channel
from tests.support.admin import entries_of, errors_of, reloaded, secret_in, text_of
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.walks import api_routes

OFFICE, INSIDE, OUTSIDE = "192.0.2.0/24", "192.0.2.7", "198.51.100.9"


def call(token, address, path="auth", method="GET", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Authorization"] = f"Bearer {token}"
    return Client(REMOTE_ADDR=address).generic(method, f"/api/v1/{path}", headers=headers)


def test_from_elsewhere_every_route_gives_the_usual_401_and_nothing_is_counted(city):
    key, token = make_key(city, allowed_networks=[OFFICE])
    usual = call("no-such-key-0123456789", OUTSIDE)

    for route in api_routes():
        for method in route.methods if hasattr(route.view, "cls") else ():
            response = call(token, OUTSIDE, route.path(*[key.id] * len(route.parameters)), method)
            assert (response.status_code, response.content) == (401, usual.content), route.template

    assert reloaded(key.usage).last_used_at is None


@pytest.mark.parametrize(
    ("address", "status"),
    [(INSIDE, 204), (f"::ffff:{INSIDE}", 204), ("2001:db8::5", 204), ("2001:db8::6", 401), (OUTSIDE, 401), ("", 401)],
)
def test_the_exact_address_counts(city, address, status):
    assert call(make_key(city, allowed_networks=[OFFICE, "2001:db8::5"]).token, address).status_code == status


def test_only_the_proxys_own_forwarded_address_counts(city, settings):
    token = make_key(city, allowed_networks=[OFFICE, "127.0.0.1"]).token
    assert call(token, "10.0.0.1", X_Forwarded_For=INSIDE).status_code == 401

    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

    assert call(token, "10.0.0.1", X_Forwarded_For=f"{OUTSIDE}, {INSIDE}").status_code == 204
    assert call(token, "127.0.0.1", X_Forwarded_For=f"{INSIDE}, {OUTSIDE}").status_code == 401
    assert call(token, "127.0.0.1", X_Forwarded_For="unix:").status_code == 401
    assert call(token, "93.184.216.34", X_Forwarded_For=INSIDE).status_code == 401


def test_the_clients_address_counts_only_with_a_valid_operator_key(city, caplog):
    token = make_key(city, allowed_networks=[OFFICE]).token
    operator_key, valid = issue_operator_key("nginx", ["publish"], actor=ACTOR)

    def status(peer, client, vouching, token=token):
        return call(token, peer, Stadttor_Client_Address=client, Stadttor_Operator_Key=vouching).status_code

    assert [status(OUTSIDE, INSIDE, one) for one in (valid, valid[:-1], token, "")] == [204, 401, 401, 401]
    assert "Stadttor-Operator-Key is not valid" in caplog.text
    assert [status(INSIDE, one, valid) for one in (OUTSIDE, "unknown", "")] == [401] * 3
    assert status(OUTSIDE, "unknown", valid, make_key(city).token) == 204
    revoke_operator_key(operator_key, actor=ACTOR)
    assert status(OUTSIDE, INSIDE, valid) == 401


def test_a_proxy_within_the_networks_lets_nobody_through_once_its_operator_key_has_ended(city):
    key, token = make_key(city, allowed_networks=[OFFICE])
    operator_key, ended = issue_operator_key("nginx", ["publish"], actor=ACTOR)
    revoke_operator_key(operator_key, actor=ACTOR)
    headers = {"Stadttor_Client_Address": OUTSIDE, "Stadttor_Operator_Key": ended}

    assert call(token, INSIDE, **headers).status_code == 401
    assert call(make_key(city).token, INSIDE, **headers).status_code == 204
    assert reloaded(key.usage).refused_at is None  # the city is not told of a theft


def test_a_refused_address_is_forgotten_after_the_retention_period(city, time_machine):
    key, token = make_key(city, allowed_networks=[OFFICE])
    call(token, OUTSIDE)

    for days, address in ((29, OUTSIDE), (2, "")):
        time_machine.move_to(timezone.now() + timedelta(days=days))
        forget_old_refusals()
        assert reloaded(key.usage).refused_address == address


def test_a_real_server_judges_each_request_of_one_key_by_its_own_address(processes, city):
    token = processes.json("issuekey", city.slug, "Vendor", "--network", OFFICE)["key"]
    _key, vouching = issue_operator_key("nginx", actor=ACTOR)
    url = f"{processes.listen('web', '--workers', '1').url}/api/v1/auth"

    def status(client):
        headers = {"Stadttor-Client-Address": client, "Stadttor-Operator-Key": vouching} if client else {}
        return requests.get(url, headers={"Authorization": f"Bearer {token}", **headers}).status_code

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(status, [INSIDE, OUTSIDE, None] * 20)) == [204, 401, 401] * 20


def test_staff_limit_a_key_learn_why_it_was_refused_and_allow_the_address(city, administrator):
    form = {"application": make_application(city).pk, "livemode": True, "scopes": ["read:charging"]}
    refused = administrator.post("/admin/apikeys/apikey/add/", {**form, "allowed_networks": "192.0.2.7/24"})
    assert "as 192.0.2.0/24 for the whole network" in errors_of(refused)["allowed_networks"][0]
    page = administrator.post("/admin/apikeys/apikey/add/", {**form, "allowed_networks": f" {OFFICE};\r\n10.0.0.1\r\n"})
    key, token = page.context["object"], secret_in(page)

    def diagnosis():
        return text_of(administrator.post("/admin/apikeys/apikey/diagnose/", {"token": token}, follow=True))

    assert f"only from these networks: {OFFICE}, 10.0.0.1/32" in diagnosis()
    assert call(token, OUTSIDE).status_code == 401
    assert f"the request came from {OUTSIDE}" in text_of(administrator.get(admin_url(key)))
    assert f"the request came from {OUTSIDE}" in diagnosis()

    entries = entries_of(administrator.get(admin_url(key, "edit")))
    entries["allowed_networks"][0] += f"\n{OUTSIDE}"
    page = administrator.post(admin_url(key, "edit"), entries, follow=True)

    assert [call(token, address).status_code for address in (INSIDE, OUTSIDE)] == [204, 204]
    assert "the request came from" not in text_of(page)


def test_a_successor_and_a_change_of_scopes_keep_the_networks(in_city):
    key = make_key(in_city, allowed_networks=[OFFICE]).key

    update_key(key, ["read:charging"], expires_at=None, actor=ACTOR)

    assert rotate_key(key, actor=ACTOR).key.allowed_networks == [OFFICE]


def test_staff_can_narrow_the_networks_of_a_publishing_key_but_not_widen_them(in_city):
    key = make_key(in_city, "write:charging", allowed_networks=[OFFICE]).key
    staff = Actor(Channel.ADMIN, "staff")

    update_key(key, key.scopes, expires_at=None, allowed_networks=[INSIDE], actor=staff)

    for wider in ([OFFICE], []):
        with pytest.raises(ValidationError, match="Only the operator"):
            update_key(key, key.scopes, expires_at=None, allowed_networks=wider, actor=staff)


def test_networks_are_stored_in_one_spelling():
    given = [" 192.0.2.7 ", "192.0.2.7/32", "2001:DB8:0::/32", "::ffff:10.0.0.0/104", "10.1.0.0/255.255.0.0"]

    assert networks.clean(given) == ["192.0.2.7/32", "2001:db8::/32", "10.0.0.0/8", "10.1.0.0/16"]


@pytest.mark.parametrize("given", [[""], ["example.org"], ["10.0.0.0/33"], ["010.0.0.1"], ["fe80::1%1"], ["::1"] * 101])
def test_what_is_no_network_is_refused(given):
    with pytest.raises(ValidationError) as refusal:
        networks.clean(given)

    assert refusal.value.message_dict.keys() == {"allowed_networks"}


_small = st.builds(lambda *net: str(ip_network(net, strict=False)), st.integers(0, 15), st.integers(28, 32))


@given(outer=st.lists(_small, max_size=5), inner=st.lists(_small, max_size=3))
def test_networks_cover_others_exactly_if_they_allow_all_their_addresses(outer, inner):
    allowed = [one for one in map(IPv4Address, range(17)) if networks.allow(inner, one)]

    assert networks.cover(outer, inner) == all(networks.allow(outer, one) for one in allowed)


@given(st.ip_addresses(), st.ip_addresses(), st.lists(st.tuples(st.booleans(), st.integers(0, 128)), min_size=1))
def test_an_address_is_allowed_exactly_if_the_standard_library_finds_it_in_a_network(address, other, shapes):
    bases = [(address if is_near else other, length) for is_near, length in shapes]
    stored = networks.clean(str(ip_network((base, min(n, base.max_prefixlen)), strict=False)) for base, n in bases)

    assert networks.allow(stored, address) == any(address in ip_network(one) for one in stored)

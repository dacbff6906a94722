import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
import requests
import time_machine
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from project.serving.gateway import THREADS
from project.sso import protocol
from tenants.context import all_cities
from tenants.models import Membership, SignInEntry
from tests.project.sso.conftest import SingleSignOn, role_on
from tests.support.admin import text_of
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, FakeProvider, encoded, signed
from tests.support.people import make_member, signed_in
from tests.support.processes import wait_for

GROUP_ID = "0bbe91cc-0000-4000-8000-a043d6752215"
# An ID token of Entra ID's v2.0 endpoint for a member of the tenant: no `email`, and never `email_verified`.
ENTRA = {
    "ver": "2.0",
    "sub": "AAAAAAAAAAAAAAAAAAAAAIkzqFVrSaSaFHy782bbtaQ",
    "oid": "00000000-0000-0000-66f3-3332eca7ea81",
    "tid": "3f2a6c1e-5b7d-4e09-9a41-0c8d2e6f7b13",
    "preferred_username": "Amt10@Astadt.example",
    "name": "Amt 10",
    "sign": partial(signed, x5t="first"),
}
OVERAGES = [
    {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.example/groups"}}},
    {"hasgroups": True},
]


def with_a_shared_secret(algorithm, claims):
    content = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": algorithm, "kid": "first"}, claims))
    signature = b"" if algorithm == "none" else hmac.digest(CLIENT_SECRET.encode(), content.encode(), "sha256")
    return f"{content}.{encoded(signature)}"


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"iss": "https://sso.example/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0"}, "“iss”"),
        ({"aud": "another-client"}, "“aud”"),
        ({"aud": [CLIENT_ID, "another-client"], "azp": "another-client"}, "“azp”"),
        ({"nonce": "of another attempt"}, "“nonce”"),
        ({"nonce": None}, "“nonce”"),
        ({"exp": 1_700_000_000}, "“exp”"),
        ({"exp": None}, "“exp”"),
        ({"nbf": 9_000_000_000}, "“nbf”"),
        *(({"sub": subject}, "“sub”") for subject in (None, "", 7, "a\0", "x" * 256)),
        ({"sign": partial(signed, key="unpublished")}, "not signed"),
        ({"sign": partial(signed, kid="unknown")}, "not signed"),
        ({"sign": partial(with_a_shared_secret, "none")}, "not signed"),
        ({"sign": partial(with_a_shared_secret, "HS256")}, "not signed"),
        ({"sign": lambda claims: "no token"}, "not signed"),
    ],
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(sso, wrong, cause):
    page = sso.sign_in(groups=["IT"], **wrong)

    assert (page.status_code, role_on(page)) == (403, "")
    assert cause in text_of(page)


def test_no_value_of_a_claim_or_a_key_is_a_server_error(sso):
    plain = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
    values = st.recursive(
        plain, lambda inner: st.lists(inner) | st.dictionaries(st.just("groups"), inner), max_leaves=3
    )
    claims = ["sub", "aud", "exp", "email", "preferred_username", "groups", "_claim_names", "jti"]

    @hypothesis_settings(max_examples=60)
    @given(st.sampled_from([*claims, "keys", "kty", "n", "alg", "crit", "kid"]), values)
    def check(name, value):
        sso.provider.publish_key("first")
        keys, changed = sso.provider.answers["keys"][1], {}
        if name in claims:
            changed = {name: value}
        elif name in ("alg", "crit", "kid"):
            changed = {"sign": partial(signed, **{name: value})}
        else:
            (keys if name == "keys" else keys["keys"][0])[name] = value
        assert sso.sign_in(**{"groups": ["IT"]} | changed).status_code in (200, 403)

    check()


def test_a_new_signing_key_and_a_clock_that_is_a_minute_ahead_work(sso):
    sso.sign_in(groups=["IT"])
    sso.provider.publish_key("second")
    ahead = int(time.time()) + 60

    page = sso.sign_in(groups=["IT"], iat=ahead, nbf=ahead, sign=partial(signed, key="second", kid="second"))

    assert role_on(page) == "administrator"


def test_the_way_back_works_once_for_fifteen_minutes_and_only_in_the_browser_that_left(sso, client):
    first_tab, second_tab = (sso.provider.authorize(sso.start(client), groups=["IT"]) for _tab in range(2))

    assert Client().get(first_tab).status_code == 400
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert client.get(second_tab).status_code == 400
    assert sso.provider.token_requests == []
    assert client.get(first_tab).status_code == 302
    client.post(f"/admin/city/{sso.city.slug}/logout/")
    assert client.get(first_tab).status_code == 400


def test_a_second_tab_or_the_back_button_leads_into_the_city_without_signing_in_again(sso, client):
    first_tab, second_tab = (sso.provider.authorize(sso.start(client), groups=["IT"]) for _tab in range(2))

    pages = [client.get(url, follow=True) for url in (first_tab, second_tab, first_tab)]

    assert [role_on(page) for page in pages] == ["administrator"] * 3
    assert len(sso.provider.token_requests) == 1


def test_a_code_from_one_citys_provider_is_never_sent_to_anothers(sso, other_city, client):
    with FakeProvider() as theirs:
        SingleSignOn(other_city, signed_in(make_member(other_city)), theirs)
        back = sso.provider.authorize(sso.start(client)).replace(str(sso.city.pk), str(other_city.pk))

        assert client.get(back).status_code == 400
        assert client.get(f"{sso.provider.authorize(sso.start(client))}&iss={theirs.issuer}").status_code == 403
        assert sso.provider.token_requests == theirs.token_requests == []


def test_the_providers_own_refusal_is_shown_as_text(sso, client):
    page = client.get(f"{sso.provider.authorize(sso.start(client))}&error=access_denied&error_description=<b>No")

    assert "access_denied &lt;b&gt;No" in page.text


def test_a_flood_of_failures_is_recorded_only_in_part_and_hides_no_person(sso, client):
    for _attempt in range(12):
        client.get(f"{sso.provider.authorize(sso.start(client))}&error=access_denied")
    sso.sign_in(email="clerk@astadt.example")

    with all_cities():
        reasons = SignInEntry.objects.order_by("id").values_list("reason", flat=True)
        assert list(reasons) == [*["provider_error"] * 10, "not_admitted"]


def test_a_provider_that_takes_the_secret_only_in_the_body_gets_it_there(city, administrator, provider):
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]

    SingleSignOn(city, administrator, provider).try_it(administrator)

    assert provider.token_requests[0]["client_secret"] == CLIENT_SECRET


def test_what_the_token_lacks_comes_from_user_info_and_its_failure_removes_nobody(city, administrator, provider):
    provider.metadata["userinfo_endpoint"] = f"{provider.issuer}/userinfo"
    info = {"sub": "subject-1", "email": "clerk@astadt.example", "groups": ["Rat"]}
    sso = SingleSignOn(city, administrator, provider, viewer_groups="Rat")

    provider.answers["userinfo"] = 200, info
    assert str(sso.sign_in().wsgi_request.user) == "clerk@astadt.example"
    for provider.answers["userinfo"] in ((503, b""), (200, info | {"sub": "someone else"})):
        assert "has not said which groups" in text_of(sso.sign_in())
    with all_cities():
        assert Membership.objects.filter(is_by_group=True).exists()


@pytest.mark.parametrize(("claim", "value"), [("groups", GROUP_ID), ("roles", "Stadttor.Admin")])
def test_entra_ids_token_admits_by_group_id_or_app_role(city, administrator, provider, claim, value):
    sso = SingleSignOn(city, administrator, provider, groups_claim=claim, administrator_groups=value)

    page = sso.sign_in(**ENTRA, **{claim: [value]})

    assert (role_on(page), str(page.wsgi_request.user)) == ("administrator", "amt10@astadt.example")


@pytest.mark.parametrize("overage", OVERAGES)
def test_with_too_many_groups_only_a_connected_member_gets_in_and_nobody_is_removed(sso, overage):
    sso.sign_in(**ENTRA, groups=["IT"])
    sso.connect(sso.administrator, "hers")

    assert "above 200" in text_of(sso.sign_in(**ENTRA, **overage))
    assert role_on(sso.sign_in(sub="hers", **overage)) == "administrator"
    with all_cities():
        assert Membership.objects.count() == 2


def test_a_provider_that_hangs_is_given_up(sso, monkeypatch):
    monkeypatch.setattr(protocol, "SECONDS_PER_REQUEST", 0.2)
    sso.provider.is_answering.clear()

    assert "/token failed" in text_of(sso.sign_in(groups=["IT"]))


def test_while_a_provider_hangs_a_real_server_still_shows_the_sign_in_page(processes, sso, settings):
    web = processes.listen()
    settings.STADTTOR_BASE_URL = web.url
    sso.provider.is_answering.clear()

    def come_back(client, path):
        cookies = {"sessionid": client.cookies["sessionid"].value}
        return requests.get(web.url + path, cookies=cookies, allow_redirects=False, timeout=60).status_code

    clients = [Client() for _browser in range(THREADS)]
    paths = [sso.provider.authorize(sso.start(one), sub=f"s{n}", groups=["IT"]) for n, one in enumerate(clients)]
    with ThreadPoolExecutor(THREADS) as pool:
        waiting = pool.map(come_back, clients, paths)
        wait_for(lambda: len(sso.provider.token_requests) >= THREADS // 2)
        assert requests.get(f"{web.url}/admin/login/", timeout=60).status_code == 200
        sso.provider.is_answering.set()
        assert list(waiting) == [302] * THREADS  # so none had to be given up first

"""The product's views, guarded by a real installation."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from stadttor_client import KeyChecker, Unavailable
from tests.clients.support import bearer, origin_of, output_of, serve
from tests.support.receiver import _Handler, answer

BOTH = ["read:bikes", "write:rentals"]


@pytest.fixture(scope="module")
def site(stadttor, product):
    for slug in ("altstadt", "neustadt"):
        stadttor.operator.put_city(slug, name=slug)
    setup = """if True:
        from django.contrib.auth.hashers import make_password
        from django.core.management import call_command
        from fleet.models import Clerk
        call_command("loaddata", "bikes")
        call_command("makemigrations", check=True, dry_run=True)
        Clerk.objects.create(id=5, name="clerk", password=make_password("password"), town_id=1)
    """
    output_of(product.run("shell", "-c", setup))
    return serve(product)


def outcome(response):
    return response.status_code, response.json()["error"]["code"]


def test_each_key_sees_its_own_city_also_among_parallel_requests(stadttor, site):
    keys = [stadttor.new_key(city) for city in ("altstadt", "neustadt")]

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda key: requests.get(f"{site.url}/bikes", headers=bearer(key)), keys * 20))

    assert [[bike["number"] for bike in one.json()] for one in answers] == [["42"], ["7"]] * 20
    assert answers[0].headers["RateLimit-Limit"] == "6000"


def test_a_client_cannot_name_its_own_city(stadttor, site):
    headers = {**bearer(stadttor.new_key("neustadt")), "Stadttor-City": "altstadt"}

    assert [bike["number"] for bike in requests.get(f"{site.url}/bikes", headers=headers).json()] == ["7"]


def test_a_key_is_refused_from_the_request_after_its_revocation(stadttor, site):
    key = stadttor.new_key("altstadt")
    assert requests.get(f"{site.url}/bikes", headers=bearer(key)).status_code == 200

    stadttor.operator.revoke_key("altstadt", key["id"])

    assert outcome(requests.get(f"{site.url}/bikes", headers=bearer(key))) == (401, "UNAUTHENTICATED")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Bearer ä\x7f", "Bearer a b", "Bearer " + "x" * 9000])
def test_a_missing_or_malformed_key_gets_401(site, header):
    response = requests.get(f"{site.url}/bikes", headers={"Authorization": header})

    assert (*outcome(response), response.headers["WWW-Authenticate"][:6]) == (401, "UNAUTHENTICATED", "Bearer")


def test_the_operator_key_opens_no_view(stadttor, site):
    assert requests.get(f"{site.url}/bikes", headers=bearer({"key": stadttor.key})).status_code == 401


def test_scope_mode_and_plan_are_refused_as_stadttor_refuses_them(stadttor, site):
    stadttor.operator.put_plan("no API", includes_api=False)
    reader, url = bearer(stadttor.new_key("altstadt")), f"{site.url}/bikes"
    tester = bearer(stadttor.new_key("altstadt", livemode=False))
    unentitled = bearer(stadttor.new_key(stadttor.new_city(plan="no API")))

    assert outcome(requests.post(url, {"number": "42"}, headers=reader)) == (403, "INSUFFICIENT_SCOPE")
    assert outcome(requests.get(f"{site.url}/shared", headers=reader)) == (403, "INSUFFICIENT_SCOPE")
    assert outcome(requests.get(url, headers=tester)) == (403, "WRONG_MODE")
    assert outcome(requests.get(url, headers=unentitled)) == (403, "NOT_ENTITLED")
    assert [requests.request(one, url, headers=reader).status_code for one in ("HEAD", "DELETE")] == [200, 405]


def test_a_request_counts_once_against_the_rate_limit(stadttor, site):
    stadttor.operator.put_plan("two a minute", rate_limit=2)
    headers = bearer(stadttor.new_key(stadttor.new_city(plan="two a minute")))

    answers = [requests.get(f"{site.url}/bikes", headers=headers) for _ in range(3)]

    assert [one.status_code for one in answers] == [200, 200, 429]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 60


def test_the_projects_users_and_views_stay_as_they_were(stadttor, site):
    key = stadttor.new_key("altstadt", BOTH, livemode=False)

    def status(path, **credentials):
        return requests.get(f"{site.url}/{path}", **credentials).status_code

    assert [status(path, auth=("clerk", "password")) for path in ("desk", "shared", "bikes")] == [200, 200, 401]
    assert status("desk", headers=bearer(key)) == 401
    assert [status("open"), status("open", headers=bearer({"key": "wrong"}))] == [200, 401]
    shared = requests.get(f"{site.url}/shared", headers=bearer(key))
    assert shared.json() == {"user": f"key:{key['id']}", "livemode": False}


def test_allowed_networks_are_compared_with_the_clients_address(stadttor, product, site):
    headers = bearer(stadttor.new_key("altstadt", allowed_networks=["192.0.2.0/24"]))
    behind_a_proxy = serve(product, NUM_PROXIES="1")

    def status(server, forwarded):
        return requests.get(f"{server.url}/bikes", headers={**headers, "X-Forwarded-For": forwarded}).status_code

    assert status(site, "192.0.2.7") == 401
    forwarded = ["192.0.2.7", "192.0.2.7, 198.51.100.1", "ä b"]
    assert [status(behind_a_proxy, one) for one in forwarded] == [200, 401, 401]


def test_a_misspelt_scope_admits_nobody_and_is_logged(stadttor, site):
    response = requests.get(f"{site.url}/typo", headers=bearer(stadttor.new_key("altstadt", BOTH)))

    assert outcome(response) == (500, "INTERNAL_ERROR")
    assert "read:bieks" in site.log.read_text()


def test_nobody_gets_in_while_stadttor_hangs_or_is_down(stadttor, site):
    key = stadttor.new_key("neustadt", BOTH)
    assert requests.get(f"{site.url}/bikes", headers=bearer(key)).status_code == 200

    os.killpg(stadttor.web.pid, signal.SIGSTOP)
    try:
        hanging = requests.post(f"{site.url}/bikes", {"number": "7"}, headers=bearer(key), timeout=60)
        stadttor.kill()
        down = requests.post(f"{site.url}/bikes", {"number": "7"}, headers=bearer(key))
        clerk = requests.get(f"{site.url}/desk", auth=("clerk", "password"))
    finally:
        stadttor.kill()
        stadttor.start()

    assert [outcome(hanging), outcome(down), clerk.status_code] == [(503, "UNAVAILABLE"), (503, "UNAVAILABLE"), 200]
    assert requests.get(f"{site.url}/bikes", headers=bearer(key)).json() == [{"number": "7", "is_rented": False}]
    log = site.log.read_text()
    assert ["timed out" in log, key["key"] in log, stadttor.publishing_key in log] == [True, False, False]


@pytest.mark.parametrize(
    "behaviour", [answer(200, b"<html>"), answer(204), answer(401, b"<html>"), answer(302, Location="/"), answer(502)]
)
def test_the_answer_of_some_other_server_admits_nobody(receivers, monkeypatch, behaviour):
    monkeypatch.setattr(_Handler, "do_GET", behaviour, raising=False)

    with pytest.raises(Unavailable, match="not as Stadttor does"):
        KeyChecker(origin_of(receivers()), "an-operator-key").check("a-key", scopes=[], client_address="192.0.2.7")

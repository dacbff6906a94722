"""The operator's pages offer a few cities, and a search finds the others."""

import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apikeys.admin import operator as operator_pages
from apikeys.models import ApiKey
from tenants.admin import city_choice
from tenants.context import city_context
from tests.support.admin import entries_of
from tests.support.factories import make_application, make_city, make_key

LISTS = ["tenants/membership", "tenants/auditentry", "tenants/signinentry", "apikeys/apikey"]
ISSUE = "/operator/apikeys/apikey/add/"


@pytest.fixture
def cities(db, monkeypatch):
    monkeypatch.setattr(city_choice, "OFFERED", 2)
    return {name: make_city(name) for name in ("aach", "aalen", "zell", "zwiesel", "a")}


def offered(response):
    """By name, where each city in the filter leads."""
    links = re.findall(r'<a href="(\?[^"]*municipality__id__exact[^"]*)"[^>]*>([^<]+)</a>', response.text)
    first_filter = response.text.partition('<details class="dropdown" name="filter"')[2].partition("</details>")[0]
    return {name: html.unescape(url) for url, name in links if f'href="{url}"' in first_filter}


def applications(response):
    return re.findall(r'<option value="[^"]+"[^>]*>([^<]+)</option>', response.text)


@pytest.mark.parametrize("page", LISTS)
def test_a_list_offers_the_first_cities_and_finds_the_others(operator, cities, page):
    url = f"/operator/{page}/"

    first, found = operator.get(url, {"q": "x"}), operator.get(url, {"q": "x", "city_search": "ZWIE"})
    chosen = operator.get(url + offered(found)["Zwiesel"])

    assert (list(offered(first)), "Search for any other" in first.text) == (["A", "Aach"], True)
    assert offered(found) == {"Zwiesel": f"?municipality__id__exact={cities['zwiesel'].pk}&q=x"}
    assert "<strong>Zwiesel</strong>" in chosen.text


def test_the_search_for_a_city_leaves_the_list_as_it_is(operator, cities):
    key = make_key(cities["aach"]).key

    page = operator.get("/operator/apikeys/apikey/", {"city_search": "nowhere"})

    assert (key.pk in page.text, "No city matches" in page.text) == (True, True)


def test_a_short_name_finds_its_city_however_many_contain_it(operator, cities):
    make_city("l", name="Zzz")

    assert "Zzz" in offered(operator.get("/operator/apikeys/apikey/", {"city_search": "l"}))


def test_cities_of_one_name_are_told_apart(operator, cities):
    make_city("zell-mosel", name="Zell")

    found = operator.get("/operator/apikeys/apikey/", {"city_search": "zell"})

    assert sorted(offered(found)) == ["Zell (zell)", "Zell (zell-mosel)"]


def test_a_city_that_is_no_id_is_refused(operator, cities):
    assert operator.get("/operator/apikeys/apikey/", {"municipality__id__exact": "x"}).status_code == 302


def test_a_few_cities_need_no_search(operator, city, other_city):
    make_key(city)

    page = operator.get("/operator/apikeys/apikey/")

    assert (len(offered(page)), "city_search" in page.text) == (2, False)


def test_a_key_is_issued_in_a_city_that_was_searched_for(operator, cities):
    far = [make_application(city) for city in cities.values()][3]

    first, found = operator.get(ISSUE), operator.get(ISSUE, {"city_search": "zwie"})
    entries = entries_of(found) | {"application": far.pk}
    refused = operator.post(ISSUE, entries)
    operator.post(ISSUE, entries_of(refused) | {"scopes": "read:charging"})

    assert (applications(first), applications(found)) == (["A: Vendor", "Aach: Vendor"], ["Zwiesel: Vendor"])
    assert "Zwiesel: Vendor" in applications(operator.get(ISSUE, {"application": far.pk}))
    assert operator.get(ISSUE, {"application": "x"}).status_code == 200
    with city_context(cities["zwiesel"]):
        assert ApiKey.objects.get().application == far


def test_the_overview_names_the_first_keys_and_says_that_there_are_more(operator, city, monkeypatch):
    monkeypatch.setattr(operator_pages, "_KEYS_SHOWN", 2)
    ends = [timezone.now() + timedelta(days=days) for days in (3, 1, 2)]
    keys = [make_key(city, "write:charging", expires_at=end).key for end in ends]

    page = operator.get("/operator/").text

    assert [key.pk in page for key in keys] == [False, True, True]
    assert ("Further keys that only you" in page, "wait for your approval" in page) == (True, False)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite's planner")
@pytest.mark.parametrize("page", ["", "apikeys/apikey/", "apikeys/apikey/?status=active"])
def test_a_citys_own_pages_do_not_walk_the_keys_of_all_cities(administrator, vendor, page):
    with CaptureQueriesContext(connection) as queries:
        assert administrator.get(f"/admin/{page}").status_code == 200

    about_keys = [query["sql"] for query in queries if 'FROM "apikeys_apikey"' in query["sql"]]
    plans = [row[3] for sql in about_keys for row in connection.connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert about_keys
    assert [step for step in plans if re.search(r"SCAN apikeys_apikey|keys_of_all_cities|revoked_at", step)] == []

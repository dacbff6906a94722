"""One person works for two cities, with a tab open for each."""

import re

import pytest

from project.transit.models import Line, LineSettings
from tenants.admin.sites import city_site
from tenants.context import city_context
from tests.support.admin import hidden_fields, in_admin, text_of
from tests.support.people import mailed_links, make_member, signed_in
from tests.support.walks import admin_pages, contents

EMAIL = "amt@kreis.example"
TEAM = "tenants/membership/"


@pytest.fixture
def clerk(city, other_city):
    make_member(city, email=EMAIL)
    return signed_in(make_member(other_city, email=EMAIL))


def test_every_page_and_download_stays_in_the_city_of_its_address(filled, city, other_city, clerk):
    for page in admin_pages(city_site, city):
        clerk.get(in_admin(other_city, "password/"))
        response = clerk.get(in_admin(city, page.url), follow=True)
        body = re.sub("<header.*</header>", "", response.getvalue().decode(errors="replace"), flags=re.DOTALL)
        assert (response.wsgi_request.city, "theirmark" in body.lower()) == (city, False), page.url
        assert in_admin(other_city) not in body, page.url


def test_an_invitation_goes_into_the_city_whose_form_was_open(city, other_city, clerk):
    form = hidden_fields(clerk.get(in_admin(city, f"{TEAM}invite/")))
    clerk.get(in_admin(other_city))
    before = contents(other_city)

    clerk.post(in_admin(city, f"{TEAM}invite/"), form | {"email": "new@astadt.example", "role": "viewer"})

    assert city.name in text_of(clerk.get(mailed_links("new@astadt.example")[0], follow=True))
    assert contents(other_city) == before


def test_a_bulk_action_on_all_pages_changes_only_the_city_whose_list_was_open(filled, city, other_city, clerk):
    with city_context(city):
        LineSettings.objects.all().delete()
        line = Line.objects.first()
    clerk.get(in_admin(other_city, "transit/line/"))
    before = contents(other_city)

    action = {"action": "make_bookable", "index": 0, "select_across": 1, "_selected_action": line.pk}
    clerk.post(in_admin(city, "transit/line/"), action)

    with city_context(city):
        assert LineSettings.objects.exists()
    assert contents(other_city) == before


def test_the_role_is_that_of_the_city_in_the_address(city, other_city, administrator):
    make_member(other_city, "viewer", administrator.user.email)

    assert [administrator.get(in_admin(either, TEAM)).status_code for either in (city, other_city)] == [200, 403]


def test_an_address_without_a_city_leads_to_the_only_one_or_to_a_choice(city, other_city, clerk, client):
    client.force_login(make_member(city))
    choice = clerk.get(f"/admin/{TEAM}?q=x")

    assert client.get(f"/admin/{TEAM}?q=x").url == in_admin(city, f"{TEAM}?q=x")
    assert [url for _city, url in choice.context["choices"]] == [in_admin(c, f"{TEAM}?q=x") for c in (city, other_city)]


def test_a_form_sent_to_an_address_without_a_city_changes_nothing(clerk):
    clerk.post(f"/admin/{TEAM}invite/", {"email": "new@astadt.example", "role": "viewer"})

    assert mailed_links("new@astadt.example") == []


def test_another_citys_address_opens_nothing_and_looks_like_an_unknown_one(filled, other_city, administrator):
    before = contents(other_city)
    for page in admin_pages(city_site, other_city):
        for send in (administrator.get, administrator.post):
            response = send(in_admin(other_city, page.url))
            assert (response.status_code, "theirmark" in response.text) == (403, False), page.url

    assert text_of(administrator.get(in_admin(other_city))) == text_of(administrator.get("/admin/city/nowhere/"))
    assert contents(other_city) == before


def test_signing_in_returns_to_the_city_of_the_link(city, client):
    address = in_admin(city, TEAM)

    assert client.get(address).url == f"/admin/login/?next={address}"

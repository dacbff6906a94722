"""A form that was opened before something changed undoes nothing unseen."""

import pytest

from tenants.admin.display import admin_url
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site, operator_site
from tenants.cities import find_city, update_city
from tests.support.admin import entries_of, hidden_fields, reloaded, text_of
from tests.support.factories import ACTOR
from tests.support.people import make_member, signed_in
from tests.support.threads import in_parallel
from tests.support.walks import admin_pages
from tests.support.webhooks import make_endpoint


def settings_url(city):
    return f"/admin/tenants/municipality/{city.pk}/edit/"


def test_every_change_form_notices_what_it_showed(filled, city, administrator, operator):
    """Each is accepted as opened, and refused once any one of its digests differs."""
    checked = 0
    for site, client in ((city_site, administrator), (operator_site, operator)):
        for page in admin_pages(site, city):
            opened = client.get(page.url)
            view = (getattr(opened, "context_data", None) or {}).get("view")
            if view is None or not hasattr(view, "post") or page.admin is None:
                continue
            assert isinstance(view, ChangePage), f"{page.url} takes a POST, so it must be a ChangePage"
            shown = hidden_fields(opened)["shown"]
            assert hidden_fields(client.get(page.url))["shown"] == shown, f"{page.url} could never be sent"
            if shown != "-":
                checked += 1
                assert client.post(page.url, entries_of(opened) | {"shown": f"{shown}0"}).status_code == 409, page.url
    assert checked > 30


def test_an_older_form_names_the_change_keeps_the_entries_and_can_then_be_sent(city, administrator):
    older = entries_of(administrator.get(settings_url(city)))
    update_city(city, actor=ACTOR, timezone="Europe/Vienna")

    page = administrator.post(settings_url(city), older | {"name": "Neustadt"})

    assert "has changed since you opened the page: Time zone." in text_of(page)
    assert find_city(city.slug).name == city.name
    administrator.post(settings_url(city), entries_of(page))
    assert (find_city(city.slug).name, find_city(city.slug).timezone) == ("Neustadt", "Europe/Vienna")


def test_an_older_form_does_not_bring_an_endpoints_old_url_back(city, administrator):
    endpoint = make_endpoint(city, "https://old.example/in")
    url = admin_url(endpoint, "edit")
    first, second = (entries_of(administrator.get(url)) for _tab in range(2))
    administrator.post(url, first | {"url": "https://new.example/in"})

    page = administrator.post(url, second | {"description": "Billing"})
    administrator.post(url, entries_of(page))

    assert (reloaded(endpoint).url, reloaded(endpoint).description) == ("https://new.example/in", "Billing")


def test_the_readers_language_is_no_change(city, administrator):
    form = entries_of(administrator.get(settings_url(city), headers={"Accept-Language": "de"}))

    assert administrator.post(settings_url(city), form | {"name": "Neustadt"}).status_code == 302


@pytest.mark.django_db(transaction=True)
def test_of_two_forms_sent_together_one_is_shown_again(city):
    user = make_member(city)
    tabs = [signed_in(user) for _tab in range(2)]
    changes = [{"name": "Neustadt"}, {"timezone": "UTC"}]
    forms = [entries_of(tab.get(settings_url(city))) | change for tab, change in zip(tabs, changes, strict=True)]

    answers = in_parallel(lambda n: tabs[n].post(settings_url(city), forms[n]), 2)

    assert sorted(answer.status_code for answer in answers) == [302, 409]

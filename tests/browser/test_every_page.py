"""Each page of both sites, in light and dark, and at the width of a phone or of 400 % zoom."""

import pytest
from playwright.sync_api import expect

from tenants.admin.sites import city_site, operator_site
from tests.browser.accessibility import barriers
from tests.support.factories import make_city
from tests.support.people import make_member, make_operator, signed_in
from tests.support.rows import fill
from tests.support.walks import admin_pages

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 320, "height": 640}


def distinct_pages(site, city, user):
    """For each kind of page, the first address that shows one, and not a download, a fragment or a way elsewhere."""
    client, found = signed_in(user), {}
    for page in admin_pages(site, city):
        if (page.admin, page.name) not in found and client.get(page.url).getvalue().lstrip().startswith(b"<!DOCTYPE"):
            found[page.admin, page.name] = page.url
    return list(found.values())


def findings(page, urls):
    found = []
    for url in urls:
        page.goto(url)
        for scheme, size in (("light", DESKTOP), ("dark", PHONE)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(size)
            found += barriers(page)
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append(f"{url}: wider than {size['width']} pixels")
    return found


@pytest.mark.parametrize("site", [city_site, operator_site], ids=lambda site: site.name)
def test_no_page_has_a_barrier(city, open_page, site):
    fill(city, "muster")
    user = make_operator() if site is operator_site else make_member(city)
    make_member(make_city("zell"), email=user.email)  # brings the switcher
    urls = distinct_pages(site, city, user)

    assert len(urls) > 10
    assert findings(open_page(user), urls) == []


def test_no_page_before_signing_in_has_a_barrier(open_page):
    urls = ["/admin/", "/account/password/", "/account/password/x/y/", "/account/invitation/x/", "/nowhere/"]
    assert findings(open_page(), urls) == []


def test_the_menu_and_the_city_switcher_work_on_a_phone(city, other_city, open_page):
    user = make_member(city)
    make_member(other_city, email=user.email)
    page = open_page(user, viewport=PHONE)
    page.goto(f"/admin/city/{city.slug}/")

    page.get_by_text("Kommune wechseln").locator("..").click()
    page.get_by_role("link", name=other_city.name).click()
    page.get_by_role("button", name="Menü").click()
    page.get_by_role("link", name="Team", exact=True).click()

    expect(page).to_have_title(f"Team · {other_city.name} · Stadttor")

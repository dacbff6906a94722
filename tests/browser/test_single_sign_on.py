"""A city's whole way with a real Keycloak, and a visit from the operator's portal."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import barriers
from tests.support import keycloak
from tests.support.operator_api import make_operator_api
from tests.support.people import mailed_links, make_member, make_operator


@pytest.fixture
def provider(tmp_path):
    if not keycloak.HOME.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run `python -m tests.support.keycloak`")
    with keycloak.Keycloak(tmp_path) as server:
        server.serve()
        yield server


def press(page, name, role="button"):
    page.get_by_role("main").get_by_role(role, name=name, exact=True).click()


def at_keycloak(page, email):
    page.locator("#username:not([readonly])").fill(email)
    page.locator("#password").fill(keycloak.PASSWORD)
    page.locator("#kc-login").click()


def test_a_city_sets_up_keycloak_requires_it_and_is_let_back_in(city, other_city, open_page, provider):
    def browser_of(user=None):
        page = open_page(user, other_site=provider.url, locale="en-GB")
        page.set_default_timeout(120_000)  # Keycloak's first pages are slow
        return page

    def arriving(email):
        page = browser_of()
        page.goto(f"/admin/city/{city.slug}/")
        press(page, "Sign in with your work account", "link")
        press(page, "Sign in with your work account")
        at_keycloak(page, email)
        page.locator("main#content").wait_for()
        return page

    theirs, operator = make_member(other_city), make_operator()
    admin = browser_of(make_member(city))
    admin.goto("/admin/")
    admin.get_by_role("link", name="Single sign-on").click()
    press(admin, "Set up single sign-on", "link")
    people = {"it@astadt.example": [], "new@astadt.example": [], theirs.email: ["Rat"], operator.email: []}
    issuer = provider.add_realm("astadt", admin.locator("#redirect-uri").inner_text(), people)
    entries = {"Issuer": issuer, "Client ID": keycloak.CLIENT_ID, "Client secret": keycloak.CLIENT_SECRET}
    for label, value in (entries | {"Groups of viewers": "Rat"}).items():
        admin.get_by_label(label).fill(value)
    assert barriers(admin) == []
    press(admin, "Save")

    press(admin, "Try it", "link")
    press(admin, "Try it")
    at_keycloak(admin, "it@astadt.example")
    admin.get_by_role("heading", name="Single sign-on works").wait_for()
    assert barriers(admin) == []
    press(admin, "Connect my account")
    press(admin, "Require single sign-on", "link")
    press(admin, "Require single sign-on")
    expect(admin.get_by_text("Passwords do not work for this city")).to_be_visible()
    assert barriers(admin) == []
    press(admin, "Sign in with your work account")  # Keycloak still knows this browser
    admin.get_by_text("Switched off").wait_for()

    admin.goto("/admin/tenants/membership/invite/")
    admin.get_by_label("E-mail address").fill("invited@astadt.example")
    press(admin, "Send invitation")
    expect(admin.get_by_text("The invitation is saved.")).to_be_visible()
    invited = browser_of()
    invited.goto(mailed_links("invited@astadt.example")[0])
    assert barriers(invited) == []
    press(invited, "Accept with your work account")
    at_keycloak(invited, "new@astadt.example")
    invited.get_by_role("heading", name="Overview").wait_for()

    refused = arriving(operator.email)
    expect(refused.get_by_text("Ask an administrator for an invitation")).to_be_visible()
    assert barriers(refused) == []
    councillor = arriving(theirs.email)
    expect(councillor.get_by_role("banner")).to_contain_text("Viewer")
    for closed in (f"/admin/city/{other_city.slug}/", "/operator/"):
        councillor.goto(closed)
        expect(councillor.get_by_label("Password")).to_be_visible()
    provider.leave_groups("astadt", theirs.email)
    expect(arriving(theirs.email).get_by_text("in no group that is admitted")).to_be_visible()

    helper = browser_of(operator)
    helper.goto("/operator/tenants/identityprovider/")
    press(helper, city.name, "link")
    press(helper, "Allow passwords again", "link")
    press(helper, "Allow passwords again")
    expect(helper.get_by_text("Passwords work again")).to_be_visible()
    by_password = browser_of(make_member(city))
    by_password.goto("/admin/tenants/signinentry/")
    expect(by_password.get_by_role("row").filter(has_text="Neither invited")).to_have_count(2)


def test_the_portal_sends_someone_in_and_they_find_the_way_back(city, open_page, live_server):
    back = f"{live_server.url}/healthz"
    wanted = {"email": "amt@astadt.example", "role": "viewer", "return_url": back}
    url = make_operator_api().made(f"cities/{city.slug}/portal_sessions", wanted)["url"]
    page = open_page(locale="en-GB", viewport={"width": 320, "height": 640})

    page.goto(url)
    assert barriers(page) == []
    page.get_by_role("button", name="Continue").dblclick()

    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert barriers(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="Back to the portal").click()
    expect(page).to_have_url(back)
    page.goto(url)
    expect(page.get_by_role("heading", name="This link no longer works")).to_be_visible()

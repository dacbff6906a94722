import pytest
from playwright.sync_api import expect

from tenants.accounts import invitations
from tenants.cities import update_city
from tenants.context import city_context
from tests.browser.accessibility import barriers
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, app_code, make_member

EMAIL = "amt@astadt.example"


def test_a_clerk_accepts_sets_up_the_second_step_and_signs_in_again_by_keyboard(city, open_page):
    update_city(city, actor=ACTOR, requires_two_factor=True)
    with city_context(city):
        link = invitations.link(invitations.invite(EMAIL, "administrator", actor=ACTOR))
    page = open_page(permissions=["clipboard-read", "clipboard-write"])

    page.goto(link)
    assert barriers(page) == []
    page.get_by_label("Neues Passwort", exact=True).fill(PASSWORD)
    page.get_by_label("Neues Passwort wiederholen").fill(PASSWORD)
    page.get_by_role("button", name="Einladung annehmen").click()

    expect(page.get_by_role("img", name="QR-Code")).to_be_visible()
    page.get_by_role("button", name="Kopieren").click()
    expect(page.get_by_role("button", name="Kopiert")).to_be_visible()
    secret = page.evaluate("navigator.clipboard.readText()")
    page.get_by_label("Code aus der App").fill(app_code(secret))
    page.get_by_role("button", name="Einschalten").click()

    recovery_code = page.locator("#secret").inner_text().split()[0]
    assert barriers(page) == []
    page.reload()
    assert recovery_code not in page.content()

    page.get_by_text(EMAIL).click()
    page.get_by_role("button", name="Abmelden").click()
    expect(page.get_by_label("E-Mail-Adresse")).to_be_focused()
    page.keyboard.type(EMAIL)
    page.keyboard.press("Tab")
    page.keyboard.type(f"{PASSWORD}\n")
    expect(page.get_by_label("Code aus der App")).to_be_focused()
    assert barriers(page) == []
    page.keyboard.type(f"{recovery_code}\n")

    expect(page.get_by_role("heading", name="Übersicht")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text(city.name)


@pytest.mark.postgresql
def test_behind_the_proxy_signing_in_stays_on_https(city, open_page, live_server):
    page = open_page()
    answer = page.goto("/admin/")
    page.get_by_label("E-Mail-Adresse").fill(make_member(city).email)
    page.get_by_label("Passwort").fill(PASSWORD)
    page.get_by_role("button", name="Anmelden").click()

    expect(page.get_by_role("heading", name="Übersicht")).to_be_visible()
    assert (page.url[:8], answer.headers["server"][:5]) == ("https://", "nginx")
    assert "strict-transport-security" in answer.headers
    assert {cookie["secure"] for cookie in page.context.cookies()} == {True}

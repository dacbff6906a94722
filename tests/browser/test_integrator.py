from playwright.sync_api import expect

from tests.browser.accessibility import barriers
from tests.support.admin import reloaded
from tests.support.factories import make_key
from tests.support.integrators import INTEGRATOR
from tests.support.people import PASSWORD, mailed_links, make_member
from tests.support.webhooks import send_due


def test_a_vendor_is_invited_adds_an_endpoint_and_revokes_a_leaked_key(city, open_page, receiver):
    key = make_key(city, "read:charging", application="Ladeabrechnung").key
    make_key(city, "read:participation", application="Beteiligung")
    clerk = open_page(make_member(city))
    clerk.goto("/admin/tenants/membership/invite/")
    clerk.get_by_label("E-Mail-Adresse").fill(INTEGRATOR)
    clerk.get_by_role("combobox", name="Anwendung").select_option(label="Ladeabrechnung")
    clerk.get_by_role("button", name="Einladung senden").click()
    expect(clerk.get_by_role("main")).to_contain_text("Wählen Sie diese Rolle oder keine Anwendung")
    clerk.get_by_role("radio", name="Dienstleister").check()
    clerk.get_by_role("button", name="Einladung senden").click()
    expect(clerk.get_by_role("main")).to_contain_text("Dienstleister: Ladeabrechnung")

    page = open_page()
    page.goto(mailed_links(INTEGRATOR)[0])
    page.get_by_label("Neues Passwort", exact=True).fill(PASSWORD)
    page.get_by_label("Neues Passwort wiederholen").fill(PASSWORD)
    page.get_by_role("button", name="Einladung annehmen").click()
    expect(page.get_by_role("banner")).to_contain_text("Dienstleister: Ladeabrechnung")
    expect(page.get_by_role("main")).not_to_contain_text("Beteiligung")
    assert barriers(page) == []

    page.get_by_role("main").locator("a[href*='endpoint/add']").click()
    page.locator("[name=url]").fill(receiver.url)
    page.locator("[name=events][value='*']").check()
    page.get_by_role("main").locator("button.primary").click()
    expect(page.locator("#secret")).to_contain_text("whsec_")
    page.get_by_role("main").locator("a.primary").click()
    page.get_by_role("button", name="Test senden").click()
    page.wait_for_url("**?test=*")
    send_due()
    expect(page.locator("#trials .success")).to_be_visible()
    assert len(receiver.requests) == 1

    page.get_by_role("link", name="Übersicht").click()
    page.get_by_role("link", name=str(key)).click()
    page.get_by_role("link", name="Widerrufen").click()
    page.get_by_role("button", name="Schlüssel widerrufen").click()
    expect(page.get_by_role("main")).to_contain_text("Fehler 401")
    assert reloaded(key).revoked_by == INTEGRATOR

    page.set_viewport_size({"width": 320, "height": 640})
    page.goto("/admin/")
    assert barriers(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

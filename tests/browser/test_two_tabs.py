"""What only a real browser shows: tabs that share a session, and a second click that drops the first answer."""

import time
from pathlib import Path

from playwright.sync_api import expect

from apikeys.applications import update_application
from tenants.accounts import two_factor
from tenants.admin.display import admin_url
from tenants.context import city_context
from tests.support.admin import in_admin, reloaded
from tests.support.factories import ACTOR, in_days, make_application, make_key
from tests.support.people import app_code, make_member


def test_each_tab_keeps_its_city(city, other_city, open_page):
    make_key(city, "read:webhooks", application="Ourmark")
    make_key(other_city, "read:webhooks", application="Theirmark")
    make_member(city, email="amt@kreis.example")
    first = open_page(make_member(other_city, email="amt@kreis.example"))
    first.goto("/admin/")
    first.get_by_role("link", name=city.name).click()
    second = first.context.new_page()
    second.goto(first.url)
    second.get_by_role("banner").get_by_text(city.name).first.click()
    second.get_by_role("link", name=other_city.name).click()

    first.reload()
    expect(first.get_by_role("banner").locator("summary").first).to_contain_text(city.name)
    expect(second.get_by_role("banner").locator("summary").first).to_contain_text(other_city.name)
    first.get_by_role("navigation").get_by_role("link", name="Anwendungen").click()
    assert in_admin(city) in first.url
    with first.expect_download() as download:
        first.locator("a[href$='/export/']").click()

    export = Path(download.value.path()).read_text()
    assert ("Ourmark" in export, "Theirmark" in export) == (True, False)


def test_an_older_form_does_not_give_a_key_a_scope_back(city, open_page):
    application = make_application(city)
    with city_context(city):
        update_application(application, actor=ACTOR, agreement_reference="AV-1", agreement_ends_at=in_days(99))
    key = make_key(city, "read:webhooks", "read:bookings:pii").key
    first = open_page(make_member(city))
    second = first.context.new_page()
    for tab in (first, second):
        tab.goto(admin_url(key, "edit"))

    first.locator("[value='read:bookings:pii']").uncheck()
    first.get_by_role("button", name="Speichern").click()
    second.locator("[name=expires_at]").fill("2999-01-01")
    second.get_by_role("button", name="Speichern").click()

    expect(second.get_by_role("status")).to_contain_text("Noch wurde nichts geändert")
    expect(second.locator("[value='read:bookings:pii']")).not_to_be_checked()
    second.get_by_role("button", name="Speichern").click()
    assert ("read:bookings:pii" in reloaded(key).scopes, reloaded(key).expires_at.year) == (False, 2999)


def test_a_double_click_on_a_slow_line_shows_recovery_codes_that_work(city, open_page, monkeypatch):
    page, enable = open_page(make_member(city)), two_factor.enable
    monkeypatch.setattr(two_factor, "enable", lambda *args, **options: time.sleep(0.6) or enable(*args, **options))
    page.goto("/admin/two-step/setup/")
    page.get_by_label("Code aus der App").fill(app_code(page.locator("[name=secret]").input_value()))

    page.get_by_role("button", name="Einschalten").evaluate("b => { b.click(); setTimeout(() => b.click(), 200) }")

    expect(page.locator("#secret").filter(has_text="-")).to_be_visible(timeout=30_000)
    code = page.locator("#secret").inner_text().split()[0]
    page.goto("/admin/two-step/")
    page.locator("[name=code]").fill(code)
    page.keyboard.press("Enter")
    expect(page.locator("#secret")).not_to_contain_text(code)


def test_a_double_click_on_a_slow_line_shows_the_forms_message_once(city, open_page):
    page = open_page(make_member(city))
    page.goto(admin_url(make_key(city, "read:webhooks").key, "revoke"))
    line = {"offline": False, "latency": 600, "downloadThroughput": -1, "uploadThroughput": -1}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", line)

    page.locator("#content form button").evaluate("b => { b.click(); setTimeout(() => b.click(), 400) }")

    message = page.get_by_text("Der Schlüssel ist widerrufen.")
    expect(message).to_have_count(1, timeout=30_000)
    page.reload()
    expect(message).to_have_count(0)

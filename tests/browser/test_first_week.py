"""A clerk's first week, in German, with a real worker and a real receiver."""

import re

import requests
from playwright.sync_api import expect

from tenants.accounts import invitations
from tenants.context import city_context
from tests.browser.accessibility import barriers
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, app_code
from tests.support.receiver import answer
from tests.support.webhooks import publish_in

PATIENCE = 60_000


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows(page, text):
    expect(page.get_by_role("main")).to_contain_text(text, timeout=PATIENCE)


def copy(page):
    page.get_by_role("button", name="Kopieren").first.click()
    expect(page.get_by_role("button", name="Kopiert")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def join(page, city):
    with city_context(city):
        page.goto(invitations.link(invitations.invite("amt@astadt.example", "administrator", actor=ACTOR)))
    page.get_by_label("Neues Passwort", exact=True).fill(PASSWORD)
    page.get_by_label("Neues Passwort wiederholen").fill(PASSWORD)
    press(page, "Einladung annehmen")
    follow(page, "Konto schützen")
    page.get_by_label("Code aus der App").fill(app_code(copy(page)))
    press(page, "Einschalten")
    follow(page, "Übersicht")


def issue_key(page):
    follow(page, "Eine Anwendung anlegen")
    page.get_by_label("Name").fill("Stadtwerke")
    press(page, "Anwendung anlegen")
    follow(page, "Schlüssel ausstellen")
    agreement, personal = page.get_by_label("Letzter Tag des AVV"), page.get_by_label("Personenbezogene Daten")
    personal.check()
    expect(agreement).to_be_visible()
    personal.uncheck()
    expect(agreement).to_be_hidden()
    page.get_by_label("Ladeinfrastruktur: Ereignisse empfangen").check()
    press(page, "Schlüssel ausstellen")
    assert barriers(page) == []
    token = copy(page)
    follow(page, "Weiter")
    return token


def test_a_first_week(city, open_page, live_server, processes, receivers):
    def call(token):
        return requests.get(f"{live_server.url}/api/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code

    processes.start("worker", "--workers", "1")
    receiver = receivers(answer(503))
    page = open_page(permissions=["clipboard-read", "clipboard-write"])
    join(page, city)

    old = issue_key(page)
    follow(page, "API-Schlüssel")
    shows(page, "noch nie")
    assert call(old) == 200
    page.reload()
    expect(page.locator("#result_list time")).to_have_attribute("title", re.compile(r"\d\d\.\d\d\.\d{4}"))

    follow(page, old[:-44])
    follow(page, "Schlüssel wechseln")
    press(page, "Nachfolger ausstellen")
    new = copy(page)
    assert (call(old), call(new)) == (200, 200)
    follow(page, "Weiter")
    follow(page, "Alten Schlüssel widerrufen")
    shows(page, "hat diesen Schlüssel zuletzt")
    page.get_by_label("Grund").fill("Gewechselt")
    press(page, "Schlüssel widerrufen")
    shows(page, "widerrufen wurde")
    assert (call(old), call(new)) == (401, 200)

    follow(page, "Stadtwerke")
    follow(page, "Endpunkt anlegen")
    page.get_by_role("textbox", name="URL").fill(receiver.url)
    page.get_by_label("session.started").check()
    press(page, "Endpunkt anlegen")
    follow(page, "Weiter")
    press(page, "Test senden")
    shows(page, "Der Test ist nicht angekommen")
    assert barriers(page) == []

    follow(page, "Übersicht")
    shows(page, "Beim Endpunkt")
    event = publish_in(city)
    row = page.get_by_role("row").filter(has_text="session.started")
    expect(row).to_contain_text("Fehler 503", timeout=PATIENCE)  # in the activity panel, without a reload
    row.get_by_role("link").click()
    shows(page, "außer Betrieb oder überlastet")
    page.get_by_text("Text zum Weiterleiten").click()
    assert event.public_id in copy(page)

    receiver.behaviour = answer(200)
    follow(page, "Jetzt erneut senden")
    press(page, "Jetzt erneut senden")
    shows(page, "Angenommen (200)")
    assert [request.event_id for request in receiver.requests].count(event.public_id) == 2
    follow(page, "Übersicht")
    shows(page, "Letzte 24 Stunden")
    expect(page.get_by_role("main")).not_to_contain_text("Beim Endpunkt")

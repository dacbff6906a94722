"""The parts of the webhook pages that run in the browser."""

import pytest
from playwright.sync_api import expect

from tenants.admin.display import admin_url
from tests.support.factories import make_application
from tests.support.people import make_member
from tests.support.webhooks import (
    SESSION,
    deliveries_of,
    fail,
    make_endpoint,
    pretend_worker_runs,
    publish_in,
    send_due,
)
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing, new_secret
from webhooks.destinations.interface import Message

OUTPUTS = {"Stadttor-Signature": "#timestamped", "X-Signature": "#simple", "webhook-signature": "#standard"}


@pytest.fixture
def page(city, open_page):
    return open_page(make_member(city))


def test_the_calculator_agrees_with_every_profile_and_form_of_secret_and_sends_nothing(city, page):
    body, own, sent = '{"ort": "Görlitz, Łódź, 5 €, 🚌"}\n', new_secret(), []
    page.goto("/admin/webhooks/endpoint/calculator/", wait_until="networkidle")
    page.on("request", sent.append)

    page.get_by_label("Inhalt der Anfrage").fill(body)
    page.get_by_label("Zeitpunkt des Versuchs").fill("1800000000")
    page.get_by_label("Ereignis-ID").fill("evt_1")
    page.get_by_label("Signaturgeheimnis").fill(own[:-2])
    expect(page.get_by_role("alert")).to_contain_text("whsec_")

    message = Message("evt_1", "", True, "", city.id, "")
    for secret in (own, "Geheim!2024-ß", "whsec_QUJDREVG", "whsec_not base64!"):
        page.get_by_label("Signaturgeheimnis").fill(f" {secret} ")
        page.keyboard.press("Enter")
        signing = Signing("Stadttor", [Secret(secret)], 1800000000)
        for profile in PROFILES.values():
            for name, value in profile.headers(message, body.encode(), signing).items():
                if "signature" in name.lower():
                    expect(page.locator(OUTPUTS[name])).to_have_text(value)
    assert sent == []


def test_from_a_delivery_the_calculator_gives_the_signature_that_was_sent(city, page, receiver):
    endpoint = make_endpoint(city, receiver.url)
    publish_in(city, data=SESSION | {"note": "<ü>\r\n&amp;"})
    send_due()
    page.goto(admin_url(deliveries_of(city)[0]))

    page.get_by_role("link", name="Signaturrechner").click()
    page.get_by_label("Signaturgeheimnis").fill(endpoint.secret)

    for name in ("Stadttor-Signature", "webhook-signature"):
        expect(page.locator(OUTPUTS[name])).to_have_text(receiver.requests[0].headers[name])


def test_the_activity_panel_follows_readings_unless_it_is_paused(city, page):
    page.clock.install()
    page.goto("/admin/")
    panel = page.locator("#activity")
    publish_in(city, "session.updated", SESSION | {"energy_wh": 4100})
    expect(panel).to_contain_text("4100", timeout=30_000)

    page.get_by_label("Anhalten").check()
    publish_in(city, "session.updated", SESSION | {"energy_wh": 4200})
    page.clock.run_for(5000)
    expect(panel).to_contain_text("4100")

    page.get_by_label("Anhalten").uncheck()
    expect(panel).to_contain_text("4200", timeout=30_000)
    expect(panel).not_to_contain_text("4100")


def test_reloading_and_going_back_show_no_key_again(city, page):
    page.goto(f"/admin/apikeys/apikey/add/?application={make_application(city).pk}")
    page.locator("input[name=scopes][value='read:charging']").check()
    page.get_by_role("button", name="Schlüssel ausstellen").click()
    token = page.locator("#secret").inner_text()

    page.reload()
    expect(page.get_by_role("link", name="Widerrufen")).to_be_visible()
    assert token not in page.content()
    page.go_back()
    assert token not in page.content()
    page.goto("/admin/apikeys/apikey/")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)


def test_the_calculator_gives_no_signature_for_a_bad_time_or_an_empty_id(page):
    page.goto("/admin/webhooks/endpoint/calculator/")
    page.get_by_label("Signaturgeheimnis").fill(new_secret())
    expect(page.get_by_role("alert")).to_contain_text("Ereignis-ID")
    expect(page.locator("#timestamped")).to_contain_text("v1=")
    expect(page.locator("#standard")).to_have_text("–")

    page.get_by_label("Ereignis-ID").fill("evt_1")
    page.get_by_label("Zeitpunkt des Versuchs").fill("gestern")

    expect(page.get_by_role("alert")).to_contain_text("1970")
    for output in ("#timestamped", "#standard"):
        expect(page.locator(output)).to_have_text("–")
    expect(page.locator("#simple")).to_contain_text("sha256=")


def test_the_overview_says_when_the_server_stops_answering(page):
    page.goto("/admin/")
    note = page.get_by_text("Der Server antwortet nicht")
    expect(note).to_be_hidden()

    page.context.set_offline(True)
    expect(note).to_be_visible(timeout=30_000)

    page.context.set_offline(False)
    expect(note).to_be_hidden(timeout=30_000)


def test_missed_events_stay_on_the_overview_after_a_good_test_until_they_are_sent(city, page, receiver):
    pretend_worker_runs()
    endpoint = make_endpoint(city, receiver.url)
    events = [publish_in(city).public_id for _ in range(3)]
    fail(endpoint)
    page.goto(admin_url(endpoint))
    page.get_by_role("button", name="Test senden").click()
    expect(page.locator("#trials [data-refresh]")).to_be_visible()
    send_due()
    expect(page.locator("#trials .success")).to_be_visible(timeout=30_000)

    page.goto("/admin/")
    expect(page.get_by_text("hat 3 Ereignisse verpasst")).to_be_visible()
    page.get_by_role("link", name="Verpasstes nachsenden").click()
    page.get_by_role("button", name="Verpasstes nachsenden").click()
    expect(page.get_by_text("3 Ereignisse werden gesendet")).to_be_visible()
    send_due()

    assert sorted(request.event_id for request in receiver.requests[1:]) == events
    page.goto("/admin/")
    expect(page.get_by_text("Ereignisse verpasst")).to_have_count(0)

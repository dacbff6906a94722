"""“More options”, the preview, and the pages for chats and mailboxes."""

import trustme
from playwright.sync_api import expect

from tenants.admin.display import admin_url
from tenants.mail import send_queued_mail
from tests.browser.accessibility import barriers
from tests.support.credentials import pem_of
from tests.support.factories import in_days
from tests.support.people import make_member
from tests.support.people_receivers import link_in, mail_server_for, send_for
from tests.support.receiver import answer
from tests.support.webhooks import SESSION, deliveries_of, make_endpoint, publish_in, send_due

LIST = "/admin/webhooks/endpoint/"


def assert_usable(page):
    """Also in the dark, on a phone."""

    for scheme, width in (("dark", 320), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert barriers(page) == []
        assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_a_clerk_tries_a_filter_and_a_template_and_saves_them_with_a_certificate(city, open_page):
    publish_in(city, data=SESSION | {"ort": "Nord"})
    publish_in(city, data=SESSION | {"ort": "Süd"})
    pem = "".join(pem_of(trustme.CA().issue_cert("stadt.example", not_after=in_days(20))).values()).encode()
    page = open_page(make_member(city))
    page.goto(f"{LIST}add/")
    page.get_by_label("URL", exact=True).fill("https://127.0.0.1/hook")
    page.get_by_label("session.started").check()
    expect(page.get_by_label("Filter")).to_be_hidden()

    page.get_by_text("Weitere Optionen").click()
    page.locator("#id_client_certificate").set_input_files({"name": "a.pem", "mimeType": "text/plain", "buffer": pem})
    page.get_by_label("Filter").fill('{"data.ort": ["Nord"}')
    page.get_by_role("button", name="Vorschau anzeigen").click()
    expect(page.locator("#preview")).to_contain_text("kein gültiges JSON")
    page.get_by_label("Filter").fill('{"data.ort": ["Nord"]}')
    page.get_by_label("Vorlage").fill('{"wo": "{{data.ort}}"}')
    expect(page.locator("#preview")).to_contain_text("1 von 2")
    expect(page.locator("#preview")).to_contain_text('"wo": "Nord"')
    assert_usable(page)

    page.get_by_label("URL", exact=True).press("Enter")
    page.locator("a.primary").click()
    expect(page.locator("main")).to_contain_text("läuft am")
    expect(page.locator("main")).to_contain_text('{"data.ort": ["Nord"]}')
    assert_usable(page)


def test_a_clerk_skips_the_event_that_blocks(city, open_page, receivers):
    make_endpoint(city, receivers(answer(500)).url, ordered=True, livemode=False)
    for _ in range(2):
        publish_in(city, livemode=False)
    send_due()
    page = open_page(make_member(city))
    page.goto(admin_url(deliveries_of(city)[1]))
    assert_usable(page)

    page.get_by_role("link", name="Das frühere Ereignis überspringen").click()
    assert_usable(page)
    page.get_by_role("button", name="Dieses Ereignis überspringen").click()
    expect(page.locator("main")).to_contain_text("Das Ereignis ist übersprungen.")
    assert_usable(page)


def test_a_mailbox_is_added_confirms_gets_a_mail_and_unsubscribes(city, open_page, settings, tmp_path):
    clerk, recipient = open_page(make_member(city)), open_page()
    with mail_server_for(settings, tmp_path) as server:
        clerk.goto(LIST)
        clerk.get_by_role("link", name="Chat oder E-Mail anlegen").click()
        clerk.get_by_role("link", name="E-Mail", exact=True).click()
        clerk.get_by_label("E-Mail-Adresse").fill("amt@astadt.example")
        clerk.get_by_label("submission.created").check()
        clerk.get_by_label("session.started").check()
        clerk.get_by_text("Weitere Optionen").click()
        clerk.get_by_role("button", name="Vorschau anzeigen").click()
        clerk.get_by_label("Vorschau für").select_option("submission.created")
        expect(clerk.locator("#preview")).to_contain_text("Thema: Grünflächen")
        assert_usable(clerk)
        clerk.get_by_role("button", name="Endpunkt anlegen").click()
        expect(clerk.locator("main")).to_contain_text("Noch nicht bestätigt")
        assert_usable(clerk)

        send_queued_mail()
        recipient.goto(link_in(server.mails.pop()))
        assert_usable(recipient)
        recipient.get_by_role("button", name="Adresse bestätigen").click()
        expect(recipient.get_by_role("heading", level=1)).to_have_text("Die Adresse ist bestätigt")
        publish_in(city)
        send_for(40, 40)
        clerk.goto(admin_url(deliveries_of(city)[0]))
        assert_usable(clerk)

        [mail] = server.mails
        assert mail["Subject"] == "Astadt: Das Fahrzeug lädt jetzt."
        recipient.goto(link_in(mail))
        recipient.get_by_role("button", name="Abbestellen").click()
        expect(recipient.get_by_role("heading", level=1)).to_have_text("Sie haben abbestellt")

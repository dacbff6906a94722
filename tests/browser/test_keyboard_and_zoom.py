"""The main jobs by key presses alone, in a window of 1280 by 1024 pixels at 400 % zoom."""

from datetime import timedelta

import pytest
from django.utils import timezone

from project.transit.models import Booking
from project.transit.timetable.sample import install_sample
from tenants.accounts import invitations
from tenants.context import city_context
from tests.browser.accessibility import barriers
from tests.browser.keyboard import Keyboard
from tests.support.factories import ACTOR, make_application
from tests.support.people import PASSWORD, make_member
from tests.support.webhooks import make_endpoint, pretend_worker_runs, publish_in, send_due

ZOOMED = {"viewport": {"width": 320, "height": 256}, "permissions": ["clipboard-read", "clipboard-write"]}


@pytest.fixture
def visitor(open_page):
    """`visitor(url, user)` is a keyboard on that page. The test fails if its focus could ever not be seen."""
    keyboards = []

    def visitor(url, user=None):
        keyboards.append(Keyboard(open_page(user, **ZOOMED)))
        keyboards[-1].page.goto(url)
        return keyboards[-1]

    yield visitor
    assert "\n".join(sorted(fault for keyboard in keyboards for fault in keyboard.faults)) == ""


@pytest.fixture
def clerk(city, visitor):
    pretend_worker_runs()
    return visitor("/admin/", make_member(city))


def test_a_covered_or_unmarked_focus_and_a_wide_page_are_noticed(open_page):
    keyboard = Keyboard(open_page(**ZOOMED))
    cover = '<div style="position: absolute; inset: 0; width: 400px"></div>'
    keyboard.page.set_content(f'<!DOCTYPE html><button style="outline: 0">A</button>{cover}')

    keyboard.reach(keyboard.page.get_by_role("button"))

    faults = {fault.split(": ")[1] for fault in keyboard.faults}
    assert faults == {"the page scrolls sideways", "no outline", "hidden or outside the window"}


def test_accepting_an_invitation_and_signing_out_and_in(city, visitor):
    with city_context(city):
        link = invitations.link(invitations.invite("amt@astadt.example", "administrator", actor=ACTOR))
    clerk = visitor(link)

    clerk.type("Neues Passwort", PASSWORD)
    clerk.type("Neues Passwort wiederholen", PASSWORD)
    clerk.submit("Einladung annehmen")
    clerk.press(clerk.page.locator(".account summary"))
    clerk.submit("Abmelden")
    clerk.type("E-Mail-Adresse", "amt@astadt.example")
    clerk.type("Passwort", PASSWORD)
    clerk.submit("Anmelden")

    clerk.reads("Übersicht")


def test_issuing_copying_and_revoking_a_key(city, clerk):
    application = make_application(city)
    clerk.choose_from_menu("API-Schlüssel")
    clerk.follow("Schlüssel ausstellen")
    clerk.type("Anwendung", application.name)
    clerk.tick("Ladeinfrastruktur: Ereignisse empfangen")
    clerk.submit("Schlüssel ausstellen")
    clerk.press(clerk.page.get_by_role("button", name="Kopieren"))
    clerk.reads("Kopiert")
    assert clerk.page.evaluate("navigator.clipboard.readText()") == clerk.page.locator("#secret").inner_text()

    clerk.follow("Weiter")
    clerk.follow("Widerrufen")
    clerk.type("Grund", "Verloren")
    clerk.submit("Schlüssel widerrufen")

    clerk.reads("widerrufen wurde")


def test_adding_an_endpoint_with_more_options_and_sending_a_test(clerk, receiver):
    clerk.choose_from_menu("Endpunkte")
    clerk.follow("Endpunkt anlegen")
    clerk.type("URL", receiver.url)
    clerk.tick("session.started")
    clerk.press(clerk.page.get_by_text("Weitere Optionen"))
    clerk.type("Filter", '{"data.ort": ["Nord"]}')
    held = []
    clerk.page.route("**/preview/", lambda request: held.append(request))
    clerk.press(clerk.page.get_by_role("button", name="Vorschau anzeigen"))
    clerk.reach(clerk.page.locator("#id_ordered"))
    held.pop().continue_()  # the preview arrives late, above the focus
    clerk.page.locator("#preview > *").first.wait_for()
    clerk.submit("Endpunkt anlegen")
    clerk.follow("Weiter")
    clerk.reads('{"data.ort": ["Nord"]}')

    clerk.submit("Test senden")
    send_due()

    clerk.reads("(200)")
    assert len(receiver.requests) == 1


def test_finding_and_resending_a_delivery(city, clerk, receiver):
    make_endpoint(city, receiver.url)
    wanted, other = (publish_in(city).public_id for _ in range(2))
    send_due()

    clerk.choose_from_menu("Zustellungen")
    clerk.type("Suchen", wanted)
    clerk.submit("Suchen")
    clerk.leave_by(clerk.page.locator("#result_list tbody a"))
    clerk.leave_by(clerk.page.get_by_role("link", name="erneut senden"))
    clerk.leave_by(clerk.page.get_by_role("button", name="erneut senden"))
    send_due()

    assert sorted(request.event_id for request in receiver.requests) == sorted([wanted, wanted, other])


def test_inviting_a_colleague_and_exporting_the_audit_log(clerk):
    clerk.choose_from_menu("Team")
    clerk.follow("Person einladen")
    clerk.type("E-Mail-Adresse", "neu@astadt.example")
    clerk.leave_by(clerk.page.locator("button.primary"))

    clerk.choose_from_menu("Änderungsprotokoll")
    clerk.follow("Exportieren")
    with clerk.page.expect_download() as download:
        clerk.press(clerk.page.get_by_role("button", name="Herunterladen"))

    assert b"neu@astadt.example" in download.value.path().read_bytes()


def test_booking_and_cancelling_a_ride(city, clerk):
    with city_context(city):
        install_sample(actor=ACTOR)

    clerk.choose_from_menu("Buchungen")
    clerk.follow("Fahrt buchen")
    clerk.type_day("Tag", timezone.localdate() + timedelta(days=2))
    clerk.type("Von", "Rathaus")
    clerk.type("Nach", "Waldbad")
    clerk.submit("Fahrten suchen")
    clerk.leave_by(clerk.page.get_by_role("table").get_by_role("link"))
    clerk.type("Telefon", "0151 1234 5678")
    clerk.submit("Buchen")
    clerk.follow("Buchung stornieren")
    clerk.submit("Buchung stornieren")

    with city_context(city):
        assert Booking.objects.get().status == "cancelled"


def test_opening_a_route_of_the_api_reference(visitor):
    reader = visitor("/api/docs")

    reader.press(reader.page.locator("#operations-bookings-booking_create .opblock-summary-control"))
    reader.reach(reader.page.get_by_role("button", name="Execute"))

    assert reader.page.url.endswith("#/bookings/booking_create")
    assert barriers(reader.page) == []

"""The desk's pages for bookings that a change has affected."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from project.transit import fleet
from project.transit.bookings.booking import book
from project.transit.models import Line, QueuedSms
from project.transit.timetable.sample import install_sample
from tenants.context import city_context
from tests.browser.accessibility import barriers
from tests.project.transit.conftest import gateway  # noqa: F401
from tests.support.factories import ACTOR
from tests.support.people import make_member

A4_TEXT_WIDTH = 718  # in CSS pixels, between margins of 10 mm


@pytest.fixture
def day(city, gateway):  # noqa: F811
    """Two groups of three have booked that day, one under a long name."""
    day = timezone.localdate() + timedelta(days=2)
    with city_context(city):
        install_sample(actor=ACTOR)
        vehicle = fleet.add_vehicle(name="Kleinbus", actor=ACTOR)
        fleet.change_line_settings(Line.objects.get(code="R1"), vehicle=vehicle, seats=None, actor=ACTOR)
        ride = {"trip": "R1-0900", "date": day, "from_stop": "rathaus", "to_stop": "waldbad"}
        for name in ("W" * 200, "Fahrgast"):
            book(**ride, name=name, phone="0151 12345678", passengers=3, actor=ACTOR)
    return day


def test_a_long_name_leaves_the_phone_number_on_the_printed_list(city, open_page, day):
    page = open_page(make_member(city), viewport={"width": A4_TEXT_WIDTH, "height": 1000})
    page.goto(f"/admin/transit/booking/day/?date={day}")

    page.emulate_media(media="print")

    box = page.get_by_role("cell", name="01511 2345678").first.bounding_box()
    assert box["x"] + box["width"] <= A4_TEXT_WIDTH


def test_a_clerk_enters_fewer_seats_and_tells_the_passenger_who_loses_theirs(city, open_page, day):
    page = open_page(make_member(city))
    page.goto("/admin/transit/vehicle/")
    page.get_by_role("link", name="Kleinbus", exact=True).click()
    page.get_by_role("link", name="Bearbeiten").click()
    page.get_by_label("Sitzplätze").fill("4")

    page.get_by_role("button", name="Speichern").click()
    expect(page.get_by_text("kein Platz für diese Buchung")).to_be_visible()
    assert barriers(page) == []
    page.get_by_role("button", name="Speichern").click()
    page.get_by_role("link", name="Buchungen anzeigen").click()
    page.locator("[name=_selected_action]").check()
    assert barriers(page) == []
    page.get_by_role("button", name="SMS zur Änderung senden").click()

    expect(page.get_by_text("1 SMS wartet auf den Versand.")).to_be_visible()
    with city_context(city):
        assert "keinen Platz mehr" in QueuedSms.objects.latest("pk").text
    page.goto(f"/admin/transit/booking/day/?date={day}")
    expect(page.get_by_role("heading", name="Gebucht, fährt aber nicht mit")).to_be_visible()
    assert barriers(page) == []

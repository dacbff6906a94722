from playwright.sync_api import expect

from project.transit.timetable.sample import install_sample
from tenants.context import city_context
from tests.support.factories import ACTOR, make_key
from tests.support.operator_api import make_operator_api


def authorize(page, token):
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux .btn-done").click()


def test_a_key_can_be_tried_and_events_are_shown(open_page, city):
    page = open_page()
    answer = page.goto("/api/docs")

    authorize(page, make_key(city).token)
    page.locator("#operations-me-me_retrieve .opblock-summary-control").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"slug": "astadt"')
    page.locator(".webhooks .opblock-summary-control", has_text="session.settled").click()
    expect(page.locator(".webhooks")).to_contain_text("Stadttor-Signature")
    assert "unsafe" not in answer.headers["content-security-policy"]
    assert page.evaluate("localStorage.length") == 0


def test_the_booking_example_books_a_ride_of_the_sample_timetable(open_page, city):
    with city_context(city):
        install_sample(actor=ACTOR)
    page = open_page()
    page.goto("/api/docs")
    authorize(page, make_key(city, "write:bookings").token)

    page.locator("#operations-bookings-booking_create .opblock-summary-control").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"status": "confirmed"')


def test_an_operator_key_can_be_tried_on_the_operator_apis_page(open_page, city):
    page = open_page()
    page.goto("/api/operator/docs")

    authorize(page, make_operator_api().token)
    page.locator("#operations-cities-city_list .opblock-summary-control").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"slug": "astadt"')

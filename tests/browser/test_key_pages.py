from playwright.sync_api import expect

from tests.support.factories import make_application
from tests.support.people import make_member


def test_an_error_shows_although_its_field_would_be_hidden(open_page, city):
    application = make_application(city)
    page = open_page(make_member(city), locale="en")
    page.goto(f"/admin/apikeys/apikey/add/?application={application.pk}")
    personal, last_day = page.locator('[value="read:bookings:pii"]'), page.locator("[name=agreement_ends_at]")
    personal.check()
    last_day.fill("1999-01-01")
    personal.uncheck()
    expect(last_day).to_be_hidden()
    page.locator('[value="read:charging"]').check()

    page.get_by_role("button", name="Issue key").click()

    expect(page.get_by_text("Check the year")).to_be_visible()
    expect(last_day).to_be_visible()

from playwright.sync_api import expect

from tests.support.factories import make_key


def test_a_key_can_be_tried_and_events_are_shown(open_page, city):
    page = open_page()
    answer = page.goto("/api/docs")

    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(make_key(city).token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator("#operations-me-me_retrieve .opblock-summary-control").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"slug": "astadt"')
    page.locator(".webhooks .opblock-summary-control", has_text="session.settled").click()
    expect(page.locator(".webhooks")).to_contain_text("Stadttor-Signature")
    assert "unsafe" not in answer.headers["content-security-policy"]
    assert page.evaluate("localStorage.length") == 0

"""What webhooks add to the pages of keys."""

from tenants.admin.display import admin_url
from tenants.ids import parse_public_id
from tests.support.admin import errors_of, text_of
from tests.support.factories import make_api, make_key
from tests.support.webhooks import VENDOR_SCOPES, subscribe

URL = "https://127.0.0.1/hook"


def pk(endpoint):
    return parse_public_id("we", endpoint["id"])


def test_revoking_warns_of_endpoints_only_while_no_other_key_carries_them(city, administrator, vendor):
    subscribe(vendor, URL, description="Billing")

    def question():
        return text_of(administrator.get(admin_url(vendor.key, "revoke")))

    make_key(city, "read:charging", livemode=False)
    make_key(city, "read:webhooks")
    assert "Billing will receive nothing" in question()
    make_key(city, "read:charging")
    assert "depend on this key" not in question()


def test_revoking_offers_to_disable_just_the_endpoints_that_the_key_touched(city, administrator, vendor):
    sibling = make_api(city, *VENDOR_SCOPES)
    made, changed, untouched = subscribe(vendor, URL), subscribe(sibling, URL), subscribe(sibling, URL)
    vendor.patch(changed["path"], {"description": "Mine now"})
    page = admin_url(vendor.key, "revoke")

    assert errors_of(administrator.post(page, {"endpoints": [pk(untouched)]}))
    administrator.post(page, {"endpoints": [pk(made), pk(changed)]})

    statuses = [sibling.get(endpoint["path"]).json()["status"] for endpoint in (made, changed, untouched)]
    assert statuses == ["disabled", "disabled", "enabled"]


def test_a_new_scope_comes_with_the_offer_to_widen_endpoints(administrator, vendor):
    wide, narrow = subscribe(vendor, URL), subscribe(vendor, URL, events=["session.*"])
    offer = admin_url(vendor.key, "endpoints")
    assert offer not in administrator.get(admin_url(vendor.key)).text

    scopes = ["read:webhooks", "write:webhooks", "read:charging", "read:participation"]
    assert offer in administrator.post(admin_url(vendor.key, "edit"), {"scopes": scopes}, follow=True).text
    assert vendor.get(wide["path"]).json()["scopes"] == ["read:charging"]
    assert errors_of(administrator.post(offer, {"endpoints": [pk(narrow)]}))
    page = administrator.post(offer, {"endpoints": [pk(wide)]}, follow=True)

    assert vendor.get(wide["path"]).json()["scopes"] == ["read:charging", "read:participation"]
    assert offer not in page.text

from apikeys.models import Application
from tenants.admin.display import admin_url
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site
from tenants.context import city_context
from tests.support.admin import errors_of, reloaded, text_of
from tests.support.factories import make_api, make_application, make_key
from tests.support.people import make_member, signed_in
from tests.support.walks import admin_pages, contents
from tests.support.webhooks import VENDOR_SCOPES, deliveries_of, make_endpoint, publish_in

ADD = "/admin/apikeys/application/add/"
URL = "https://127.0.0.1/hook"


def test_a_name_is_unique_within_its_city_only(city, other_city, administrator):
    theirs = signed_in(make_member(other_city))

    assert administrator.post(ADD, {"name": "App"}).status_code == theirs.post(ADD, {"name": "App"}).status_code == 302
    assert list(errors_of(administrator.post(ADD, {"name": " App "}))) == ["name"]
    assert list(errors_of(administrator.post(admin_url(make_application(city), "edit"), {"name": "App"}))) == ["name"]
    with city_context(city):
        assert [str(application) for application in Application.objects.all()] == ["App", "Vendor"]


def test_the_page_has_contact_agreement_keys_endpoints_and_last_activity(city, administrator):
    application = make_application(city)
    values = {"contact_email": "it@vendor.example", "agreement_reference": "AVV 7", "agreement_ends_at": "2999-01-31"}
    administrator.post(admin_url(application, "edit"), {"name": "Vendor", **values})
    api = make_api(city, *VENDOR_SCOPES)
    api.get("me")
    make_endpoint(city, URL, application=application, description="Billing")

    text = text_of(administrator.get(admin_url(application)))

    for expected in ("it@vendor.example", "AVV 7 until 01/31/2999", str(api.key), "Billing", "Last API calljust now"):
        assert expected in text


def test_ending_all_access_stops_keys_of_both_modes_and_a_later_key_revives_no_endpoint(city, administrator):
    live, test = make_api(city, *VENDOR_SCOPES), make_api(city, livemode=False)
    other, application = make_api(city, application="Other"), live.key.application
    endpoint = make_endpoint(city, URL, application=application, scopes=["read:charging"], description="Billing")
    question = text_of(administrator.get(admin_url(application, "end")))
    assert all(str(thing) in question for thing in (live.key, test.key, endpoint))

    administrator.post(admin_url(application, "end"), {"reason": "Contract ended"})
    make_key(city, *VENDOR_SCOPES)
    publish_in(city)

    assert [api.get("me").status_code for api in (live, test, other)] == [401, 401, 200]
    assert reloaded(test.key).revocation_reason == "Contract ended"
    assert [delivery.status for delivery in deliveries_of(city)] == ["held"]


def test_the_operators_application_is_read_only_to_staff(city, administrator, operator):
    application = make_application(city, "Backend", is_operator=True)
    key = make_key(city, *VENDOR_SCOPES, "read:participation", application=application).key
    endpoint = make_endpoint(city, f"{URL}/token", application=application, scopes=["read:charging"])
    publish_in(city)
    [delivery], before = deliveries_of(city), contents(city)
    values = {"name": "Mine", "value": "x", "url": URL, "events": "*", "profile": "simple", "livemode": True}
    values |= {"overlap": 0, "endpoints": endpoint.pk, "application": application.pk}

    for page in admin_pages(city_site, city):
        if page.row in (application, key, endpoint, delivery):
            assert "/token" not in administrator.get(page.url, follow=True).text
            if any(issubclass(own, ChangePage) and own.name == page.name for own in page.admin.pages):
                assert administrator.post(page.url, values).status_code == 302, page.url
    for url in ("/admin/apikeys/apikey/add/", "/admin/webhooks/endpoint/add/"):
        assert "application" in errors_of(administrator.post(url, values))
    administrator.post("/admin/webhooks/delivery/", {"action": "resend", "_selected_action": delivery.pk})

    assert contents(city) == before
    operator.post(f"/operator/tenants/municipality/{city.pk}/enter/")
    operator.post(admin_url(key, "revoke"))
    assert reloaded(key).revoked_at

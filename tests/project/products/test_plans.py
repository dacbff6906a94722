"""A city gets only the products of its plan."""

import re

import pytest
from django.core.exceptions import ValidationError

from tenants.admin.sites import city_site
from tenants.cities import update_plan
from tenants.context import city_context
from tenants.models import AuditEntry, Plan
from tests.support import rows, walks
from tests.support.admin import entries_of, errors_of, in_admin, reloaded, text_of
from tests.support.factories import ACTOR, error_of, make_api, make_application, make_key
from tests.support.webhooks import SESSION, make_endpoint, publish_in, send_due, statuses_of, subscribe
from webhooks.events import catalog

NOT_ENTITLED = (403, "NOT_ENTITLED")
SUBMISSION = catalog.event_types["submission.created"]


def sell(city, products):
    update_plan(city.plan, actor=ACTOR, products=products)


def offered(response, field):
    return set(re.findall(rf'name="{field}" value="([^"]+)"', response.text))


def test_the_operator_ticks_a_plans_products(city, operator):
    url = f"/operator/tenants/plan/{city.plan_id}/edit/"

    def tick(*products):
        response = operator.post(url, entries_of(operator.get(url)) | {"products": products})
        return errors_of(response)["products"] if response.status_code == 200 else Plan.objects.get().products

    assert entries_of(operator.get(url))["products"] == ["*"]
    assert tick("transit", "charging") == ["charging", "transit"]
    assert "Charging, On-demand bus" in text_of(operator.get("/operator/tenants/plan/"))
    assert tick("*", "transit") == ["Tick either all products or single ones."]
    assert tick() == []
    assert tick("*") is None
    with city_context(city):
        entry = AuditEntry.objects.latest("id")
    assert (entry.before, entry.after) == ({"products": []}, {"products": "*"})


@pytest.mark.parametrize("products", [["bus"], "transit", [1], {"transit": True}])
def test_a_plan_takes_only_products_that_exist(city, products):
    with pytest.raises(ValidationError, match="products"):
        sell(city, products)


def test_a_product_that_is_switched_off_stays_in_its_plans(city, operator):
    Plan.objects.update(products=["bikes"])
    url = f"/operator/tenants/plan/{city.plan_id}/edit/"
    page = operator.get(url)

    operator.post(url, entries_of(page) | {"rate_limit": 5})

    assert "bikes (switched off)" in page.text
    assert Plan.objects.values_list("rate_limit", "products").get() == (5, ["bikes"])


def test_no_page_of_a_city_without_the_bus_opens_it_or_leads_to_it(city, administrator):
    rows.fill(city, "marker")
    pages = list(walks.admin_pages(city_site, city))
    sell(city, ["charging", "participation"])

    for page in pages:
        response = administrator.get(page.url, follow=True)
        if "/transit/" in page.url:
            assert (response.status_code, administrator.post(page.url).status_code) == (404, 404), page.url
        else:
            assert response.status_code < 500, page.url
            assert not re.search(rb'/transit/|value="booking\.|action=booking\.', response.getvalue()), page.url
    assert any("/transit/" in page.url for page in pages)


def test_another_plans_city_keeps_the_bus(city, other_city, administrator):
    other_city.plan = Plan.objects.create(name="Small", products=[])
    with city_context(other_city):
        other_city.save()

    assert administrator.get("/admin/transit/booking/").status_code == 200
    assert make_api(city, "read:schedule").get("stops").status_code == 200
    assert error_of(make_api(other_city, "read:schedule").get("stops")) == NOT_ENTITLED


def test_forms_offer_only_the_plans_scopes_and_types(city, administrator):
    make_application(city)
    sell(city, ["participation"])

    scopes = offered(administrator.get("/admin/apikeys/apikey/add/"), "scopes")
    types = offered(administrator.get("/admin/webhooks/endpoint/add/"), "events")

    assert {"read:participation", "write:webhooks"} <= scopes
    assert not scopes & {"read:charging", "write:charging", "read:schedule", "read:bookings:pii"}
    assert types == {"*", *(known.name for known in catalog.webhook_types(["participation"]))}
    assert len(types) == 6


def test_saving_a_form_keeps_what_the_plan_lacks_at_present(city, administrator, receiver):
    key = make_key(city, "read:charging").key
    endpoint = make_endpoint(city, receiver.url, application=key.application, events=["session.started"])
    sell(city, [])

    for page in (f"apikeys/apikey/{key.pk}/edit/", f"webhooks/endpoint/{endpoint.pk}/edit/"):
        url = in_admin(city, page)
        assert administrator.post(url, entries_of(administrator.get(url))).status_code == 302

    assert reloaded(key).scopes == reloaded(endpoint).scopes == ["read:charging"]
    assert reloaded(endpoint).events == ["session.started"]


def test_a_keys_page_marks_the_scopes_that_the_plan_lacks(city, administrator):
    page = f"/admin/apikeys/apikey/{make_key(city, 'read:charging', 'read:schedule').key.pk}/change/"
    sell(city, ["transit"])

    text = text_of(administrator.get(page))

    assert ("read:charging Without effect" in text, text.count("Without effect")) == (True, 1)


def test_an_endpoint_for_everything_gets_no_warning_about_products_that_the_city_lacks(city, administrator, receiver):
    sell(city, ["participation"])

    page = administrator.get(f"/admin/webhooks/endpoint/{make_endpoint(city, receiver.url).pk}/change/")

    assert (page.status_code, re.findall("Charging|Read bookings|are held", page.text)) == (200, [])


def test_the_dashboard_shows_no_readings_of_other_products(city, administrator):
    publish_in(city, "session.updated", SESSION | {"state": "humming"})
    assert "humming" in administrator.get("/admin/").text

    sell(city, ["transit"])

    assert "humming" not in administrator.get("/admin/").text


def test_every_route_of_the_bus_is_refused(city):
    api = make_api(city, "read:schedule", "read:vehicles", "read:bookings", "write:bookings")
    sell(city, ["charging"])
    routes = [route for route in walks.api_routes() if route.view.__module__.startswith("project.transit")]

    answers = {
        error_of(api.request(method, route.path(*["x"] * len(route.parameters))))
        for route in routes
        for method in route.methods
    }

    assert answers == {NOT_ENTITLED}


def test_a_key_is_refused_another_products_events_and_keeps_the_rest(city, receiver):
    api = make_api(city, "read:charging", "write:charging", "read:participation", "write:webhooks")
    session, submission = publish_in(city), publish_in(city, SUBMISSION.name, SUBMISSION.example)
    endpoint = subscribe(api, receiver.url, events=["submission.*"])
    sell(city, ["participation"])

    refused = [
        api.post("events", {"type": "session.started", "data": SESSION}),
        api.get("events", type="session.*"),
        api.get(f"events/{session.public_id}"),
        api.get("auth", scope=["read:participation", "read:charging"]),
        api.post("webhook_endpoints", {"url": receiver.url, "events": ["session.*"]}),
        api.patch(endpoint["path"], {"events": ["session.*"]}),
        make_api(city, "read:charging").get("events"),
    ]

    assert [error_of(response) for response in refused] == [NOT_ENTITLED] * len(refused)
    assert "charging" in refused[0].json()["error"]["message"]
    assert error_of(api.get("stops")) == (403, "INSUFFICIENT_SCOPE")
    assert [event["id"] for event in api.get("events").json()["data"]] == [submission.public_id]
    assert {known["catalog"] for known in api.get("event_types").json()["data"]} == {"participation"}
    in_effect = ["read:participation", "read:webhooks", "write:webhooks"]
    assert api.get("auth").headers["Stadttor-Scopes"].split() == in_effect
    assert api.get("me").json()["key"]["effective_scopes"] == in_effect


def test_the_operators_own_application_is_exempt(city):
    backend = make_api(city, "write:charging", application=make_application(city, "Backend", is_operator=True))
    sell(city, [])

    assert backend.post("events", {"type": "session.started", "data": SESSION}).status_code == 201


def test_deliveries_are_held_and_can_be_recovered_once_the_product_is_back(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    waiting = publish_in(city)
    sell(city, ["transit"])
    later = publish_in(city)

    send_due()
    vendor.post(f"{endpoint['path']}/recover", {})
    vendor.post(f"events/{later.public_id}/resend", {})
    send_due()

    assert (set(statuses_of(city)), receiver.requests) == ({"held"}, [])
    assert vendor.get(endpoint["path"]).json()["status_reason"] == "product_not_in_plan"

    sell(city, None)
    assert vendor.post(f"{endpoint['path']}/recover", {}).status_code == 202
    send_due()

    assert {request.event_id for request in receiver.requests} == {waiting.public_id, later.public_id}


def test_an_endpoint_goes_on_getting_the_products_that_are_left(city, receiver):
    make_endpoint(city, receiver.url)
    sell(city, ["participation"])
    publish_in(city)
    publish_in(city, SUBMISSION.name, SUBMISSION.example)

    send_due()

    assert statuses_of(city) == ["held", "succeeded"]

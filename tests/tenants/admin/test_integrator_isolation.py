"""An integrator walks every page, against another application of the city, the city's own endpoints and the bus."""

import html
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.test import RequestFactory

from apikeys.keys import revoke_key, rotate_key
from apikeys.models import ApiKey
from tenants.accounts import portal
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention, Panel
from tenants.admin.sites import city_site, operator_site
from tenants.audit import Actor, Channel
from tenants.context import city_context
from tests.support.admin import in_admin
from tests.support.factories import ACTOR, in_days, make_api, make_application, make_key
from tests.support.integrators import INTEGRATOR, make_integrator
from tests.support.people import StaffClient, signed_in
from tests.support.walks import admin_pages, contents, rows_of
from tests.support.webhooks import fail
from webhooks.endpoints.editing import create_endpoint
from webhooks.models import Delivery, Endpoint

CLERK = Actor(Channel.ADMIN, "clerk@ourmark.example")
OPEN = {
    "apikeys.apikey": "changelist change revoke",
    "webhooks.endpoint": "changelist change add calculator preview enable edit recover dismiss disable delete test "
    "check rotate expire headers",
    "webhooks.delivery": "changelist change resend skip calculator",
}


@pytest.fixture
def own(filled, city):
    """An application beside all that `filled` makes. Its texts say "vendormark"; all others in the city "ourmark"."""
    application = make_application(city, "Application vendormark")
    key = make_key(city, "read:charging", application=application, expires_at=in_days(5)).key
    with city_context(city):
        city.name = "Astadt"
        city.save()
        successor = rotate_key(key, actor=CLERK, expires_at=in_days(6)).key
        revoke_key(rotate_key(successor, actor=CLERK).key.predecessor, actor=CLERK, reason="Distrust ourmark")
        endpoint = create_endpoint(url="https://127.0.0.1/vendormark", application=application, actor=ACTOR)
        create_endpoint(url="https://127.0.0.1/", description="Town hall ourmark", actor=ACTOR)
    publisher = make_api(city, "write:charging", application="Application ourmark")
    event = {"type": "session.started", "data": {"id": "ses_vendormark", "object": "session"}}
    assert publisher.post("events", event).status_code < 300
    fail(endpoint)
    with city_context(city):
        rows = [*application.keys.all(), endpoint, *endpoint.deliveries.all()]
        others = [row for model in (ApiKey, Endpoint, Delivery) for row in model.objects.all() if row not in rows]
    return SimpleNamespace(application=application, rows=rows, others=others, endpoint=endpoint)


@pytest.fixture
def integrator(own):
    return signed_in(make_integrator(own.application))


def by_portal(city, application):
    client = StaffClient()
    client.city = city
    with city_context(city):
        url = portal.make_link(INTEGRATOR, "integrator", application=application, actor=ACTOR).url
    client.post(urlsplit(url).path)
    return client


def expected_status(page, own):
    if page.admin and page.name not in OPEN.get(page.admin.opts.label_lower, "").split():
        return 403
    return 404 if page.row and page.row not in own.rows else 200


def leaks(response, own, *sent):
    text = response.getvalue().decode(errors="replace").lower()
    marks = ["ourmark", "theirmark", *(str(row.pk) for row in own.others)]
    marks += [row.pk.hex for row in own.others if hasattr(row.pk, "hex")]
    for value in sent:
        text = text.replace(str(value), "")
    return [mark for mark in marks if mark in text]


def test_only_the_pages_that_opt_in_open_and_only_for_the_own_application(city, own, integrator):
    everything = ""
    for page in admin_pages(city_site, city):
        response = integrator.get(page.url, follow=True)
        assert response.status_code == expected_status(page, own), page.url
        assert leaks(response, own, *([page.row.pk] if page.row else [])) == [], page.url
        everything += response.text
    assert all(str(row.pk) in everything for row in own.rows)
    assert "ses_vendormark" in everything


def test_nothing_else_can_be_changed_in_a_portal_session_either(city, other_city, own):
    client = by_portal(city, own.application)
    before = contents(city), contents(other_city)

    for page in admin_pages(city_site, city):
        if (status := expected_status(page, own)) != 200:
            assert client.post(page.url, {"reason": "Mine"}).status_code == status, page.url
    for page in admin_pages(city_site, other_city):
        assert not page.row or client.post(page.url).status_code in (403, 404), page.url
    ticked = [row.pk for row in own.others if isinstance(row, Delivery)]
    client.post("/admin/webhooks/delivery/", {"action": "resend", "index": 0, "_selected_action": ticked})

    assert (contents(city), contents(other_city)) == before


def test_every_link_that_is_offered_opens_and_shows_nothing_else(city, own, integrator):
    waiting, seen = [in_admin(city)], set()
    while waiting:
        if (url := waiting.pop()) in seen:
            continue
        seen.add(url)
        response = integrator.get(url, follow=True)
        assert (response.status_code, leaks(response, own)) == (200, []), url
        waiting += map(html.unescape, re.findall(r'href="(/admin/[^"#]*)', response.text))
        if "?" not in url:
            waiting += [url + html.unescape(query) for query in re.findall(r'href="(\?[^"]+)"', response.text)]
    assert len(seen) > 30
    menu = [item["label"] for item in integrator.get("/admin/").context["menu"]]
    assert menu == ["API keys", "Endpoints", "Deliveries"]


def test_no_search_or_filter_finds_another_row(city, own, integrator):
    for row in own.others:
        url = city_site.get_model_admin(type(row)).list_url()
        event = {"q": f"evt_{row.event_id.hex}"} if isinstance(row, Delivery) else {"q": "ourmar"}
        application = {"application__id__exact": getattr(row, "application_id", None) or ""}
        for query in ({"q": getattr(row, "public_id", row.pk)}, {"endpoint": row.pk}, event, application):
            found = integrator.get(url, query, follow=True).context["cl"].result_list
            assert set(found) <= set(own.rows), (url, query)


def test_an_application_without_endpoints_has_an_empty_delivery_log(city, own):
    client = signed_in(make_integrator(make_application(city, "New")))

    for query in ({}, {"type": "session.started"}, {"status__exact": "failed"}, {"endpoint": own.endpoint.pk}):
        assert client.get("/admin/webhooks/delivery/", query, follow=True).context["cl"].result_list == []


def test_the_operator_site_is_closed(city, integrator):
    for page in admin_pages(operator_site, city):
        assert integrator.get(page.url).status_code == 403, page.url


def test_what_an_operator_adds_is_closed_until_it_opts_in(city, own, integrator, monkeypatch):
    def note(*_arguments):
        return {"text": "Fleet panel"}

    keys = city_site.get_model_admin(ApiKey)
    urls = ["/admin/", keys.url("change", own.rows[0])]
    monkeypatch.setattr(city_site.dashboard, "attention", [lambda request: [Attention("Fleet alarm", "/", "Go")]])
    for opts_in in (False, True):
        panels = [Panel("apikeys/note.html", note, for_integrators=opts_in)]
        monkeypatch.setattr(city_site.dashboard, "panels", panels)
        monkeypatch.setattr(keys, "panels", panels)
        assert ["Fleet panel" in integrator.get(url).text for url in urls] == [opts_in] * 2
    assert "Fleet alarm" not in integrator.get("/admin/").text

    request = integrator.get("/admin/").wsgi_request
    with pytest.raises(PermissionDenied):
        city_site.admin_view(lambda request: HttpResponse())(request)


def test_a_model_that_opts_in_stays_confined_whatever_its_queryset_and_shows_only_named_columns(city, own, integrator):
    class Careless(CityModelAdmin):
        application_field = "application"
        list_display = ["id", "created_by"]
        integrator_fields = ["id"]

        def get_queryset(self, request):
            return ApiKey.objects.all()

    request = RequestFactory().get("/")
    vars(request).update({name: getattr(integrator.get("/admin/").wsgi_request, name) for name in ("role", "grant")})
    with city_context(city):
        found = Careless(ApiKey, city_site).get_changelist_instance(request)

    assert set(found.result_list) == set(rows_of(ApiKey, city)).intersection(own.rows)
    assert found.list_display == ["id"]

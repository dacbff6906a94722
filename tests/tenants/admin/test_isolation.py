"""City A walks every page and route, and tries each with B's ids."""

import re

import pytest
from django import forms
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apikeys import scopes
from tenants.admin.sites import city_site, operator_site
from tenants.isolation import CityBoundModel
from tests.support.factories import make_api, make_application, make_key
from tests.support.rows import fill
from tests.support.walks import admin_pages, api_ids, api_paths, api_routes, contents, rows_of

pytestmark = pytest.mark.usefixtures("filled")


def shown(response, *sent):
    """The body, without a mere echo of what was sent."""
    assert response.status_code < 500
    text = response.getvalue().decode(errors="replace")
    for value in sent:
        text = text.replace(str(value), "")
    return text.lower()


def foreign_ids(field, other_city):
    model = field.related_model or field.model
    return [row.pk for row in rows_of(model, other_city)[:2]] if issubclass(model, CityBoundModel) else []


def relation_fields(response):
    form = (response.context or {}).get("form") if hasattr(response, "context_data") else None
    fields = form.fields if isinstance(form, forms.BaseForm) else {}
    return {name: field.queryset.model for name, field in fields.items() if isinstance(field, forms.ModelChoiceField)}


def key_with_every_scope(city, marker):
    """Of the application that owns the city's rows."""
    return make_api(city, *scopes.registry, application=make_application(city, f"Application {marker}"))


def test_every_model_of_the_city_site_belongs_to_a_city_and_has_a_row(other_city):
    assert [model for model in city_site._registry if not issubclass(model, CityBoundModel)] == []
    assert [model for model in city_site._registry if not rows_of(model, other_city)] == [], "see tests/support/rows.py"


def test_no_site_shows_a_third_party_table(administrator):
    apps = {model._meta.app_label for site in (city_site, operator_site) for model in site._registry}
    assert apps.isdisjoint({"admin", "auth", "axes", "django_q", "sessions"})
    for path in ("django_q/task/", "auth/group/", "autocomplete/", "r/1/1/"):
        assert administrator.get(f"/admin/{path}").status_code == 404


def test_no_page_shows_another_city(city, other_city, administrator):
    everything = ""
    for page in admin_pages(city_site, city):
        response = administrator.get(page.url, follow=True)
        assert response.status_code == 200, page.url
        assert "theirmark" not in shown(response), page.url
        everything += shown(response)
        for name, model in relation_fields(response).items():
            for row in rows_of(model, other_city)[:2]:
                assert "theirmark" not in shown(administrator.get(page.url, {name: row.pk}), row.pk), page.url
    assert "ourmark" in everything


def test_no_filter_search_or_lookup_shows_another_city(city, other_city, administrator):
    for page in admin_pages(city_site, city):
        if page.name != "changelist":
            continue
        offered = re.findall(r'href="(\?[^"]*)"', administrator.get(page.url, follow=True).text)
        for query in offered:
            response = administrator.get(page.url + query.replace("&amp;", "&"), follow=True)
            assert "theirmark" not in shown(response), (page.url, query)
        assert "theirmark" not in shown(administrator.get(page.url, {"q": "theirmar"}, follow=True)), page.url
        for field in page.admin.opts.concrete_fields:
            for value in foreign_ids(field, other_city) if field.is_relation or field.primary_key else ():
                for name in (field.name, f"{field.name}__id__exact", "object_id"):
                    response = administrator.get(page.url, {name: value}, follow=True)
                    assert "theirmark" not in shown(response, value), (page.url, name)


def test_another_citys_id_is_an_unknown_one(other_city, administrator):
    before = contents(other_city)
    for page in admin_pages(city_site, other_city):
        for send in (administrator.get, administrator.post) if page.row else ():
            response = send(page.url)
            assert response.status_code == 404, page.url
            assert "theirmark" not in shown(response, page.row.pk), page.url
    assert contents(other_city) == before
    assert not LogEntry.objects.exists()


def test_no_action_or_relation_field_takes_another_citys_id(city, other_city, administrator):
    before = contents(city), contents(other_city)
    for page in admin_pages(city_site, city):
        response = administrator.get(page.url)
        for name, model in relation_fields(response).items():
            for row in rows_of(model, other_city)[:2]:
                errors = administrator.post(page.url, {name: row.pk}).context["form"].errors.as_data()
                assert errors[name][0].code == "invalid_choice", (page.url, name)
        for action in page.admin.get_actions(response.wsgi_request) if page.name == "changelist" else ():
            chosen = [row.pk for row in rows_of(page.admin.model, other_city)]
            data = {"action": action, "index": 0, "_selected_action": chosen}
            assert "theirmark" not in shown(administrator.post(page.url, data, follow=True), *chosen), page.url
    assert (contents(city), contents(other_city)) == before


def test_no_route_shows_or_changes_another_city(city, other_city):
    api = key_with_every_scope(city, "ourmark")
    ours, theirs = api_ids(api), api_ids(key_with_every_scope(other_city, "theirmark"))
    foreign = {resource: ids - ours.get(resource, set()) for resource, ids in theirs.items()}
    samples = [min(ids) for ids in foreign.values() if ids]
    assert samples
    ours["api_keys"] = {make_key(city, application=api.key.application).key.id}  # or the walk revokes its own key
    before = contents(other_city)

    for route in api_routes():
        for method in route.methods:
            for path in api_paths(route, foreign) if route.parameters else ():
                unknown = re.sub("[0-9a-f]{8}", "0" * 8, path)
                statuses = {api.request(method, either, {}).status_code for either in (path, unknown)}
                assert statuses in ({404}, {400}), (method, path)  # a body is checked before the id
            for path in api_paths(route, ours)[:2] if method != "DELETE" else ():
                assert "theirmark" not in shown(api.request(method, path, {})), (method, path)
                for value in samples:
                    everywhere = dict.fromkeys(route.names, value)
                    queries = [{name: value} for name in route.names] if method == "GET" else [None]
                    for query in queries:
                        response = api.request(method, path, everywhere, query=query)
                        assert "theirmark" not in shown(response, value), (method, path, query)
    assert api.get("me").status_code == 200
    assert contents(other_city) == before


def test_staff_get_nothing_from_the_operator_site(city, administrator, client):
    for page in admin_pages(operator_site, city):
        assert administrator.get(page.url).status_code == administrator.post(page.url).status_code == 403, page.url
        assert client.get(page.url).url.startswith("/operator/login/"), page.url


def test_every_page_needs_a_sign_in(city, client):
    for page in admin_pages(city_site, city):
        assert client.get(page.url).url.startswith("/admin/login/"), page.url


@pytest.mark.parametrize("query", ["p=0", "p=99999999999999999999", "o=x", "o=99", "q=%00", "_to_field=x", "all="])
def test_a_strange_query_is_no_server_error(city, administrator, query):
    for page in admin_pages(city_site, city):
        if page.name == "changelist":
            assert administrator.get(f"{page.url}?{query}", follow=True).status_code in (200, 400), page.url


@pytest.mark.parametrize("object_id", ["x", "9" * 30, "4abafc7b-9294-4311-9f8f-0997e733eb83"])
def test_a_malformed_id_is_not_found(city, administrator, object_id):
    for model, model_admin in city_site._registry.items():
        assert administrator.get(model_admin.url("change", model(pk=object_id))).status_code == 404


def test_lists_and_the_dashboard_make_the_same_queries_with_more_rows(city, administrator, operator):
    def count_queries():
        counts = {}
        for site, client in ((city_site, administrator), (operator_site, operator)):
            for page in admin_pages(site, city):
                if page.name in ("index", "changelist"):
                    with CaptureQueriesContext(connection) as queries:
                        client.get(page.url)
                    counts[page.url] = len(queries)
        return counts

    count_queries()  # fills the caches
    few = count_queries()
    fill(city, "more")
    assert count_queries() == few

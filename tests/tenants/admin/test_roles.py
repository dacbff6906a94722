import pytest

from project.sso.admin import TrialPage
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site
from tests.support.admin import in_admin
from tests.support.rows import personal
from tests.support.walks import admin_pages, contents, rows_of

pytestmark = pytest.mark.usefixtures("filled")


def test_a_viewer_changes_nothing(city, viewer, administrator):
    before = contents(city)
    for page in admin_pages(city_site, city):
        response = viewer.post(page.url, {"name": "Mine", "role": "administrator", "email": "me@home.example"})
        is_change = page.admin and any(
            issubclass(own, ChangePage) and not issubclass(own, TrialPage) and own.name == page.name
            for own in page.admin.pages
        )
        if is_change:  # a viewer may try single sign-on, to connect their own account
            assert response.status_code == 403, page.url
        if page.name == "changelist":
            chosen = [row.pk for row in rows_of(page.admin.model, city)]
            for action in ["delete_selected", *page.admin.get_actions(administrator.get(page.url).wsgi_request)]:
                viewer.post(page.url, {"action": action, "index": 0, "_selected_action": chosen})
    assert contents(city) == before


def test_djangos_own_form_saves_nothing_even_for_an_administrator(city, administrator):
    for page in admin_pages(city_site, city):
        if page.name == "change":
            assert administrator.post(page.url, {"name": "Past the audit log"}).status_code == 403, page.url


def test_a_viewer_sees_no_personal_data_and_cannot_search_for_it(city, viewer):
    for page in admin_pages(city_site, city):
        response = viewer.get(page.url, follow=True)
        assert response.status_code in (200, 403), page.url
        assert personal("ourmark").encode() not in response.getvalue().lower(), page.url
        if page.name == "changelist":
            found = viewer.get(page.url, {"q": personal("ourmark")}).context
            assert "cl" not in (found or {}) or not (found["cl"].search_fields and found["cl"].result_list), page.url


def test_a_viewer_is_offered_no_link_that_is_closed_to_them(city, viewer):
    pages = {page.url: viewer.get(page.url, follow=True) for page in admin_pages(city_site, city)}
    closed = [in_admin(city, url) for url, response in pages.items() if response.status_code == 403]
    assert closed
    for url, response in pages.items():
        assert [link for link in closed if f'href="{link}"'.encode() in response.getvalue()] == [], url


def test_a_field_outside_the_filters_cannot_be_probed(viewer):
    response = viewer.get("/admin/tenants/auditentry/", {"after__icontains": "ourmark"})
    assert response.url.endswith("/tenants/auditentry/?e=1")

from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support.admin import in_admin


def edit_url(city):
    return in_admin(city, f"tenants/municipality/{city.pk}/edit/")


def test_a_change_is_made_audited_and_shown_in_the_history(city, administrator):
    page = administrator.post(edit_url(city), {"name": "Neustadt", "timezone": "Europe/Vienna"}, follow=True)

    assert "Saved." in page.text
    assert "Neustadt" in administrator.get(f"/admin/tenants/municipality/{city.pk}/history/", follow=True).text
    with city_context(city):
        entry = AuditEntry.objects.latest("id")
    assert (entry.actor, entry.after["name"]) == (administrator.user.email, "Neustadt")
    assert "Europe/Vienna" in administrator.get(f"/admin/tenants/auditentry/{entry.pk}/change/").text


def test_a_viewer_gets_neither_the_button_nor_the_page(city, administrator, viewer):
    assert edit_url(city) in administrator.get("/admin/tenants/municipality/", follow=True).text
    assert edit_url(city) not in viewer.get("/admin/tenants/municipality/", follow=True).text
    assert viewer.post(edit_url(city), {"name": "Mine", "timezone": "UTC"}).status_code == 403

from tenants.cities import find_city
from tenants.context import city_context
from tenants.models import AuditEntry, Membership, Plan
from tests.support.admin import in_admin
from tests.support.people import enrol, mailed_links, make_member, signed_in

CITIES = "/operator/tenants/municipality/"


def last_entry(city):
    with city_context(city):
        return AuditEntry.objects.values_list("action", "actor").latest("id")


def test_an_operator_sets_up_a_plan_a_city_and_its_first_administrator(operator):
    operator.post("/operator/tenants/plan/add/", {"name": "Klein", "rate_limit": 60})
    form = {"name": "Cehausen", "slug": "cehausen", "timezone": "Europe/Berlin", "is_active": "on"}
    operator.post(f"{CITIES}add/", form | {"plan": Plan.objects.get().pk, "api_override": "True"})
    city = find_city("cehausen")
    assert (city.plan.includes_api, city.has_api, city.rate_limit) == (False, True, 60)
    assert "Cehausen has no administrator" in operator.get("/operator/").text

    invitation = {"email": "amt@cehausen.example", "role": "administrator"}
    page = operator.post(f"{CITIES}{city.pk}/invite/", invitation, follow=True)

    assert mailed_links("amt@cehausen.example")[0] in page.text
    assert last_entry(city) == ("invitation.sent", operator.user.email)


def test_a4_a_taken_short_name_is_a_field_error(city, other_city, operator):
    form = {"name": city.name, "slug": city.slug, "timezone": "UTC", "plan": city.plan_id}
    for url in (f"{CITIES}add/", f"{CITIES}{other_city.pk}/edit/"):
        assert list(operator.post(url, form).context["form"].errors) == ["slug"]


def test_a_changed_plan_is_audited_in_each_of_its_cities(city, other_city, operator):
    operator.post(f"/operator/tenants/plan/{city.plan_id}/edit/", {"name": "Standard", "rate_limit": 6000})

    assert not find_city(city.slug).has_api
    assert last_entry(city) == last_entry(other_city) == ("plan.changed", operator.user.email)


def test_entering_a_city_is_the_only_way_in_and_is_audited(city, other_city, operator):
    assert operator.get(in_admin(city)).url == f"{CITIES}{city.pk}/enter/"
    assert operator.get("/admin/").url == "/operator/"

    page = operator.post(f"{CITIES}{city.pk}/enter/", follow=True)

    assert "as its operator" in page.text
    assert (city.name in page.text, other_city.name in page.text) == (True, False)
    assert last_entry(city) == ("city.entered", operator.user.email)


def test_an_operator_resets_two_step_sign_in_and_each_city_is_told(city, other_city, operator):
    user = make_member(city)
    make_member(other_city, email=user.email)
    enrol(user)
    with city_context(city):
        membership = Membership.objects.get()

    operator.post(f"/operator/tenants/membership/{membership.pk}/reset/")

    assert signed_in(user).get(in_admin(city, "two-step/")).url == in_admin(city, "two-step/setup/")
    assert last_entry(city) == last_entry(other_city) == ("two_factor.disabled", operator.user.email)

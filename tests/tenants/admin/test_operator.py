import pytest
from django.core.exceptions import ValidationError

from tenants.accounts import two_factor
from tenants.accounts.invitations import invite
from tenants.cities import find_city, update_city
from tenants.context import city_context
from tenants.errors import Conflict
from tenants.models import AuditEntry, Authenticator, Membership, Plan
from tests.support.admin import hidden_fields, in_admin, text_of
from tests.support.factories import ACTOR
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


def test_a_taken_short_name_is_a_field_error(city, other_city, operator):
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


def test_every_team_page_of_the_operator_names_the_city(city, operator):
    enrol(make_member(city, email="clerk@county.example"))
    with city_context(city):
        member, invitation = Membership.objects.get(), invite("new@county.example", "viewer", actor=ACTOR)
    pages = [
        f"municipality/{city.pk}/invite",
        *(f"membership/{member.pk}/{page}" for page in ("change", "role", "reset", "remove")),
        *(f"invitation/{invitation.pk}/{page}" for page in ("change", "renew", "withdraw")),
    ]

    assert [page for page in pages if city.name not in text_of(operator.get(f"/operator/tenants/{page}/"))] == []


def test_nobody_is_invited_into_an_inactive_city(city, operator):
    form = {"name": "Cehausen", "slug": "cehausen", "timezone": "UTC", "plan": city.plan_id}
    assert "Activate it before you invite" in operator.post(f"{CITIES}add/", form, follow=True).text
    inactive = find_city("cehausen")

    page = operator.post(f"{CITIES}{inactive.pk}/invite/", {"email": "a@c.example", "role": "viewer"}, follow=True)

    assert "Cehausen is not active" in page.text
    with city_context(inactive), pytest.raises(Conflict):
        invite("a@c.example", "viewer", actor=ACTOR)
    assert mailed_links("a@c.example") == []


def test_a_reset_spares_an_app_that_was_set_up_since_the_page_was_opened(city, operator):
    user = make_member(city)
    enrol(user)
    with city_context(city):
        url = f"/operator/tenants/membership/{Membership.objects.get().pk}/reset/"
    opened = hidden_fields(operator.get(url))
    two_factor.disable(user, actor=ACTOR)
    enrol(user)

    assert operator.post(url, opened).status_code == 409
    assert Authenticator.objects.exists()


def test_time_zones_are_places_or_what_the_city_already_has(city, operator):
    update_city(city, timezone="CET", actor=ACTOR)

    offered = dict(operator.get(f"{CITIES}{city.pk}/edit/").context["form"].fields["timezone"].choices)

    assert {"Europe/Berlin", "UTC", "CET"} <= offered.keys()
    assert not {"Factory", "localtime", "EST", "Etc/GMT+1"} & offered.keys()
    with pytest.raises(ValidationError, match="not a time zone"):
        update_city(city, timezone="Factory", actor=ACTOR)

"""The operator's pages: plans, cities, and help for a city whose staff are locked out."""

from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants import unknown_tables
from tenants.accounts import two_factor
from tenants.admin import cities, products, search, team, team_pages
from tenants.admin.access import AdminRequest, admit_operator
from tenants.admin.base import CityModelAdmin
from tenants.admin.city_choice import CITY_FILTER
from tenants.admin.dashboard import Attention, Panel, Step
from tenants.admin.display import badge, city_url
from tenants.admin.pages import ChangePage
from tenants.admin.sites import operator_site
from tenants.audit import Action
from tenants.cities import create_city, ensure_plan, update_plan
from tenants.models import Invitation, Membership, Municipality, Plan, User

ENTERED = Action("city.entered", _("Operator entered the city"))

_CUSTOMERS = _("Customers")


class PlanForm(forms.ModelForm[Plan]):
    class Meta:
        model = Plan
        fields = ["name", "includes_api", "rate_limit", "products"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["products"] = products.ProductsField(self.instance.products)


class AddPlan(ChangePage):
    name = "add"
    title = _("Add plan")
    tone = "primary"
    per_object = False
    form_class = PlanForm

    def perform(self, form: PlanForm) -> Plan:
        return ensure_plan(form.instance, actor=self.request.actor)[0]


class EditPlan(ChangePage):
    name = "edit"
    title = _("Change plan")
    intro = _("The change holds at once for every city on this plan, except where a city has a setting of its own.")
    submit = _("Save")
    tone = "primary"
    form_class = PlanForm

    def perform(self, form: PlanForm) -> None:
        update_plan(self.object, actor=self.request.actor, **form.cleaned_data)


@admin.register(Plan, site=operator_site)
class PlanAdmin(CityModelAdmin[Plan]):
    menu_group = _CUSTOMERS
    menu_order = 11
    has_history = False
    list_display = ["name", "api", "rate_limit", "sold"]
    pages = [AddPlan, EditPlan]

    @admin.display(description=_("API and webhooks"))
    def api(self, plan: Plan) -> str:
        return cities.api_badge(plan.includes_api)

    @admin.display(description=_("products"))
    def sold(self, plan: Plan) -> str:
        return products.describe(plan.products)


class CityForm(cities.SettingsForm):
    class Meta(cities.SettingsForm.Meta):
        fields = [
            *("name", "slug", "timezone", "plan", "api_override", "rate_limit_override"),
            *("requires_two_factor", "is_active"),
        ]
        help_texts = {
            "slug": _("Names the city in commands and in the addresses of its pages. Letters, digits and hyphens."),
            "is_active": _("While a city is not active, its staff, keys and webhooks are all shut out."),
        }
        widgets = {
            "api_override": forms.Select(choices=[(None, _("as in the plan")), (True, _("yes")), (False, _("no"))])
        }


class AddCity(ChangePage):
    name = "add"
    title = _("Add city")
    success = _("The city is created. Now invite its first administrator.")
    tone = "primary"
    per_object = False
    form_class = CityForm

    def perform(self, form: CityForm) -> Municipality:
        if not form.instance.is_active:
            self.success = _("The city is created. Activate it before you invite its first administrator.")
        return create_city(form.instance, actor=self.request.actor)


class EditCity(cities.EditCity):
    form_class = CityForm


class InviteToCity(team_pages.Invite):
    per_object = True
    initial = {"role": Membership.Role.ADMINISTRATOR}


class EnterCity(ChangePage):
    name = "enter"
    title = _("Enter this city")
    intro = _("You will work with an administrator's rights. The city sees your visit in its audit log.")

    def perform(self, form: Any) -> HttpResponse:
        ENTERED.record(self.request.actor, self.object)
        admit_operator(self.request, self.object)
        return redirect(city_url(self.object))


def people_of(request: AdminRequest, city: Municipality) -> dict[str, Any]:
    return {
        "members": Membership.objects.filter(municipality=city)
        .select_related("user", "application")
        .order_by("user__email"),
        "invitations": Invitation.objects.filter(municipality=city).select_related("application"),
    }


@admin.register(Municipality, site=operator_site)
class CityAdmin(cities.CityFacts):
    menu_group = _CUSTOMERS
    menu_order = 10
    list_display = ["name", "slug", "status", "plan", "api"]
    list_filter = ["is_active", "plan"]
    list_select_related = ["plan"]
    search_fields = ["name", "slug"]
    fields = ["slug", "status", "timezone", "two_factor", "plan", "sold", "api", "requests_per_minute", "city_id"]
    pages = [AddCity, InviteToCity, EditCity, EnterCity]
    panels = [Panel("tenants/city_people.html", people_of)]

    @admin.display(description=_("status"), ordering="is_active")
    def status(self, city: Municipality) -> str:
        return badge(_("Active"), "good") if city.is_active else badge(_("Not active"))


class ResetTwoFactor(team_pages.TeamPage):
    name = "reset"
    title = _("Reset two-step sign-in")
    intro = _(
        "Afterwards this person's password alone signs them in, in all their cities, until they set up a new app. "
        "First make sure who is asking, for example by calling the town hall back."
    )
    success = _("Two-step sign-in is reset.")
    tone = "danger"

    @classmethod
    def is_available(cls, request: AdminRequest, obj: Membership) -> bool:
        return obj.user.has_two_factor

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        """An app that the person has set up since is not the one that they lost."""
        return {_("two-step sign-in"): self.object.user.authenticator.pk}

    def perform(self, form: Any) -> None:
        two_factor.disable(self.object.user, actor=self.request.actor)


@admin.register(Membership, site=operator_site)
class StaffAdmin(team.Members):
    list_title = _("People")
    menu_group = _CUSTOMERS
    menu_order = 12
    list_display = ["person", "municipality", "role_label", "two_factor", "since"]
    list_filter = [CITY_FILTER, "role"]
    search_fields = ["user__email"]
    pages = [team_pages.ChangeRole, ResetTwoFactor, team_pages.Remove]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        """Without a join to the cities, which a search would make for every member."""
        members = super().get_queryset(request).select_related(None).select_related("user__authenticator")
        return members.prefetch_related("municipality", "application")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Membership], search_term: str) -> Any:
        word = search.longest_word(search_term[: self.longest_search])
        if word and (people := search.among("user", User.objects.filter(email__icontains=word))):
            queryset = queryset.filter(people)
        return super().get_search_results(request, queryset, search_term)


@admin.register(Invitation, site=operator_site)
class InvitationAdmin(team.Invitations):
    menu_group = _CUSTOMERS
    menu_order = 13
    list_display = ["email", "municipality", "role_label", "invited_by", "expiry"]
    fields = ["email", "municipality", "role_label", "invited_by", "expiry", "mail"]
    search_fields = ["email"]


def cities_without_administrator(request: AdminRequest) -> Iterator[Attention]:
    administrators = Membership.objects.filter(municipality=OuterRef("pk"), role=Membership.Role.ADMINISTRATOR)
    for city in Municipality.objects.filter(~Exists(administrators), is_active=True)[:20]:
        url = reverse("operator:tenants_municipality_change", args=[city.pk])
        yield Attention(_("%(city)s has no administrator yet.") % {"city": city}, url, _("Open city"))


def first_steps(request: AdminRequest) -> Iterator[Step]:
    text = _("A plan says whether a city has the API, and how many requests a key may make.")
    yield Step(AddPlan.title, text, reverse("operator:tenants_plan_add"), Plan.objects.exists())
    text = _("Then invite its first administrator.")
    yield Step(AddCity.title, text, reverse("operator:tenants_municipality_add"), Municipality.objects.exists())


def unprotected_account(request: AdminRequest) -> Iterator[Attention]:
    if not request.user.has_two_factor:
        text = _("Your account opens every city, and only a password protects it.")
        yield Attention(text, reverse("operator:two_factor_setup"), _("Set up two-step sign-in"))


def untended_data(request: AdminRequest) -> Iterator[Attention]:
    if tables := unknown_tables.with_data():
        text = _(
            "Nothing erases, exports or re-encrypts the data in these tables: %(tables)s. "
            "Name their package in STADTTOR_PRODUCTS. With a minus before it, it stays switched off."
        )
        yield Attention(text % {"tables": ", ".join(tables)}, reverse("operator:tenants_plan_changelist"), _("View"))


operator_site.dashboard.attention += [untended_data, unprotected_account, cities_without_administrator]
operator_site.dashboard.first_steps.append(first_steps)

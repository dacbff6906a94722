"""A city's own settings. Other apps add to `SettingsAdmin.pages` and `SettingsAdmin.panels`."""

from typing import Any, ClassVar, cast

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from tenants.admin import products
from tenants.admin.access import AdminRequest, controls_sign_in
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import badge
from tenants.admin.pages import ChangePage, Page
from tenants.admin.sites import city_site
from tenants.cities import update_city
from tenants.models import Municipality, time_zones

_REGIONS = {"Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific"}


class SettingsForm(forms.ModelForm[Municipality]):
    timezone = forms.ChoiceField(
        label=_("Time zone"),
        help_text=_("All times on these pages are shown in this zone."),
        initial=Municipality._meta.get_field("timezone").default,
    )

    class Meta:
        model = Municipality
        fields = ["name", "timezone", "requires_two_factor"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Only places are offered: a name such as "EST" has no summer time, and "Etc/GMT+1" lies west of Greenwich."""
        super().__init__(*args, **kwargs)
        places = {name for name in time_zones() if name.partition("/")[0] in _REGIONS}
        offered = sorted({*places, "UTC", self.instance.timezone})
        cast(forms.ChoiceField, self.fields["timezone"]).choices = [(name, name) for name in offered]


class EditCity(ChangePage):
    name = "edit"
    title = _("Change settings")
    submit = _("Save")
    form_class: type[forms.BaseForm] = SettingsForm

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["requires_two_factor"].disabled = not controls_sign_in(self.request)
        return form

    def perform(self, form: Any) -> None:
        update_city(self.object, actor=self.request.actor, **form.cleaned_data)


def api_badge(is_included: bool) -> str:
    return badge(_("Included"), "good") if is_included else badge(_("Not included"), "warning")


class CityFacts(CityModelAdmin[Municipality]):
    @admin.display(description=_("two-step sign-in"))
    def two_factor(self, city: Municipality) -> str:
        return badge(_("Required"), "good") if city.requires_two_factor else badge(_("Voluntary"))

    @admin.display(description=_("API and webhooks"))
    def api(self, city: Municipality) -> str:
        return api_badge(city.has_api)

    @admin.display(description=_("products"))
    def sold(self, city: Municipality) -> str:
        return products.describe(city.plan.products)

    @admin.display(description=_("requests per minute and key"))
    def requests_per_minute(self, city: Municipality) -> int:
        return city.rate_limit

    @admin.display(description=_("city id"))
    def city_id(self, city: Municipality) -> str:
        return format_html("<code>{}</code>", city.id)


@admin.register(Municipality, site=city_site)
class SettingsAdmin(CityFacts):
    list_title = _("Settings")
    menu_order = 96
    fields = ["name", "timezone", "two_factor", "plan", "sold", "api", "requests_per_minute", "city_id"]
    pages: ClassVar[list[type[Page]]] = [EditCity]
    panels: ClassVar[list[Panel]] = []

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return HttpResponseRedirect(self.url("change", cast(AdminRequest, request).city))

    def object_title(self, obj: Municipality) -> str:
        return str(self.list_title)

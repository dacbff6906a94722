"""Bus companies, which GTFS calls agencies."""

from django import forms
from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from project.transit.admin.parts import Add, Edit, PartAdmin, PartForm, Remove
from project.transit.models import Agency
from tenants.admin.sites import city_site


class AgencyForm(PartForm):
    url = forms.URLField(label=_("Website"), assume_scheme="https")
    email = forms.EmailField(label=_("E-mail"), required=False)

    class Meta:
        model = Agency
        fields = ["name", "url", "phone", "email"]


class EditAgency(Edit):
    title = _("Edit bus company")
    form_class = AgencyForm


class AddAgency(Add, EditAgency):
    title = _("Add bus company")


@admin.register(Agency, site=city_site)
class AgencyAdmin(PartAdmin[Agency]):
    menu_order = 66
    intro = _("Journey planners show these details beside your lines.")
    list_display = ["name", "url", "phone"]
    fields = [*AgencyForm.Meta.fields, "code"]
    ordering = ["name", "code"]
    pages = [AddAgency, EditAgency, Remove]

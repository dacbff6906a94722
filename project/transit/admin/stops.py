"""Stops, and the service areas that group them."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit.admin import places
from project.transit.admin.parts import Add, Edit, PartAdmin, PartForm, Remove, trips_link
from project.transit.models import Stop, StopGroup
from project.transit.timetable import editing
from project.transit.timetable.zones import IS_ZONE
from tenants.admin.sites import city_site


class DegreesField(forms.FloatField):
    """Takes a decimal point or comma in either language. No angle is large enough to have thousands separated."""

    widget = forms.TextInput
    default_error_messages = {"invalid": _("Enter one number, such as 50.5501.")}

    def to_python(self, value: Any) -> Any:
        return super().to_python(value.replace(",", ".") if isinstance(value, str) else value)


class StopForm(PartForm):
    class Meta:
        model = Stop
        fields = ["name", "platform", "description", "latitude", "longitude", "wheelchair_boarding"]
        field_classes = {"latitude": DegreesField, "longitude": DegreesField}
        help_texts = {
            "latitude": _("Such as 50.5501. Online maps show both values when you right-click the place."),
            "longitude": _("Such as 9.6843."),
        }


class EditStop(Edit):
    title = _("Edit stop")
    form_class = StopForm


class AddStop(Add, EditStop):
    title = _("Add stop")


@admin.register(Stop, site=city_site)
class StopAdmin(PartAdmin[Stop]):
    menu_order = 63
    empty_text = _("No stops yet. Import a timetable, or add your first stop.")
    list_display = ["name", "platform", "description", "code"]
    fields = [*StopForm.Meta.fields, "code", "trips"]
    search_fields = ["name", "code"]
    search_help_text = _("Name or id")
    ordering = ["name", "code"]
    pages = [AddStop, EditStop, Remove]

    @admin.display(description=_("trips"))
    def trips(self, stop: Stop) -> str:
        return trips_link(stop=stop.pk)


class GroupForm(PartForm):
    search = forms.CharField(
        label=_("Search for stops"),
        required=False,
        help_text=_("The list below shows up to 50 matches. Ticked stops stay in it."),
        widget=forms.SearchInput({"autocomplete": "off"}),
    )
    stops = forms.MultipleChoiceField(label=_("Stops"), widget=forms.CheckboxSelectMultiple)

    class Meta:
        model = StopGroup
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["stops"] = list(self.instance.members.values_list("stop__code", flat=True))
        stops = [places.boarding_points()]
        ticked = [code for code in self["stops"].value() or () if "\0" not in code]  # PostgreSQL would refuse it
        self.offered = places.by_label(places.with_codes(ticked, stops)) | places.suggestions(stops)
        self.fields["stops"].choices = [(stop.code, label) for label, stop in self.offered.items()]  # type: ignore[attr-defined]

    def clean_stops(self) -> list[places.Place]:
        return [stop for stop in self.offered.values() if stop.code in self.cleaned_data["stops"]]


class ZoneForm(PartForm):
    class Meta:
        model = StopGroup
        fields = ["name"]


class GroupSuggestions(places.Suggestions):
    def sources(self) -> places.Sources:
        return [places.boarding_points()]


class EditGroup(Edit):
    title = _("Edit service area")

    @property
    def is_zone(self) -> bool:
        return bool(self.object and self.object.is_zone)

    def get_form_class(self) -> type[PartForm]:
        return ZoneForm if self.is_zone else GroupForm

    def get_template_names(self) -> list[str]:
        return ["transit/zone_form.html" if self.is_zone else "transit/group_form.html"]

    def perform(self, form: PartForm) -> StopGroup:
        return editing.save_group(self.row, form.values, form.cleaned_data.get("stops", []), actor=self.request.actor)


class AddGroup(Add, EditGroup):
    title = _("Add service area")


@admin.register(StopGroup, site=city_site)
class GroupAdmin(PartAdmin[StopGroup]):
    menu_order = 64
    intro = _("In a service area the bus has no fixed route. It goes from any of the stops to any other, as booked.")
    list_display = ["title", "kind", "size", "code"]
    fields = ["name", "kind", "stops", "code"]
    ordering = ["name", "code"]
    pages = [AddGroup, EditGroup, Remove, GroupSuggestions]

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[StopGroup]:
        return super().get_queryset(request).defer("geometry").annotate(size=models.Count("members"), is_zone=IS_ZONE)

    @admin.display(description=_("name"))
    def title(self, group: StopGroup) -> str:
        return str(group)

    @admin.display(description=_("defined by"))
    def kind(self, group: Any) -> StrOrPromise:
        return _("An imported outline on the map") if group.is_zone else _("A list of stops")

    @admin.display(description=_("stops"))
    def size(self, group: Any) -> int:
        return int(group.size)

    @admin.display(description=_("stops"))
    def stops(self, group: StopGroup) -> str:
        names = sorted({str(member.stop) for member in group.members.select_related("stop")})
        return " · ".join(names) or str(_("None, so no ride can start or end here."))

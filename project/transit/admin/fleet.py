from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from project.transit import fleet
from project.transit.admin.effects import ShowsEffects
from project.transit.admin.parts import Add, Edit, Remove, current
from project.transit.bookings.review import Preview
from project.transit.models import Line, Vehicle
from tenants.admin.base import CityModelAdmin
from tenants.admin.display import link
from tenants.admin.sites import city_site


class VehicleForm(forms.ModelForm[Vehicle]):
    class Meta:
        model = Vehicle
        fields = ["name", "license_plate", "seats", "wheelchair_places", "external_id"]
        help_texts = {"seats": _("For passengers, without the driver’s seat and the wheelchair places.")}


class EditVehicle(ShowsEffects, Edit):
    title = _("Edit vehicle")
    form_class = VehicleForm

    def change(self, form: VehicleForm) -> Vehicle:
        return fleet.change_vehicle(self.object, actor=self.request.actor, expected=self.expected, **form.cleaned_data)


class AddVehicle(Add, EditVehicle):
    title = _("Add vehicle")

    def change(self, form: VehicleForm) -> Vehicle:
        return fleet.add_vehicle(actor=self.request.actor, **form.cleaned_data)


class RemoveVehicle(ShowsEffects, Remove):
    intro = _("Remove this vehicle? Its lines then count 8 seats, unless you set another number.")

    def preview(self) -> Preview:
        return fleet.preview_removal(self.object)

    def change(self, form: forms.Form) -> HttpResponse:
        fleet.remove_vehicle(self.object, actor=self.request.actor, expected=self.expected)
        return self.back_to_list()


@admin.register(Vehicle, site=city_site)
class VehicleAdmin(CityModelAdmin[Vehicle]):
    menu_order = 67
    intro = _("Assign a vehicle in a line’s booking settings. Its seats then limit that line’s bookings.")
    list_display = [*VehicleForm.Meta.fields]
    fields = [*VehicleForm.Meta.fields, "lines"]
    pages = [AddVehicle, EditVehicle, RemoveVehicle]

    @admin.display(description=_("lines"))
    def lines(self, vehicle: Vehicle) -> str:
        lines = current(Line).filter(code__in=vehicle.assignments.values("line_code"))
        return format_html_join(", ", "{}", ([link(line)] for line in lines))

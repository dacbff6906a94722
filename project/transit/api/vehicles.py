"""`vehicles`."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers

from apikeys.api.fields import ObjectField, PublicIdField
from apikeys.api.views import ApiViewSet
from project.transit.api.timetable import OptionalText
from project.transit.models import Vehicle
from project.transit.scopes import READ_VEHICLES

ID_PREFIX = "veh"


class VehicleSerializer(serializers.Serializer[Any]):
    id = PublicIdField(ID_PREFIX)
    object = ObjectField("vehicle")
    name = serializers.CharField()
    license_plate = OptionalText()
    external_id = OptionalText()
    seats = serializers.IntegerField()
    wheelchair_places = serializers.IntegerField()
    lines = serializers.SerializerMethodField(help_text="The lines that it is assigned to.")

    def get_lines(self, vehicle: Vehicle) -> list[str]:
        return sorted(settings.line_code for settings in vehicle.assignments.all())


class VehicleViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[Vehicle]):
    """The city's vehicles, oldest first. They are the same in both modes."""

    scopes = dict.fromkeys(["list", "retrieve"], READ_VEHICLES)
    serializer_class = VehicleSerializer
    ordering = ("id",)
    id_prefix = ID_PREFIX

    def get_queryset(self) -> QuerySet[Vehicle]:
        return Vehicle.objects.prefetch_related("assignments")

"""What clients send: in queries, and to book."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apikeys.api.fields import InputSerializer, TimestampField
from project.transit.models import Booking
from project.transit.models.fleet import MAX_PLACES
from project.transit.models.timetable import CODE_LENGTH
from project.transit.timetable.clock import DAY_RANGE, parse_time


class DayField(serializers.DateField):
    default_validators = DAY_RANGE


class CodeField(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=CODE_LENGTH, **options)


@extend_schema_field(str)
class PickupField(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> datetime | int:
        with suppress(ValueError, TypeError):
            return parse_time(data)
        with suppress(serializers.ValidationError):
            return TimestampField().to_internal_value(data)
        raise serializers.ValidationError("Give a time of the service day such as 18:30, or RFC 3339 with an offset.")


class DayQuery(serializers.Serializer[Any]):
    date = DayField(required=False, help_text="A service day. The times then also come as timestamps.")


class TripQuery(DayQuery):
    line = CodeField(required=False)
    stop = CodeField(required=False, help_text="Also finds trips by a stop group, and by a station's platforms.")


class RideQuery(serializers.Serializer[Any]):
    date = DayField(help_text="The service day.")
    from_stop = CodeField()
    to_stop = CodeField()
    pickup_time = PickupField(
        required=False,
        allow_null=True,
        help_text="`HH:MM[:SS]` of the service day, or RFC 3339. For a window, or a trip that repeats.",
    )


class BookingInput(InputSerializer, RideQuery):
    trip = CodeField()
    phone = serializers.CharField(max_length=50, help_text="Gets the SMS. Without a country code it is German.")
    name = serializers.CharField(max_length=200, allow_blank=True, default="", help_text="Shown only in the admin.")
    passengers = serializers.IntegerField(min_value=1, max_value=MAX_PLACES, default=1)
    wheelchairs = serializers.IntegerField(
        min_value=0, max_value=MAX_PLACES, default=0, help_text="How many of the passengers stay in a wheelchair."
    )


class BookingQuery(serializers.Serializer[Any]):
    date = DayField(required=False, help_text="The service day.")
    status = serializers.ChoiceField(Booking.Status.values, required=False)
    updated_since = TimestampField(source="updated_at__gte", required=False)

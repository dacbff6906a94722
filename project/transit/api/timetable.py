"""How the timetable is shown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any

from rest_framework import serializers

from apikeys.api.fields import ObjectField
from project.transit.bookings.rules import is_bookable, with_pickup_types
from project.transit.bookings.terms import settings_of
from project.transit.models import Line, StopGroup, Timetable, Trip
from project.transit.timetable.calls import Call, load_calls, runs_backwards, with_times
from project.transit.timetable.clock import day_start, format_time, local_text
from project.transit.timetable.zones import IS_ZONE

LOCATION_TYPES = ["stop", "station", "entrance", "node", "boarding_area"]
ACCESS = ["regular", "none", "phone_ahead", "ask_driver"]
YES_OR_NO = [None, True, False]


class OptionalText(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def get_attribute(self, instance: Any) -> Any:
        return super().get_attribute(instance) or None


class StopSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="code")
    object = ObjectField("stop")
    name = OptionalText()
    code = OptionalText(source="public_code", help_text="The short code on the stop's sign.")
    description = OptionalText()
    latitude = serializers.FloatField(allow_null=True)
    longitude = serializers.FloatField(allow_null=True)
    location_type = serializers.ChoiceField(LOCATION_TYPES)
    parent_station = OptionalText(source="parent_code")
    platform = OptionalText()
    wheelchair_boarding = serializers.BooleanField(allow_null=True)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return super().to_representation(instance) | {
            "location_type": LOCATION_TYPES[instance.location_type],
            "wheelchair_boarding": YES_OR_NO[instance.wheelchair_boarding],
        }


class LineSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="code")
    object = ObjectField("line")
    short_name = OptionalText()
    long_name = OptionalText()
    description = OptionalText()
    route_type = serializers.IntegerField(help_text="As in the feed, extended types included.")
    agency = serializers.CharField(source="agency.name")
    color = OptionalText()
    text_color = OptionalText()
    bookable = serializers.SerializerMethodField()

    def get_bookable(self, line: Line) -> bool:
        return is_bookable(line, self.context["settings"][line.code])


# These describe trips. `show_trips` builds them, as a page has many thousands of fields.


class StopGroupSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = OptionalText()
    is_zone = serializers.BooleanField(help_text="If so, its outline is in the GTFS export's `locations.geojson`.")
    stops = serializers.ListField(child=serializers.CharField(), help_text="Of a zone, those inside it: maybe none.")


class WindowSerializer(serializers.Serializer[Any]):
    start_time = serializers.CharField()
    end_time = serializers.CharField()
    start_at = serializers.DateTimeField(allow_null=True)
    end_at = serializers.DateTimeField(allow_null=True)


class StopTimeSerializer(serializers.Serializer[Any]):
    sequence = serializers.IntegerField()
    stop = OptionalText(help_text="Null where the trip serves a stop group or a zone.")
    stop_group = StopGroupSerializer(allow_null=True)
    arrival_time = OptionalText(help_text="`HH:MM:SS` of the service day; may pass 24:00:00. Null in a window.")
    departure_time = OptionalText()
    arrival_at = serializers.DateTimeField(allow_null=True, help_text="Null unless the request gives a `date`.")
    departure_at = serializers.DateTimeField(allow_null=True)
    window = WindowSerializer(allow_null=True)
    exact = serializers.BooleanField(help_text="False for estimated and interpolated times.")
    pickup = serializers.ChoiceField(ACCESS)
    drop_off = serializers.ChoiceField(ACCESS)


class FrequencySerializer(serializers.Serializer[Any]):
    start_time = serializers.CharField()
    end_time = serializers.CharField()
    headway_seconds = serializers.IntegerField()
    exact = serializers.BooleanField()


class TripSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    object = ObjectField("trip")
    line = serializers.CharField()
    service = serializers.CharField()
    headsign = OptionalText()
    short_name = OptionalText()
    direction = serializers.IntegerField(allow_null=True)
    wheelchair_accessible = serializers.BooleanField(allow_null=True)
    bookable = serializers.BooleanField()
    timezone = serializers.CharField()
    date = serializers.DateField(allow_null=True, help_text="The requested day, if the trip runs on it.")
    frequencies = FrequencySerializer(many=True, help_text="If any, the trip starts anew at these intervals.")
    stop_times = StopTimeSerializer(many=True)


_WINDOW = tuple(WindowSerializer().fields)


def show_trips(timetable: Timetable, trips: Sequence[Trip], day: date | None) -> list[dict[str, Any]]:
    patterns = load_calls(trip.pattern_id for trip in trips)
    groups = _groups(timetable, (call.group for calls in patterns.values() for call in calls))
    settings = settings_of(trip.line for trip in trips)
    start = day_start(day, timetable.zone) if day else None

    @cache
    def at(seconds: int) -> str | None:
        return local_text(start + timedelta(seconds=seconds), timetable.zone) if start else None

    def stop_time(call: Call, first: int, last: int) -> dict[str, Any]:
        times = format_time(first), format_time(last), at(first), at(last)
        arrival_time, departure_time, arrival_at, departure_at = (None,) * 4 if call.is_window else times
        return {
            "sequence": call.sequence,
            "stop": call.stop,
            "stop_group": groups.get(call.group),
            "arrival_time": arrival_time,
            "departure_time": departure_time,
            "arrival_at": arrival_at,
            "departure_at": departure_at,
            "window": dict(zip(_WINDOW, times, strict=True)) if call.is_window else None,
            "exact": call.is_exact,
            "pickup": ACCESS[call.pickup_type],
            "drop_off": ACCESS[call.drop_off_type],
        }

    def shown(trip: Trip) -> dict[str, Any]:
        line, own = trip.line, settings[trip.line.code]
        calls = with_pickup_types(patterns[trip.pattern_id], line, own)
        return {
            "id": trip.code,
            "object": "trip",
            "line": trip.line.code,
            "service": trip.service.code,
            "headsign": trip.headsign or None,
            "short_name": trip.short_name or None,
            "direction": trip.direction,
            "wheelchair_accessible": YES_OR_NO[trip.wheelchair_accessible],
            "bookable": is_bookable(line, own) and not runs_backwards(calls, trip.times),
            "timezone": timetable.timezone,
            "date": day,
            "frequencies": [_frequency(*period) for period in trip.frequencies],
            "stop_times": [stop_time(*visit) for visit in with_times(calls, trip.times)],
        }

    return [shown(trip) for trip in trips]


def _frequency(start: int, end: int, headway: int, exact: bool) -> dict[str, Any]:
    return {"start_time": format_time(start), "end_time": format_time(end), "headway_seconds": headway, "exact": exact}


def _groups(timetable: Timetable, codes: Iterable[str | None]) -> dict[str | None, dict[str, Any]]:
    groups = StopGroup.objects.filter(timetable=timetable, code__in=set(filter(None, codes)))
    rows = groups.annotate(is_zone=IS_ZONE).values_list("code", "name", "is_zone", "members__stop__code")
    stops = defaultdict(list)
    for code, name, is_zone, stop in rows:
        stops[code, name, is_zone].append(stop)
    return {
        code: {"id": code, "name": name or None, "is_zone": is_zone, "stops": sorted(filter(None, found))}
        for (code, name, is_zone), found in stops.items()
    }


class AvailabilitySerializer(serializers.Serializer[Any]):
    object = ObjectField("availability")
    trip = serializers.CharField()
    date = serializers.DateField()
    from_stop = serializers.CharField()
    to_stop = serializers.CharField()
    departure_at = serializers.DateTimeField(help_text="In a window without `pickup_time`, the earliest.")
    arrival_at = serializers.DateTimeField(allow_null=True)
    seats = serializers.IntegerField(help_text="Free for the whole ride, or throughout the window.")
    wheelchair_places = serializers.IntegerField()
    bookable_from = serializers.DateTimeField(allow_null=True)
    bookable_until = serializers.DateTimeField()

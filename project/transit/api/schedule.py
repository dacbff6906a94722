"""`stops`, `lines` and `trips`."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from django.db.models import QuerySet
from django.http import Http404
from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.views import ApiViewSet
from project.transit.api import timetable as shown
from project.transit.api.queries import DayQuery, RideQuery, TripQuery
from project.transit.bookings.rides import UnknownTrip, find_ride
from project.transit.bookings.seats import free_places
from project.transit.bookings.terms import settings_of, terms_of
from project.transit.models import Entity, Line, Stop, Timetable, Trip
from project.transit.scopes import READ_SCHEDULE
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import patterns_at, stops_at
from project.transit.timetable.clock import local_text
from project.transit.timetable.versions import current_timetable

E = TypeVar("E", bound=Entity)


class TimetableViewSet(ApiViewSet[E]):
    model: type[E]
    related: ClassVar[Sequence[str]] = ()

    scopes = dict.fromkeys(["list", "retrieve"], READ_SCHEDULE)
    ordering = ("code",)
    lookup_field = "code"
    lookup_value_regex = ".+"  # a feed's ids may hold slashes

    @cached_property
    def timetable(self) -> Timetable | None:
        """Looked up once, so that an answer comes from one version even while an import switches."""
        return current_timetable()

    def get_queryset(self) -> QuerySet[E]:
        return self.model.objects.filter(timetable=self.timetable).prefetch_related(*self.related)

    def show(self, rows: Sequence[E]) -> Any:
        return self.get_serializer(rows, many=True).data

    def list(self, request: Request) -> Response:
        page: Any = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(self.show(page))

    def retrieve(self, request: Request, id: str) -> Response:
        return Response(self.show([self.get_object()])[0])


class StopViewSet(TimetableViewSet[Stop]):
    """Stops and stations, by the feed's own ids."""

    model = Stop
    serializer_class = shown.StopSerializer


class LineViewSet(TimetableViewSet[Line]):
    """Lines, by the feed's own ids."""

    model = Line
    related = ["agency"]
    serializer_class = shown.LineSerializer

    def show(self, rows: Sequence[Line]) -> Any:
        return shown.LineSerializer(rows, many=True, context={"settings": settings_of(rows)}).data


@extend_schema_view(list=extend_schema(parameters=[TripQuery]), retrieve=extend_schema(parameters=[DayQuery]))
class TripViewSet(TimetableViewSet[Trip]):
    """Trips with their stop times, by the feed's own ids."""

    model = Trip
    related = ["line", "service"]
    serializer_class = shown.TripSerializer
    scopes = {**TimetableViewSet.scopes, "availability": READ_SCHEDULE}
    lookup_value_regex = ".+(?<!/availability)"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        query = self.validated_query(TripQuery)
        if not self.timetable:
            return queryset
        if "date" in query:
            queryset = queryset.filter(service__in=services_on(self.timetable, query["date"]))
        if "line" in query:
            queryset = queryset.filter(line__timetable=self.timetable, line__code=query["line"])
        if "stop" in query:
            queryset = queryset.filter(pattern__in=patterns_at(stops_at(self.timetable, query["stop"])))
        return queryset

    def show(self, rows: Sequence[Trip]) -> Any:
        if not self.timetable or not rows:
            return []
        day = self.validated_query(DayQuery).get("date")
        if day and self.detail and not services_on(self.timetable, day).filter(pk=rows[0].service_id).exists():
            day = None
        return shown.show_trips(self.timetable, rows, day)

    @extend_schema(parameters=[RideQuery], responses=shown.AvailabilitySerializer)
    @action(detail=True)
    def availability(self, request: Request, id: str) -> Response:
        """The free places between two stops, and until when they can be booked."""
        try:
            ride = find_ride(self.timetable, id, **self.validated_query(RideQuery))
        except UnknownTrip:
            raise Http404 from None
        except serializers.ValidationError:
            self.get_object()  # an unknown trip comes before a bad query
            raise
        terms, zone = terms_of(ride), ride.timetable.zone
        free = free_places(ride, terms.places, livemode=self.caller.livemode)
        answer = {
            "object": "availability",
            "trip": id,
            "date": ride.date.isoformat(),
            "from_stop": ride.origin.code,
            "to_stop": ride.destination.code,
            "departure_at": local_text(ride.earliest, zone),
            "arrival_at": local_text(ride.arrival_at, zone),
            "seats": free.seats,
            "wheelchair_places": free.wheelchairs,
            "bookable_from": local_text(terms.opens_at, zone),
            "bookable_until": local_text(terms.closes_at, zone),
        }
        return Response(answer)

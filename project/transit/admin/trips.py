from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib import admin
from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit.admin import places
from project.transit.admin.parts import Add, Edit, PartAdmin, PartPage, Remove, current, current_version
from project.transit.admin.trip_forms import ACCESS, CopyForm, TripForm, access_of
from project.transit.models import Line, PatternCall, Service, Stop, Trip
from project.transit.timetable import editing
from project.transit.timetable.calls import calls_of, patterns_at, runs_backwards, with_times
from project.transit.timetable.clock import short_span, short_time
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Panel
from tenants.admin.lists import LAST_PAGE, UncountedList
from tenants.admin.sites import city_site


class EditTrip(Edit):
    title = _("Edit trip")
    template_name = "transit/trip_form.html"
    form_class = TripForm

    def perform(self, form: TripForm) -> Trip:
        return editing.save_trip(self.row, form.values, *form.schedule(), actor=self.request.actor)


class AddTrip(Add, EditTrip):
    title = _("Add trip")

    @classmethod
    def is_available(cls, request: AdminRequest, obj: None) -> bool:
        return all(current(part).exists() for part in (Line, Service, Stop))


class TripSuggestions(places.Suggestions):
    def sources(self) -> places.Sources:
        return places.all_places()


class CopyTrip(PartPage):
    name = "copy"
    title = _("Copy to another time")
    success = _("The trip was copied. This is the copy.")
    form_class = CopyForm

    @classmethod
    def is_available(cls, request: AdminRequest, trip: Trip) -> bool:
        return bool(trip.times) and not trip.frequencies

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        return {_("times"): (self.object.pattern_id, self.object.times)}

    def perform(self, form: CopyForm) -> Trip:
        return editing.copy_trip(self.object, form.cleaned_data["start"], actor=self.request.actor)


class PartFilter(admin.SimpleListFilter):
    """Offers the current timetable's parts. Django's relation filter would list those of every version."""

    model: type[Line | Service | Stop]
    longest_menu = 100

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        """Of too many for a menu, only the one that a part's page linked with."""
        parts = current(self.model)
        if parts[self.longest_menu :].exists():
            key = self.value() or ""
            parts = parts.filter(pk=key) if key.isdecimal() and len(key) < 19 else parts.none()
        return sorted(((str(part.pk), str(part)) for part in parts), key=lambda choice: choice[1])

    def queryset(self, request: HttpRequest, queryset: models.QuerySet[Any]) -> models.QuerySet[Any]:
        if not (key := self.value()):
            return queryset
        return queryset.filter(self.condition(key)) if key in dict(self.lookup_choices) else queryset.none()

    def condition(self, key: str) -> models.Q:
        return models.Q((str(self.parameter_name), key))


class LineFilter(PartFilter):
    title, parameter_name, model = _("line"), "line", Line


class ServiceFilter(PartFilter):
    title, parameter_name, model = _("calendar"), "service", Service


class StopFilter(PartFilter):
    title, parameter_name, model = _("stop"), "stop", Stop
    longest_menu = 0

    def condition(self, key: str) -> models.Q:
        return models.Q(pattern__in=patterns_at(list(Stop.objects.filter(pk=key))))


def stop_times(request: HttpRequest, trip: Trip) -> dict[str, Any]:
    stored = PatternCall.objects.filter(pattern=trip.pattern_id).select_related("stop", "group").order_by("sequence")
    stored = stored.defer("group__geometry")
    calls = calls_of(trip)
    visits = with_times(calls, trip.times)
    return {
        "runs_backwards": runs_backwards(calls, trip.times),
        "other_zone": trip.timetable.timezone != timezone.get_current_timezone_name() and trip.timetable.timezone,
        "rows": [
            (row.stop or row.group, call.is_window, short_time(start), short_time(end), ACCESS[access_of(call)])
            for row, (call, start, end) in zip(stored, visits, strict=True)
        ],
        "periods": [
            (short_time(start), short_time(end), headway / 60) for start, end, headway, _exact in trip.frequencies
        ],
    }


class TripList(UncountedList):
    def get_results(self, request: HttpRequest) -> None:
        """No index has the order, so sort only the trips of those lines that can reach this page."""
        lines = current(Line).filter(models.Exists(self.queryset.filter(line=models.OuterRef("pk"))))
        first = lines.order_by("short_name", "code").values_list("pk", flat=True)
        reach = min(max(self.page_num, 1), LAST_PAGE) * self.list_per_page + 1
        self.queryset = self.queryset.filter(line__in=list(first[:reach]))
        super().get_results(request)


@admin.register(Trip, site=city_site)
class TripAdmin(PartAdmin[Trip]):
    menu_order = 62
    empty_text = _("No trips yet. Import a timetable, or add stops, a line and a calendar, and then your first trip.")
    list_display = ["time", "line", "headsign", "service", "code"]
    list_filter = [LineFilter, ServiceFilter, StopFilter]
    fields = [*TripForm.Meta.fields, "code"]
    search_fields = ["headsign", "code"]
    search_help_text = _("Destination or id")
    pages = [AddTrip, EditTrip, CopyTrip, Remove, TripSuggestions]
    panels = [Panel("transit/stop_times.html", stop_times)]

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Trip]:
        start = Cast(KT("times__0"), models.IntegerField())
        # By way of the line, or SQLite would read all trips of the version even where only some lines are wanted.
        trips = Trip.objects.filter(line__timetable=current_version()).select_related("line", "service")
        return trips.order_by("line__short_name", "line__code", start, "pk")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[TripList]:
        return TripList

    def object_title(self, obj: Trip) -> str:
        return f"{obj.line.short_name or obj.line}, {self.time(obj)}"

    @admin.display(description=_("times"))
    def time(self, trip: Trip) -> str:
        if trip.frequencies:
            return short_span(trip.frequencies[0][0], trip.frequencies[-1][1])
        return short_span(trip.times[0], trip.times[-1]) if trip.times else "–"

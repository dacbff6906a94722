"""Finding a ride at the desk, and booking it."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from project.transit.admin import places
from project.transit.admin.parts import current
from project.transit.admin.trip_forms import ServiceTimeField
from project.transit.bookings import terms
from project.transit.bookings.booking import book
from project.transit.bookings.rides import find_ride
from project.transit.bookings.seats import free_places
from project.transit.models import Booking, GroupMember, Line, Pattern, PatternCall, Timetable, Trip
from project.transit.models.fleet import MAX_PLACES
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import patterns_at, stops_at
from project.transit.timetable.clock import DAY_RANGE
from project.transit.timetable.versions import current_timetable
from tenants.admin.pages import ChangePage, Page
from tenants.admin.widgets import DateInput


class DayForm(forms.Form):
    date = forms.DateField(label=_("Day"), widget=DateInput, validators=DAY_RANGE, initial=timezone.localdate)


def bookable_trips() -> models.QuerySet[Trip]:
    return Trip.objects.filter(line__in=terms.bookable(current(Line)))


class RideSuggestions(places.Suggestions):
    def sources(self) -> places.Sources:
        """The stops of bookable trips. One such trip settles a pattern; for `Exists`, PostgreSQL would read all."""
        trip = bookable_trips().filter(pattern=models.OuterRef("pk")).values("pk")[:1]
        patterns = current(Pattern).alias(trip=models.Subquery(trip)).filter(trip__isnull=False)
        calls = PatternCall.objects.filter(pattern__in=list(patterns.values_list("pk", flat=True)))
        members = GroupMember.objects.filter(group__in=calls.filter(group__isnull=False).values("group"))
        served = models.Q(pk__in=calls.values("stop")) | models.Q(pk__in=members.values("stop"))
        return [places.boarding_points().filter(served)]


class RideForm(DayForm):
    from_stop = places.PlaceField(label=_("From"), help_text=_("Type part of the name, and choose from the list."))
    to_stop = places.PlaceField(label=_("To"))


def _offer(timetable: Timetable | None, trip: str, **journey: Any) -> dict[str, Any]:
    """What the desk needs to know of a ride. A repeating trip has no ride until a time is chosen."""
    try:
        ride = find_ride(timetable, trip, **journey)
    except ValidationError as error:
        if "pickup_time" not in error.error_dict:
            raise
        return {"repeats": error.messages[0]}
    conditions = terms.terms_of(ride)
    return {
        "ride": ride,
        "free": free_places(ride, conditions.places, livemode=True),
        "closes_at": conditions.closes_at,
        "is_closed": conditions.closes_at < timezone.now(),
    }


class FindRide(Page):
    name = "find"
    title = _("Book a ride")
    tone = "primary"
    per_object = False
    administrators_only = True
    template_name = "transit/find_ride.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form, timetable = RideForm(self.request.GET or None), current_timetable()
        if timetable and form.is_valid():
            data = form.cleaned_data
            offers = self._offers(timetable, data["date"], data["from_stop"].code, data["to_stop"].code)
            kwargs["offers"] = sorted(
                offers, key=lambda offer: offer["ride"].earliest.timestamp() if "ride" in offer else 0
            )
        return super().get_context_data(form=form, is_open=bookable_trips().exists(), **kwargs)

    def _offers(self, timetable: Timetable, date: date, from_stop: str, to_stop: str) -> Iterator[dict[str, Any]]:
        trips = bookable_trips().filter(service__in=services_on(timetable, date)).select_related("line")
        for stop in (from_stop, to_stop):
            trips = trips.filter(pattern__in=patterns_at(stops_at(timetable, stop)))
        for trip in trips:
            journey: dict[str, Any] = {"trip": trip.code, "date": date, "from_stop": from_stop, "to_stop": to_stop}
            try:
                offer = _offer(timetable, **journey)
            except ValidationError:
                continue  # it goes the other way
            yield offer | {"line": trip.line, "url": f"{self.admin.url('add')}?{urlencode(journey)}"}


class JourneyForm(DayForm):
    """The ride that was chosen, from the address."""

    trip = forms.CharField()
    from_stop = forms.CharField()
    to_stop = forms.CharField()


class BookingForm(forms.Form):
    pickup_time = ServiceTimeField(label=_("Pick up at"), help_text=_("Such as 18:30."))
    phone = forms.CharField(label=_("Phone"), max_length=50, widget=forms.TelInput({"autocomplete": "off"}))
    name = forms.CharField(
        label=_("Name"),
        max_length=200,
        required=False,
        help_text=_("Shown only here, never to an application."),
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    passengers = forms.IntegerField(label=_("Passengers"), min_value=1, max_value=MAX_PLACES, initial=1)
    wheelchairs = forms.IntegerField(label=_("Of them in a wheelchair"), min_value=0, max_value=MAX_PLACES, initial=0)


class Book(ChangePage):
    name = "add"
    title = _("Book a ride")
    submit = _("Book")
    success = _("The ride is booked.")
    per_object = False
    has_button = False
    template_name = "transit/book.html"
    form_class = BookingForm
    offer: Mapping[str, Any] = {}

    def refusal(self) -> Any:
        if reason := super().refusal():
            return reason
        journey = JourneyForm(self.request.GET)
        if not journey.is_valid():
            return _("Choose a ride first.")
        self.journey = journey.cleaned_data
        try:
            self.offer = _offer(current_timetable(), **self.journey)
        except ValidationError as error:
            return error.messages[0]
        return ""

    def back_url(self) -> str:
        """To the search, which shows stops by name."""
        query = self.request.GET.dict()
        if ride := self.offer.get("ride"):
            labels = {place.code: label for label, place in places.by_label([ride.origin, ride.destination]).items()}
            query.update(from_stop=labels[ride.origin.code], to_stop=labels[ride.destination.code])
        return f"{self.admin.url('find')}?{urlencode(query)}"

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if (ride := self.offer.get("ride")) and ride.earliest == ride.latest:
            del form.fields["pickup_time"]
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(offer=self.offer, **kwargs)

    def perform(self, form: BookingForm) -> Booking:
        return book(**self.journey, **form.cleaned_data, actor=self.request.actor)

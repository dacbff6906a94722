"""Finding a ride at the desk, and booking it."""

from collections.abc import Mapping
from math import dist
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
from project.transit.bookings.offers import Offer, find_offers, offers_of
from project.transit.bookings.rides import find_connection
from project.transit.models import Booking, GroupMember, Line, Pattern, PatternCall, Stop, Trip
from project.transit.models.fleet import MAX_PLACES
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

    def labelled(self, text: str) -> dict[str, places.Place]:
        """Each name once: the search finds out from which platform a ride leaves."""
        return {stop.name or stop.code: stop for stop in places.in_order(places.matching(self.sources(), text))}


class RideForm(DayForm):
    from_stop = places.StopsField(label=_("From"), help_text=_("Type part of the name, and choose from the list."))
    to_stop = places.StopsField(label=_("To"))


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
            day, origins, destinations = (form.cleaned_data[name] for name in ("date", "from_stop", "to_stop"))
            offers = find_offers(timetable, bookable_trips(), day, origins, destinations)
            kwargs["offers"] = [(offer, self._booking_url(offer)) for offer in offers]
            kwargs["names_several"] = len(origins) > 1 or len(destinations) > 1
        return super().get_context_data(form=form, is_open=bookable_trips().exists(), **kwargs)

    def _booking_url(self, offer: Offer) -> str:
        ride = offer.ride
        journey = {"trip": ride.trip.code, "from_stop": ride.origin.code, "to_stop": ride.destination.code}
        query = journey | {"date": str(ride.date), "day": str(offer.day), "offered": SpanField.text(offer)}
        return f"{self.admin.url('add')}?{urlencode(query)}"


class SpanField(forms.RegexField):
    """The departures that a page has shown, as `Offer.span`."""

    widget = forms.HiddenInput

    def __init__(self) -> None:
        super().__init__(r"\A-?[0-9]{1,12}_-?[0-9]{1,12}\Z", required=False)

    @staticmethod
    def text(offer: Offer) -> str:
        return "{}_{}".format(*offer.span)

    def clean(self, value: Any) -> tuple[int, ...]:
        return tuple(int(part) for part in super().clean(value).split("_") if part)


class JourneyForm(DayForm):
    """The ride that was chosen, from the address. `date` is its service day, and `day` the one searched for."""

    trip = forms.CharField()
    from_stop = forms.CharField()
    to_stop = forms.CharField()
    day = forms.DateField(required=False, validators=DAY_RANGE)
    offered = SpanField()


class PassengerForm(forms.Form):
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


class BookingForm(PassengerForm):
    offered = SpanField()
    pickup_time = ServiceTimeField(label=_("Pick up at"), help_text=_("Such as 18:30."))
    field_order = ["offered", "pickup_time"]


class Book(ChangePage):
    name = "add"
    title = _("Book a ride")
    submit = _("Book")
    success = _("The ride is booked.")
    per_object = False
    has_button = False
    template_name = "transit/book.html"
    form_class = BookingForm

    # `refusal` finds these, before anything else runs.
    journey: Mapping[str, Any] = {}
    offers: list[Offer]
    offer: Offer
    has_moved = False

    def refusal(self) -> Any:
        if reason := super().refusal():
            return reason
        # A form that has shown newer times than the search did sends those.
        sent = {"offered": offered} if (offered := self.request.POST.get("offered")) else {}
        form = JourneyForm(self.request.GET.dict() | sent)
        if not form.is_valid():
            return _("Choose a ride first.")
        self.journey = data = form.cleaned_data
        day, span = data.pop("day") or data["date"], data.pop("offered")
        try:
            self.offers = offers_of(find_connection(current_timetable(), **self.journey), day)
            self.offer = min(self.offers, key=lambda offer: dist(offer.span, span) if span else 0)
            terms.terms_of(self.offer.ride)  # which refuses a line that cannot be booked
        except ValidationError as error:
            return error.messages[0]
        self.has_moved = bool(span) and span != self.offer.span
        return ""

    def back_url(self) -> str:
        """To the search, which shows stops by name."""
        if not self.journey:
            return str(self.admin.url("find"))
        ends = ("from_stop", "to_stop")
        search = {"date": self.request.GET.get("day") or self.request.GET.get("date", "")}
        stops = places.with_codes(map(self.journey.get, ends), [current(Stop)])
        names = {stop.code: stop.name or stop.code for stop in stops}
        search |= {field: names.get(self.journey[field], "") for field in ends}
        return f"{self.admin.url('find')}?{urlencode(search)}"

    def get_form_kwargs(self) -> dict[str, Any]:
        """Whatever was sent, the form that goes out again shows the present times."""
        arguments, shown = super().get_form_kwargs(), {"offered": SpanField.text(self.offer)}
        name = "data" if "data" in arguments else "initial"
        return arguments | {name: dict(arguments[name].items()) | shown}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if self.offer.is_fixed:
            del form.fields["pickup_time"]
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(offer=self.offer, **kwargs)

    def perform(self, form: BookingForm) -> Booking:
        if self.has_moved:
            raise ValidationError(_("Nothing was booked. If the new time suits the passenger, book again."))
        values = {name: form.cleaned_data[name] for name in PassengerForm.base_fields}
        ride = self.offer.ride if self.offer.is_fixed else self.offer.ride_at(form.cleaned_data["pickup_time"])
        if not ride:
            raise ValidationError({"pickup_time": _("No ride leaves then. Choose one of the times shown above.")})
        is_only_ride = self.offer.is_fixed and len(self.offers) == 1 and not ride.trip.frequencies
        return book(
            **self.journey,
            **values,
            pickup_time=None if is_only_ride else ride.earliest,
            expected_departure=ride.earliest,
            actor=self.request.actor,
        )

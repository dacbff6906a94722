"""A day's list of bookings, for the drivers."""

import sys
from datetime import timedelta
from operator import attrgetter
from typing import Any, NamedTuple, Self

from django.core.paginator import Paginator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.admin.ride_pages import DayForm
from project.transit.models import Booking
from tenants.admin.pages import Page

BOOKINGS_PER_PAGE = 200

Run = tuple[str, int]


class RunList(NamedTuple):
    """A driver's list. Those without a seat stand apart, as they may come to the stop all the same."""

    first: Booking
    riding: list[Booking]
    passengers: int
    not_riding: list[Booking]
    is_running: bool

    @classmethod
    def of(cls, bookings: list[Booking]) -> Self:
        bookings.sort(key=attrgetter("departure_at", "from_position", "pk"))
        riding = [booking for booking in bookings if booking.has_seat]
        not_riding = [booking for booking in bookings if not booking.has_seat]
        is_running = any(booking.flag != Booking.Flag.NOT_SERVED for booking in bookings)
        return cls((riding or bookings)[0], riding, sum(b.passengers for b in riding), not_riding, is_running)


def _pages_of_runs(bookings: models.QuerySet[Booking], size: int) -> list[list[Run]]:
    """By departure. A page ends with the run that fills it, so that no driver's list is split."""
    runs = bookings.values_list("trip", "run").annotate(start=models.Min("departure_at"), count=models.Count("pk"))
    pages: list[list[Run]] = [[]]
    filled = 0
    for trip, run, _start, count in runs.order_by("start", "trip", "run"):
        if filled >= size:
            pages.append([])
            filled = 0
        pages[-1].append((trip, run))
        filled += count
    return pages


class DayList(Page):
    name = "day"
    title = _("Day list")
    per_object = False
    template_name = "transit/day_list.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = DayForm(self.request.GET or None)
        day = form.cleaned_data["date"] if form.is_valid() else timezone.localdate()
        bookings = Booking.objects.filter(livemode=True, date=day, status=Booking.Status.CONFIRMED)
        pages = _pages_of_runs(bookings, sys.maxsize if "whole" in self.request.GET else BOOKINGS_PER_PAGE)
        page = Paginator(pages, 1).get_page(self.request.GET.get("page"))
        shown: dict[Run, list[Booking]] = {run: [] for run in page[0]}
        for booking in bookings.filter(trip__in={trip for trip, _run in shown}):
            shown.get((booking.trip, booking.run), []).append(booking)
        return super().get_context_data(
            form=form,
            day=day,
            page=page,
            runs=[RunList.of(run) for run in shown.values() if run],
            previous=day - timedelta(days=1),
            next=day + timedelta(days=1),
            **kwargs,
        )

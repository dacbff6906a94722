"""On which days trips run."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from project.transit.models import Service, ServiceDate, Timetable, Trip
from project.transit.models.timetable import WEEKDAYS


def services_on(timetable: Timetable, day: date) -> QuerySet[Service]:
    exceptions = ServiceDate.objects.filter(service=OuterRef("pk"), date=day)
    by_weekday = Q((WEEKDAYS[day.weekday()], True), start_date__lte=day, end_date__gte=day)
    return Service.objects.filter(timetable=timetable).filter(
        Exists(exceptions.filter(exception_type=ServiceDate.ADDED)) | (by_weekday & ~Exists(exceptions))
    )


def runs_on(service: Service, day: date, exception: int | None) -> bool:
    """`services_on`, for a service that is loaded. `exception` is the type of its `ServiceDate` on that day."""
    if exception:
        return exception == ServiceDate.ADDED
    if not service.start_date or not service.end_date:
        return False
    return service.start_date <= day <= service.end_date and getattr(service, WEEKDAYS[day.weekday()])


def has_a_day(service: Service, exceptions: Mapping[date, int]) -> bool:
    if ServiceDate.ADDED in exceptions.values():
        return True
    if not (service.start_date and service.end_date and any(getattr(service, day) for day in WEEKDAYS)):
        return False
    days = map(date.fromordinal, range(service.start_date.toordinal(), service.end_date.toordinal() + 1))
    return any(runs_on(service, day, exceptions.get(day)) for day in days)


def service_days_before(service: Service, day: date) -> Iterator[date]:
    """The service's days before that one, latest first."""
    exceptions = dict(service.dates.values_list("date", "exception_type"))
    first = min([*exceptions, service.start_date or day])
    while day > first:
        day -= timedelta(days=1)
        if runs_on(service, day, exceptions.get(day)):
            yield day


def period(timetable: Timetable) -> tuple[date, date] | None:
    """The first and the last day that the calendars in use cover."""
    used = Service.objects.filter(Exists(Trip.objects.filter(service=OuterRef("pk"))), timetable=timetable)
    weekly = used.filter(Q(*((day, True) for day in WEEKDAYS), _connector=Q.OR))
    added = ServiceDate.objects.filter(service__in=used, exception_type=ServiceDate.ADDED)
    ends = [
        *weekly.aggregate(Min("start_date"), Max("end_date")).values(),
        *added.aggregate(Min("date"), Max("date")).values(),
    ]
    days = [day for day in ends if day]
    return (min(days), max(days)) if days else None

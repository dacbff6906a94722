"""Changing the current timetable by hand. Each change raises its revision, and the bookings are reviewed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, TypeVar
from uuid import uuid4

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, ProtectedError
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from project.transit.bookings.review import review_bookings
from project.transit.models import (
    Agency,
    Entity,
    GroupMember,
    Line,
    Pattern,
    Service,
    ServiceDate,
    Stop,
    StopGroup,
    Timetable,
    Trip,
)
from project.transit.timetable.calendars import has_a_day
from project.transit.timetable.calls import Call, Calls, calls_of, load_calls, with_times
from project.transit.timetable.clock import short_span, short_time
from project.transit.timetable.storage import Writer, mark_on_demand_lines
from project.transit.timetable.versions import current_timetable
from project.transit.timetable.zones import update_zones_of
from tenants import changes
from tenants.audit import Action, Actor
from tenants.errors import Conflict
from tenants.mail import absolute_url

ADDED = Action("timetable.added", _("Added to the timetable"))
CHANGED = Action("timetable.changed", _("Changed in the timetable"))
REMOVED = Action("timetable.removed", _("Removed from the timetable"))

_STALE = _("The timetable was changed in the meantime. Please start again.")
_COPIED = ("line", "service", "headsign", "wheelchair_accessible", "direction", "bikes_allowed")

E = TypeVar("E", bound=Entity)


@contextmanager
def _editing(row: Entity) -> Iterator[Timetable]:
    with transaction.atomic():
        city = changes.lock_city()
        timetable = current_timetable()
        if not timetable:
            timetable = Timetable.objects.create(is_current=True, timezone=city.timezone)
        if row.pk and not type(row).objects.filter(pk=row.pk, timetable=timetable).exists():
            raise Conflict(_STALE)
        row.timetable = timetable
        yield timetable
        mark_on_demand_lines(timetable)
        raise_revision()
        review_bookings()


def raise_revision() -> None:
    """Call in the transaction of whatever changes the exported feed."""
    Timetable.objects.filter(is_current=True).update(revision=F("revision") + 1)


def save_part(row: E, values: Mapping[str, Any], *, actor: Actor) -> E:
    """Add the row, or change it if it has been saved before."""
    with _editing(row):
        saved = _save(row, values, actor)
        if isinstance(saved, Stop):
            update_zones_of(saved)
        return saved


def save_line(line: Line, values: Mapping[str, Any], *, actor: Actor) -> Line:
    """GTFS wants an agency for every line. Until the city names one, that is the city itself."""
    with _editing(line) as timetable:
        agency = values.get("agency") or Agency.objects.filter(timetable=timetable).first()
        if not agency:
            city = {"name": timetable.municipality.name, "url": absolute_url("/")}
            agency = _save(Agency(timetable=timetable), city, actor)
        return _save(line, {**values, "agency": agency}, actor)


def save_group(group: StopGroup, values: Mapping[str, Any], stops: Sequence[Stop], *, actor: Actor) -> StopGroup:
    with _editing(group) as timetable:
        _require_parts_of(timetable, stops)
        _save(group, values, actor)
        if group.geometry:
            return group  # a zone's stops follow from its outline
        before = sorted(str(member.stop) for member in group.members.select_related("stop"))
        group.members.all().delete()
        GroupMember.objects.bulk_create(GroupMember(timetable=timetable, group=group, stop=stop) for stop in stops)
        _audit_details(group, "stops", before, sorted(map(str, stops)), actor)
    return group


def save_service(service: Service, values: Mapping[str, Any], dates: Mapping[date, int], *, actor: Actor) -> Service:
    """`dates` replaces the exceptions: each is `ServiceDate.ADDED` or `REMOVED`."""

    def listed(exceptions: Mapping[date, int]) -> list[str]:
        return [f"{'+' if kind == ServiceDate.ADDED else '−'}{day}" for day, kind in sorted(exceptions.items())]

    with _editing(service) as timetable:
        _save(service, values, actor)
        if not has_a_day(service, dates):
            raise ValidationError(_("This calendar has no day. Choose weekdays in its period, or enter single days."))
        before = dict(service.dates.values_list("date", "exception_type"))
        service.dates.all().delete()
        ServiceDate.objects.bulk_create(
            ServiceDate(timetable=timetable, service=service, date=day, exception_type=kind)
            for day, kind in dates.items()
        )
        _audit_details(service, "dates", listed(before), listed(dates), actor)
    return service


def save_trip(trip: Trip, values: Mapping[str, Any], calls: Calls, times: list[int], *, actor: Actor) -> Trip:
    def listed(calls: Sequence[Call], times: Sequence[int]) -> list[str]:
        return [f"{call.stop or call.group} {short_span(*span)}" for call, *span in with_times(calls, times)]

    with _editing(trip) as timetable:
        writer = Writer(timetable)
        if not all(call.stop in writer.keys(Stop) or call.group in writer.keys(StopGroup) for call in calls):
            raise Conflict(_STALE)
        before = listed(calls_of(changes.lock(trip)), trip.times) if trip.pk else []
        trip.pattern_id, trip.times = writer.pattern_keys([calls])[calls], times
        trip.code = trip.code or _new_code(f"{values['line'].short_name} {short_time(times[0])}")
        if trip.pk:
            trip.save(update_fields=["pattern", "times"])
        _save(trip, values, actor)
        _audit_details(trip, "times", before, listed(calls, times), actor)
        _delete_unused_patterns(timetable)
    return trip


@transaction.atomic
def copy_trip(original: Trip, start: int, *, actor: Actor) -> Trip:
    """The copy leaves its first stop at `start`, in seconds of the service day."""
    changes.lock_city()  # so that two copies to one time see each other
    if not (trip := Trip.objects.filter(pk=original.pk, timetable=current_timetable()).first()):
        raise Conflict(_STALE)
    calls = tuple(calls_of(trip))
    shift = start - trip.times[0 if calls[0].is_window else 1]
    times = [time + shift for time in trip.times]
    if min(times) < 0:
        raise ValidationError({"start": _("Part of the trip would lie before the start of the day.")})
    if _has_twin(trip, calls, times):
        raise ValidationError({"start": _("The line already has this trip at that time, on the same days.")})
    return save_trip(Trip(), {name: getattr(trip, name) for name in _COPIED}, calls, times, actor=actor)


def _has_twin(trip: Trip, calls: Calls, times: list[int]) -> bool:
    """By the places and not by the pattern, which also differs where only the calls' numbers do."""
    others = Trip.objects.filter(line=trip.line_id, service=trip.service_id).values_list("pattern", "times")
    patterns = load_calls(pattern for pattern, own in others if own == times)
    route = [(call.stop, call.group) for call in calls]
    return any([(call.stop, call.group) for call in other] == route for other in patterns.values())


def remove_part(row: Entity, *, actor: Actor) -> None:
    with _editing(row) as timetable:
        REMOVED.record(actor, row, before={"code": row.code})
        if isinstance(row, Stop):
            Stop.objects.filter(timetable=timetable, parent_code=row.code).update(parent_code="")
        try:
            type(row).objects.filter(pk=row.pk).delete()
        except ProtectedError:
            raise Conflict(_("This is still in use. First change or remove the trips or lines that use it.")) from None
        _delete_unused_patterns(timetable)


def _save(row: E, values: Mapping[str, Any], actor: Actor) -> E:
    _require_parts_of(row.timetable, values.values())
    if row.pk:
        return changes.update(row, values, CHANGED, actor)
    for name, value in values.items():
        setattr(row, name, value)
    row.code = row.code or _new_code(str(row))
    return changes.create(row, ADDED, actor, values)


def _new_code(name: str) -> str:
    """With a random part, as bookings and integrators remember a code after its row is gone."""
    return f"{slugify(name)[:40]}-{uuid4().hex[:6]}".lstrip("-")


def _require_parts_of(timetable: Timetable, values: Iterable[Any]) -> None:
    if any(isinstance(value, Entity) and value.timetable_id != timetable.pk for value in values):
        raise Conflict(_STALE)


def _audit_details(row: Entity, name: str, before: list[str], after: list[str], actor: Actor) -> None:
    if before != after:
        CHANGED.record(actor, row, {name: before}, {name: after})


def _delete_unused_patterns(timetable: Timetable) -> None:
    """They would keep their stops from being removed."""
    Pattern.objects.filter(timetable=timetable, trips=None).delete()

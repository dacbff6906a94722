"""What a new version would change."""

from collections import defaultdict
from typing import Any, TypedDict

from project.transit.models import (
    Entity,
    GroupMember,
    Line,
    LineSettings,
    PatternCall,
    Service,
    ServiceDate,
    Stop,
    StopGroup,
    Timetable,
    Trip,
)
from project.transit.timetable.storage import in_pages

EXAMPLES = 5


class Change(TypedDict):
    count: int
    examples: list[str]


COMPARED: dict[type[Entity], str] = {Line: "short_name", Stop: "name", StopGroup: "name", Service: "name", Trip: "code"}
"""The parts, each with the field that names one to people."""

_DETAILS: dict[type[Entity], tuple[Any, ...]] = {
    Service: (ServiceDate, "service__code", "date", "exception_type"),
    StopGroup: (GroupMember, "group__code", "stop__code"),
}


def compare(old: Timetable | None, new: Timetable) -> dict[str, dict[str, Change]]:
    """Per model name: what is `added`, `changed`, `removed` and `unchanged`."""
    return {str(model._meta.model_name): _compare(model, old, new) for model in COMPARED}


def reused_lines(old: Timetable | None, new: Timetable) -> list[tuple[Line, Line | None]]:
    """The new lines that would inherit booking settings by their id although they look like other lines.

    Each comes with the present line of that id, if there still is one.
    """
    untouched = {"bookable": None, "notice_minutes": None, "vehicle": None, "seats": None}
    codes = list(LineSettings.objects.exclude(**untouched).values_list("line_code", flat=True))
    before = {line.code: line for line in Line.objects.filter(timetable=old, code__in=codes)}
    heirs = Line.objects.filter(timetable=new, code__in=codes).order_by("code")
    return [(line, before.get(line.code)) for line in heirs if not _is_same_line(before.get(line.code), line)]


def _is_same_line(old: Line | None, new: Line) -> bool:
    if not old or str(old) != str(new):
        return False
    before, after = _places_served(old), _places_served(new)
    return not before or not after or not before.isdisjoint(after)


def _places_served(line: Line) -> set[tuple[str | None, str | None]]:
    patterns = list(line.trips.values_list("pattern", flat=True).distinct())
    return set(PatternCall.objects.filter(pattern__in=patterns).values_list("stop__name", "group__name"))


def _compare(model: type[Entity], old: Timetable | None, new: Timetable) -> dict[str, Change]:
    before, after = _fingerprints(model, old), _fingerprints(model, new)
    names = {
        "added": [name for code, (name, _) in after.items() if code not in before],
        "changed": [found[0] for code, found in after.items() if before.get(code, found) != found],
        "removed": [name for code, (name, _) in before.items() if code not in after],
        "unchanged": [found[0] for code, found in after.items() if before.get(code) == found],
    }
    return {kind: Change(count=len(found), examples=found[:EXAMPLES]) for kind, found in names.items()}


def _fingerprints(model: type[Entity], timetable: Timetable | None) -> dict[str, tuple[str, int]]:
    """Per code: the name, and a hash of all values."""
    details: defaultdict[str, int] = defaultdict(int)
    if model in _DETAILS:
        detail, *columns = _DETAILS[model]
        for page in in_pages(detail.objects.filter(timetable=timetable), *columns):
            for row in page:
                details[row[0]] ^= hash(row)
    fields = {field.name for field in model._meta.concrete_fields} - {"id", "municipality", "timetable"}
    columns = model.by_code(sorted(fields))
    return {
        code: (name or code, hash((repr(values), details[code])))
        for page in in_pages(model.objects.filter(timetable=timetable), "code", COMPARED[model], *columns)
        for code, name, *values in page
    }

"""Importing the areas that are served on demand: stop groups and zones."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import shapely
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from shapely.geometry.base import BaseGeometry

from project.transit.gtfs import geojson, tables, values
from project.transit.gtfs.geojson import Zone
from project.transit.gtfs.reading import Reading
from project.transit.models import GroupMember, Stop, StopGroup
from project.transit.timetable.zones import StopMap
from tenants.errors import TooLarge

MAX_MEMBERS = 1_000_000
MAX_JOINED_POINTS = 1_000_000

_GROUP_FILE = {tables.GROUPS.file: ("location_group_id", "location_group_name", "location_id")}
_MEMBER_FILE = {tables.GROUP_MEMBERS.file: ("location_group_id", "location_group_name", "stop_id")}
_AREA_FILES = dict.fromkeys(["areas.txt", "stop_areas.txt"], ("area_id", "area_name", "stop_id"))


@dataclass
class _Group:
    name: str = ""
    description: str = ""
    outline: BaseGeometry | None = None
    stops: dict[int, None] = field(default_factory=dict)
    zones: dict[str, BaseGeometry] = field(default_factory=dict)


def import_groups(reading: Reading) -> None:
    zones = geojson.read_zones(reading.archive)
    groups = _listed_groups(reading, zones)
    if shared := sorted(groups.keys() & zones.keys()):
        raise ValidationError(_("“%(id)s” is the id of both a zone and a stop group.") % {"id": shared[0]})
    _join_zones(reading, groups)
    groups |= {code: _Group(zone.name, zone.description, zone.outline) for code, zone in zones.items()}
    if zones:
        _add_stops_within(groups, StopMap.of(reading.writer.timetable))
    for code, group in groups.items():
        if not group.stops:
            reading.warn(_("Zones and stop groups that hold no stop were kept, but cannot be booked"), code)
    reading.writer.insert(
        StopGroup,
        ["code", "name", "description", "geometry"],
        ((code, g.name, g.description, geojson.as_text(g.outline) if g.outline else "") for code, g in groups.items()),
    )
    keys = reading.writer.keys(StopGroup)
    members = ((keys[code], stop) for code, group in groups.items() for stop in group.stops)
    reading.writer.insert(GroupMember, ["group", "stop"], members)


def _listed_groups(reading: Reading, zones: dict[str, Zone]) -> dict[str, _Group]:
    """The drafts of GTFS-Flex list members beside the name or use the fares' areas, and let a zone be a member."""
    stops = reading.writer.keys(Stop)
    groups: dict[str, _Group] = {}
    rows = _group_rows(reading)
    if tables.GROUPS.file not in reading.archive and (served := _areas_served(reading, zones)):
        rows = (row for row in _rows(reading, _AREA_FILES) if values.meant(row[0], served) in served)
    for code, name, member in rows:
        group = groups.setdefault(values.meant(code, groups) or code, _Group())
        group.name = group.name or values.text(name)
        if (stop := values.meant(member, stops)) in stops:
            group.stops[stops[stop]] = None
        elif (zone := values.meant(member, zones)) in zones:
            group.zones[zone] = zones[zone].outline
        elif stop:
            reading.warn(_("Members of stop groups that are not stops were left out"), member)
    return groups


def _areas_served(reading: Reading, zones: dict[str, Zone]) -> set[str]:
    """The ids that trips call at and that can only mean an area. All other areas are about fares."""
    if "stop_areas.txt" not in reading.archive:
        return set()
    with reading.archive.open("stop_times.txt") as rows:
        if not any(name.endswith("_window") for name in rows.header):
            return set()
        named = set(map(rows.picker(["stop_id", "location_group_id"]), rows))
    stops = reading.writer.keys(Stop)
    codes = {values.meant(stop.strip(), stops) or group.strip() for stop, group in named}
    codes |= {values.label(code) for code in codes}
    return {code for code in codes if code and code not in stops and code not in zones}


def _group_rows(reading: Reading) -> Iterator[tuple[str, str, str]]:
    """A misspelt id among the members would take a stop out of its group unnoticed."""
    declared = set()
    for row in _rows(reading, _GROUP_FILE):
        declared.add(row[0])
        yield row
    undeclared = set()
    for row in _rows(reading, _MEMBER_FILE):
        if values.meant(row[0], declared) not in declared:
            undeclared.add(row[0])
        yield row
    for code in sorted(undeclared):
        reading.warn(_("location_group_stops.txt names groups that are not in location_groups.txt"), code)


def _rows(reading: Reading, files: dict[str, tuple[str, str, str]]) -> Iterator[tuple[str, str, str]]:
    """Group, name and member."""
    for file, columns in files.items():
        with reading.archive.open(file) as rows:
            rows.require(columns[0])
            for group, name, member in rows.distinct(columns):
                yield values.read(columns[0], group, values.code), name.strip(), member.strip()


def _join_zones(reading: Reading, groups: dict[str, _Group]) -> None:
    """GTFS as adopted has no group of zones, so such a group becomes one zone."""
    points = sum(shapely.get_num_coordinates(zone) for group in groups.values() for zone in group.zones.values())
    if points > MAX_JOINED_POINTS:
        raise TooLarge(_("The zones that are members of groups have more than 1,000,000 points in all."))
    for code, group in groups.items():
        if group.zones and group.stops:
            reading.warn(_("Groups of both stops and zones were kept as groups of the stops that they hold"), code)
        elif group.zones:
            group.outline = shapely.union_all(list(group.zones.values()))


def _add_stops_within(groups: dict[str, _Group], stops: StopMap) -> None:
    members = 0
    for group in groups.values():
        for outline in [group.outline] if group.outline else group.zones.values():
            within = stops.within(outline)
            if (members := members + len(within)) > MAX_MEMBERS:
                raise TooLarge(_("The zones hold more than 1,000,000 stops, counting each once for every zone."))
            group.stops |= dict.fromkeys(within)

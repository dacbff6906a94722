"""A zone is a stop group with an outline. Its members are the boarding points inside it or on its edge."""

from collections.abc import Iterable

import shapely
from django.db.models import Q
from shapely.geometry.base import BaseGeometry

from project.transit.models import GroupMember, Stop, StopGroup, Timetable

IS_ZONE = ~Q(geometry="")
"""For a query that leaves the outlines, which can be large, in the database."""


class StopMap:
    """Finds the boarding points within an outline."""

    def __init__(self, stops: Iterable[tuple[int, float, float]]) -> None:
        """Takes each stop's key, longitude and latitude."""
        stops = list(stops)
        self._keys = [key for key, _longitude, _latitude in stops]
        self._tree = shapely.STRtree([shapely.Point(position) for _key, *position in stops])

    @classmethod
    def of(cls, timetable: Timetable, **only: int) -> "StopMap":
        stops = Stop.objects.filter(timetable=timetable, location_type=0, **only)
        placed = stops.exclude(latitude=None).exclude(longitude=None)
        return cls(placed.order_by("pk").values_list("pk", "longitude", "latitude"))  # type: ignore[arg-type]

    def within(self, outline: BaseGeometry) -> list[int]:
        return [self._keys[index] for index in sorted(self._tree.query(outline, predicate="covers"))]


def update_zones_of(stop: Stop) -> None:
    """Call when a stop has been added or may have moved."""
    zones = StopGroup.objects.filter(IS_ZONE, timetable=stop.timetable)
    if not (outlines := list(zones.values_list("pk", "geometry"))):
        return
    place = StopMap.of(stop.timetable, pk=stop.pk)
    GroupMember.objects.filter(stop=stop, group__in=zones).delete()
    GroupMember.objects.bulk_create(
        GroupMember(timetable=stop.timetable, group_id=zone, stop=stop)
        for zone, outline in outlines
        if place.within(shapely.from_geojson(outline))
    )

"""locations.geojson, which holds the outlines of a feed's zones."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import shapely
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from shapely.geometry.base import BaseGeometry

from project.transit.gtfs import values
from project.transit.gtfs.archive import Archive
from tenants.errors import TooLarge

FILE = "locations.geojson"
MAX_BYTES = 20_000_000
MAX_ZONES = 10_000
MAX_POINTS = 100_000
"""In one zone."""


class Zone(NamedTuple):
    code: str
    name: str
    description: str
    outline: BaseGeometry


class _Position(msgspec.Struct, array_like=True, gc=False):
    """An altitude may follow, and is left out."""

    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)]
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)]


_Rings = Annotated[list[Annotated[list[_Position], msgspec.Meta(min_length=4)]], msgspec.Meta(min_length=1)]


class _Polygon(msgspec.Struct, tag="Polygon"):
    coordinates: _Rings


class _MultiPolygon(msgspec.Struct, tag="MultiPolygon"):
    coordinates: Annotated[list[_Rings], msgspec.Meta(min_length=1)]


class _Properties(msgspec.Struct):
    stop_name: str | int | None = None
    stop_desc: str | int | None = None


class _Feature(msgspec.Struct):
    id: str | int
    geometry: msgspec.Raw
    properties: _Properties | None = None


class _Collection(msgspec.Struct):
    type: Literal["FeatureCollection"]
    features: list[_Feature]


def read_zones(archive: Archive) -> dict[str, Zone]:
    if archive.size(FILE) > MAX_BYTES:
        raise TooLarge(_("locations.geojson is larger than the limit of 20 MB. Simplify the outlines."))
    try:
        text = archive.read(FILE).decode("utf-8-sig")
        features = msgspec.json.decode(text, type=_Collection).features if text.strip() else []
    except UnicodeDecodeError:
        raise ValidationError(f"{FILE}: {_('The text is not UTF-8. Save the file with that encoding.')}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        message = _("locations.geojson is not a GeoJSON FeatureCollection with an id for each zone: %(cause)s")
        raise ValidationError(message % {"cause": error}) from None
    if len(features) > MAX_ZONES:
        raise TooLarge(_("locations.geojson has more than 10,000 zones."))
    zones: dict[str, Zone] = {}
    for feature in features:
        try:
            zone = _zone(feature)
            if zones.setdefault(zone.code, zone) != zone:
                raise ValueError(_("An earlier zone has the same id."))
        except ValueError as error:
            message = _("locations.geojson, zone “%(zone)s”: %(cause)s")
            raise ValidationError(message % {"zone": str(feature.id)[:80], "cause": error}) from None
    return zones


def _zone(feature: _Feature) -> Zone:
    properties = feature.properties or _Properties()
    code, name, description = (
        "" if text is None else str(text).replace("\0", "").strip()
        for text in (feature.id, properties.stop_name, properties.stop_desc)
    )
    return Zone(
        values.read("id", code, values.code), values.text(name), values.text(description), _outline(feature.geometry)
    )


def _outline(geometry: msgspec.Raw) -> BaseGeometry:
    try:
        shape = msgspec.json.decode(geometry, type=_Polygon | _MultiPolygon)
    except msgspec.DecodeError as error:
        message = _("Expected a Polygon or MultiPolygon, in degrees of longitude and latitude (%(cause)s).")
        raise ValueError(message % {"cause": error}) from None
    parts = [shape.coordinates] if isinstance(shape, _Polygon) else shape.coordinates
    if sum(len(ring) for rings in parts for ring in rings) > MAX_POINTS:
        raise ValueError(_("The outline has more than 100,000 points. Simplify it."))
    polygons = [_polygon(rings) for rings in parts]
    outline = polygons[0] if isinstance(shape, _Polygon) else shapely.MultiPolygon(polygons)
    if not outline.is_valid:
        raise ValueError(
            _("The outline is not a valid area (%(cause)s).") % {"cause": shapely.is_valid_reason(outline)}
        )
    return outline


def _polygon(rings: list[list[_Position]]) -> shapely.Polygon:
    if any(ring[0] != ring[-1] for ring in rings):
        raise ValueError(_("An outline must end at the point where it starts."))
    shell, *holes = ([(point.longitude, point.latitude) for point in ring] for ring in rings)
    return shapely.Polygon(shell, holes)


def as_text(outline: BaseGeometry) -> str:
    """With the rings turning the way that GeoJSON prescribes."""
    return msgspec.json.encode(shapely.orient_polygons(outline).__geo_interface__).decode()


def collection(zones: Iterable[tuple[str, str, str, str]]) -> str:
    """Takes each zone's code, name, description and stored geometry."""
    features: list[dict[str, Any]] = [
        {
            "type": "Feature",
            "id": code,
            "properties": {key: text for key, text in [("stop_name", name), ("stop_desc", description)] if text},
            "geometry": msgspec.Raw(geometry),
        }
        for code, name, description, geometry in zones
    ]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features}).decode()

import json
import zipfile

import pytest
from django.core.exceptions import ValidationError

from project.transit.gtfs import geojson, groups
from project.transit.models import Stop, StopGroup
from project.transit.timetable import editing
from tests.project.transit.conftest import book, refused_for, try_booking
from tests.support.factories import ACTOR
from tests.support.feeds import (
    WINDOWS,
    exported,
    import_feed,
    rows_of,
    square,
    stop_times,
    timetable_of,
    validator_errors,
    zones,
)

AROUND_A_AND_B = square(9.09, 50.09, 9.115, 50.115)
AROUND_D = square(9.125, 50.125, 9.14, 50.14)
CALLS = f"location_id,pickup_type,drop_off_type,{WINDOWS}"
WITHIN = stop_times(",,,town,2,1,18:00:00,22:00:00", ",,,town,1,2,18:00:00,22:00:00", columns=CALLS)
IN_DRAFT = stop_times(",,town,,2,1,18:00:00,22:00:00", ",,town,,1,2,18:00:00,22:00:00", columns=CALLS)
DEVIATION = stop_times("10:00:00,,C", ",,town,,2,2,10:00:00,10:30:00", "10:30:00,,D", columns=CALLS)


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def served(api):
    return next(row["stop_group"] for row in api.get("trips/out").json()["stop_times"] if row["stop_group"])["stops"]


@pytest.mark.parametrize("trip", [WITHIN, IN_DRAFT])
def test_a_zone_serves_the_stops_inside_it(city, api, trip):
    report = import_feed(city, **trip, **zones(town=AROUND_A_AND_B))

    assert (report["warnings"], served(api)) == ([], ["A", "B"])
    assert book(api, to_stop="B", pickup_time="19:00")["departure_at"] == "2027-03-02T19:00:00+01:00"
    assert refused_for(try_booking(api, to_stop="C", pickup_time="19:00"))[0] == "to_stop"


@pytest.mark.parametrize(
    ("outline", "stops"),
    [
        (square(9.10, 50.10, 9.11, 50.11), ["A", "B"]),
        (polygon(*square(9, 50, 10, 51)["coordinates"], *AROUND_A_AND_B["coordinates"]), ["C", "D"]),
        (
            {"type": "MultiPolygon", "coordinates": [AROUND_A_AND_B["coordinates"], AROUND_D["coordinates"]]},
            list("ABD"),
        ),
        (polygon([[*point, 310.5] for point in AROUND_D["coordinates"][0]]), ["D"]),
    ],
    ids=["on the edge", "a hole", "two parts", "with altitudes"],
)
def test_the_outline_decides_which_stops_are_inside(city, api, outline, stops):
    import_feed(city, **WITHIN, **zones(town=outline))

    assert served(api) == stops


def test_a_zone_without_a_stop_keeps_its_trips_and_is_named(city, api):
    report = import_feed(city, **WITHIN, **zones(town=square(50.09, 9.09, 50.2, 9.2)))

    assert report["warnings"] == ["Zones and stop groups that hold no stop were kept, but cannot be booked: town"]
    assert (report["trips"], served(api)) == (1, [])


def test_a_zone_follows_stops_that_are_added_and_moved(in_city, api):
    import_feed(in_city, **WITHIN, **zones(town=AROUND_A_AND_B))
    booking = book(api, to_stop="B", pickup_time="19:00")

    editing.save_part(Stop(code="E"), {"name": "Schule", "latitude": 50.1, "longitude": 9.11}, actor=ACTOR)
    editing.save_part(Stop.objects.get(code="B"), {"latitude": 51.0}, actor=ACTOR)
    editing.save_group(StopGroup.objects.get(), {"name": "Kernstadt"}, [Stop.objects.get(code="D")], actor=ACTOR)

    assert served(api) == ["A", "E"]
    assert api.get(f"bookings/{booking['id']}").json()["flag"] == "not_served"


@pytest.mark.parametrize("trip", [WITHIN, DEVIATION, stop_times(",,,town,2,2,18:00:00,22:00:00", columns=CALLS)])
def test_zones_are_exported_as_valid_gtfs_that_imports_to_the_same(city, api, tmp_path, trip):
    import_feed(city, **trip, **zones(town=AROUND_A_AND_B))
    before, export = timetable_of(api), exported(api)

    assert json.loads(zipfile.ZipFile(export).read("locations.geojson")) == json.loads(
        zones(town=AROUND_A_AND_B)["locations.geojson"]
    )
    assert "town" in {row["location_id"] for row in rows_of(api, "stop_times.txt")}
    assert validator_errors(export, tmp_path) == set()
    import_feed(city, export)
    assert timetable_of(api) == before


def test_a_drafts_group_of_zones_becomes_one_zone(city, api, tmp_path):
    areas = {"stop_areas": "area_id,stop_id\ntown,west\ntown,east\n"}
    import_feed(city, **IN_DRAFT, **areas, **zones(west=AROUND_A_AND_B, east=AROUND_D))

    assert served(api) == ["A", "B", "D"]
    assert [row["location_id"] for row in rows_of(api, "stop_times.txt")] == ["town", "town"]
    assert validator_errors(exported(api), tmp_path) == set()


def test_a_drafts_group_of_zones_and_stops_serves_both(city, api):
    members = {"location_groups": "location_group_id,location_id\ntown,east\ntown,A\n"}
    report = import_feed(city, **IN_DRAFT, **members, **zones(east=AROUND_D))

    assert served(api) == ["A", "D"]
    assert "Groups of both stops and zones" in report["warnings"][0]


def text(content):
    return {"locations.geojson": content}


GOOD = zones(town=AROUND_D)["locations.geojson"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            zones(town=polygon([[9, 50], [10, 51], [10, 50], [9, 51], [9, 50]])),
            "zone “town”: The outline is not a valid",
        ),
        (zones(town=polygon([[9, 50], [10, 50], [10, 51], [9, 51]])), "must end at the point where it starts"),
        (zones(town=polygon([[9, 50], [10, 50], [9, 50]])), "length >= 4"),
        (zones(town=polygon()), "Expected a Polygon or MultiPolygon"),
        (zones(town=None), "Expected a Polygon or MultiPolygon"),
        (zones(town={"type": "Point", "coordinates": [9, 50]}), "Expected a Polygon or MultiPolygon"),
        (zones(town=square(500_000, 5_500_000, 501_000, 5_501_000)), "in degrees of longitude and latitude"),
        (zones(town=polygon([[9, 50]] * (geojson.MAX_POINTS + 1))), "more than 100,000 points"),
        (zones(**{f"z{n}": None for n in range(geojson.MAX_ZONES + 1)}), "more than 10,000 zones"),
        (text(GOOD + " " * geojson.MAX_BYTES), "limit of 20 MB"),
        (text(GOOD[:-9]), "not a GeoJSON FeatureCollection"),
        (text(GOOD.replace('"id"', '"name"')), "an id for each zone"),
        (text('{"deep": ' + "[" * 100_000), "not a GeoJSON FeatureCollection"),
        (text(GOOD.encode("utf-16")), "locations.geojson: The text is not UTF-8"),
        (zones(**{"town": AROUND_D, "town ": AROUND_A_AND_B}), "An earlier zone has the same id"),
        (zones(town=AROUND_D) | {"location_groups": "location_group_id\ntown\n"}, "both a zone and a stop group"),
        (zones(other=AROUND_D), "location_id is “town”. There is no such id in locations.geojson"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_geometry_is_refused_and_the_old_timetable_stays(city, api, timetable, files, message):
    before = timetable_of(api)

    with pytest.raises(ValidationError) as refusal:
        import_feed(city, **WITHIN, **files)

    assert message in refusal.value.messages[0]
    assert timetable_of(api) == before


def test_zones_that_hold_too_many_stops_are_refused(city, monkeypatch):
    monkeypatch.setattr(groups, "MAX_MEMBERS", 2)

    with pytest.raises(ValidationError, match="The zones hold more than"):
        import_feed(city, **WITHIN, **zones(town=AROUND_A_AND_B, east=AROUND_D))

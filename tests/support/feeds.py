"""A small invented GTFS feed to vary, and the real feeds where they are at hand."""

import csv
import io
import json
import zipfile

import gtfs_guru
import pytest

from project.transit.gtfs.importer import read_feed
from project.transit.timetable import switching
from tenants.context import city_context
from tests.support.factories import ACTOR
from tests.support.processes import ROOT

REAL_FEEDS = ROOT.parent / "shared" / "gtfs"

WINDOWS = "start_pickup_drop_off_window,end_pickup_drop_off_window"
FEED = {
    "agency": "agency_id,agency_name,agency_url,agency_timezone\nvb,Verkehrsbetrieb,https://bus.example,Europe/Berlin\n",
    "stops": (
        "stop_id,stop_name,stop_lat,stop_lon\n"
        "A,Bahnhof,50.10,9.10\nB,Rathaus,50.11,9.11\nC,Mühle,50.12,9.12\nD,Waldbad,50.13,9.13\n"
    ),
    "routes": "route_id,agency_id,route_short_name,route_long_name,route_type\nR,vb,R1,Rufbus,715\nS,vb,7,Stadtbus,3\n",
    "calendar": (
        "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n"
        "week,1,1,1,1,1,0,0,20270101,20271231\n"
    ),
    "trips": "route_id,service_id,trip_id\nR,week,out\nS,week,town\n",
    "stop_times": (
        "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
        "out,10:00:00,10:00:00,A,1\nout,10:10:00,10:10:00,B,2\nout,10:10:00,10:11:00,C,3\n"
        "town,09:00:00,09:00:00,D,1\ntown,09:20:00,09:20:00,A,2\n"
    ),
}
FLEX = {
    "location_groups": "location_group_id,location_group_name\narea,Stadtgebiet\n",
    "location_group_stops": "location_group_id,stop_id\narea,A\narea,B\narea,C\n",
    "trips": "route_id,service_id,trip_id\nS,week,out\n",
    "stop_times": (
        f"trip_id,location_group_id,stop_sequence,pickup_type,drop_off_type,{WINDOWS}\n"
        "out,area,1,2,1,18:00:00,22:00:00\nout,area,2,1,2,18:00:00,22:00:00\n"
    ),
}


def feed_files(**changed):
    """By file name. None leaves a file out."""
    return {name if "." in name else f"{name}.txt": text for name, text in (FEED | changed).items() if text is not None}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    content.seek(0)
    return content


def import_feed(city, source=None, **changed):
    """Import the source, or the small feed with some files changed, and return the report."""
    with city_context(city):
        draft, report = read_feed(source or zipped(feed_files(**changed)))
        switching.switch_to(draft, "feed.zip", actor=ACTOR)
    return report


def stop_times(*rows, columns=""):
    """Files for one trip `out`, from rows of arrival, departure, stop and the further columns."""
    header = f"trip_id,stop_sequence,arrival_time,departure_time,stop_id,{columns}".rstrip(",")
    lines = [f"out,{n},{row}" for n, row in enumerate(rows, start=1)]
    return {"trips": "route_id,service_id,trip_id\nR,week,out\n", "stop_times": "\n".join([header, *lines, ""])}


def without_the_trip():
    """Files in which the trip `out` has given way to `other`, an hour later."""
    files = renamed_trip("other")
    return files | {"stop_times": files["stop_times"].replace(",10:", ",11:")}


def trips_at(**starts):
    """Files for trips of the bookable line, by id, that take an hour from A to C and start at these minutes past 10."""
    rows = [f"{code},{n},{10 + n}:{minute:02},{stop}" for code, minute in starts.items() for n, stop in enumerate("AC")]
    return {
        "trips": "\n".join(["route_id,service_id,trip_id", *(f"R,week,{code}" for code in starts)]),
        "stop_times": "\n".join(["trip_id,stop_sequence,departure_time,stop_id", *rows]),
    }


def renamed_trip(code):
    """Files in which the trip `out` has another id."""
    return {
        "trips": FEED["trips"].replace(",out", f",{code}"),
        "stop_times": FEED["stop_times"].replace("out,", f"{code},"),
    }


def square(west, south, east, north):
    return {
        "type": "Polygon",
        "coordinates": [[[west, south], [east, south], [east, north], [west, north], [west, south]]],
    }


def zones(**outlines):
    """locations.geojson, from the geometries by id."""
    features = [
        {"type": "Feature", "id": code, "properties": {"stop_name": code.title()}, "geometry": outline}
        for code, outline in outlines.items()
    ]
    return {"locations.geojson": json.dumps({"type": "FeatureCollection", "features": features})}


def real_feed(name):
    if not (REAL_FEEDS / name).exists():
        pytest.skip("needs the real feeds in ../shared/gtfs")
    return REAL_FEEDS / name


def everything(api, route, **query):
    page = {"next_cursor": ""}
    found = []
    while page["next_cursor"] is not None:
        page = api.get(route, limit=500, cursor=page["next_cursor"], **query).json()
        found += page["data"]
    return found


def timetable_of(api):
    return {route: everything(api, route) for route in ("stops", "lines", "trips")}


def exported(api):
    response = api.get("feed/gtfs.zip")
    assert response.status_code == 200
    return io.BytesIO(response.getvalue())


def rows_of(api, name):
    """The rows of one exported file."""
    return list(csv.DictReader(io.StringIO(zipfile.ZipFile(exported(api)).read(name).decode())))


def validator_errors(feed, folder, day="2027-03-01"):
    """The kinds of error that an independent validator finds."""
    (folder / "judged.zip").write_bytes(feed.getvalue())
    return {
        error.code for error in gtfs_guru.validate(str(folder / "judged.zip"), country_code="DE", date=day).errors()
    }

"""A small invented timetable that is valid today, for the demo."""

from datetime import timedelta

from django.utils import timezone

from project.transit import fleet
from project.transit.models import Line, Service, Stop, StopGroup, Trip
from project.transit.models.timetable import WEEKDAYS
from project.transit.timetable import editing
from project.transit.timetable.calls import NEVER, PHONE_AHEAD, Call
from project.transit.timetable.versions import current_timetable
from tenants.audit import Actor

HOUR = 3600

# Code, name, latitude and longitude, in the order of line R1.
STOPS = [
    ("bahnhof", "Bahnhof", 50.5501, 9.6843),
    ("rathaus", "Rathaus", 50.5532, 9.6771),
    ("aerztehaus", "Ärztehaus", 50.5578, 9.6702),
    ("schule", "Schulzentrum", 50.5641, 9.6655),
    ("muehle", "Alte Mühle", 50.5759, 9.6514),
    ("waldbad", "Waldbad", 50.5863, 9.6391),
]


def install_sample(*, actor: Actor) -> None:
    """Give the present city a line with fixed times, an evening service on demand and a vehicle, if it has none."""
    if current_timetable():
        return
    stops = [
        editing.save_part(Stop(code=code), {"name": name, "latitude": north, "longitude": east}, actor=actor)
        for code, name, north, east in STOPS
    ]
    today = timezone.now().date()
    period = {"start_date": today - timedelta(days=1), "end_date": today + timedelta(days=365)}
    days = {"name": "Täglich", **dict.fromkeys(WEEKDAYS, True), **period}
    daily = editing.save_service(Service(code="taeglich"), days, {}, actor=actor)

    fixed = editing.save_line(Line(code="R1"), {"short_name": "R1", "long_name": "Bahnhof – Waldbad"}, actor=actor)
    for hour in range(7, 19):
        way = stops if hour % 2 else stops[::-1]
        calls = tuple(Call(n, stop.code, pickup_type=PHONE_AHEAD) for n, stop in enumerate(way, start=1))
        times = [hour * HOUR + 300 * (n // 2) for n in range(2 * len(way))]
        values = {"line": fixed, "service": daily, "headsign": way[-1].name}
        editing.save_trip(Trip(code=f"R1-{hour:02}00"), values, calls, times, actor=actor)

    evening = editing.save_line(Line(code="R2"), {"short_name": "R2", "long_name": "Abend-Rufbus"}, actor=actor)
    area = editing.save_group(StopGroup(code="stadtgebiet"), {"name": "Stadtgebiet"}, stops, actor=actor)
    calls = (
        Call(1, group=area.code, drop_off_type=NEVER).as_window(),
        Call(2, group=area.code, pickup_type=NEVER).as_window(),
    )
    values = {"line": evening, "service": daily}
    editing.save_trip(Trip(code="R2-abend"), values, calls, [19 * HOUR, 24 * HOUR] * 2, actor=actor)

    vehicle = fleet.add_vehicle(
        name="Bürgerbus 1", license_plate="ST-RB 101", external_id="fzg-101", seats=8, wheelchair_places=1, actor=actor
    )
    for line in (fixed, evening):
        fleet.change_line_settings(line, vehicle=vehicle, actor=actor)

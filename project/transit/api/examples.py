"""The bus's examples for the API's description."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.functional import lazy

from webhooks.events.catalog import event_types

_BOOKING = dict(event_types["booking.created"].example)
_RIDE = {name: _BOOKING[name] for name in ("trip", "date", "from_stop", "to_stop")}
_SOON = lazy(lambda: str(timezone.localdate() + timedelta(days=2)), str)()
"""A day on which the sample timetable's rides can be booked."""


def _stop_time(sequence: int, stop: str, at: str) -> dict[str, Any]:
    return {
        "sequence": sequence,
        "stop": stop,
        "stop_group": None,
        **dict.fromkeys(["arrival_time", "departure_time"], at[11:19]),
        **dict.fromkeys(["arrival_at", "departure_at"], at),
        "window": None,
        "exact": True,
        **dict.fromkeys(["pickup", "drop_off"], "phone_ahead"),
    }


BUS_EXAMPLES: dict[str, dict[str, Any]] = {
    "Stop": {
        "id": _RIDE["from_stop"],
        "object": "stop",
        "name": "Bahnhof",
        "latitude": 50.1,
        "longitude": 9.1,
        "location_type": "stop",
        "wheelchair_boarding": True,
        **dict.fromkeys(["code", "description", "parent_station", "platform"]),
    },
    "Line": {
        "id": _BOOKING["line"],
        "object": "line",
        "short_name": "R1",
        "long_name": "Bahnhof – Ärztehaus",
        "route_type": 715,
        "agency": "Stadtwerke Musterstadt",
        "bookable": True,
        **dict.fromkeys(["description", "color", "text_color"]),
    },
    "Trip": {
        "id": _RIDE["trip"],
        "object": "trip",
        "line": _BOOKING["line"],
        "service": "weekdays",
        "headsign": "Ärztehaus",
        "short_name": None,
        "direction": 0,
        "wheelchair_accessible": True,
        "bookable": True,
        "timezone": "Europe/Berlin",
        "date": _RIDE["date"],
        "frequencies": [],
        "stop_times": [
            _stop_time(1, _RIDE["from_stop"], _BOOKING["departure_at"]),
            _stop_time(2, _RIDE["to_stop"], _BOOKING["arrival_at"]),
        ],
    },
    "Availability": {
        "object": "availability",
        **_RIDE,
        "departure_at": _BOOKING["departure_at"],
        "arrival_at": _BOOKING["arrival_at"],
        "seats": 6,
        "wheelchair_places": 1,
        "bookable_from": None,
        "bookable_until": "2027-03-04T08:00:00+01:00",
    },
    "Vehicle": {
        "id": "veh_01a4f3c29b7e7d21a6c05e8f4b3d9a10",
        "object": "vehicle",
        "name": "Bus 1",
        "license_plate": "MU-ST 101",
        "external_id": None,
        "seats": 8,
        "wheelchair_places": 1,
        "lines": [_BOOKING["line"]],
    },
    "BookingInput": {**_RIDE, "date": _SOON, "phone": "0151 12345678", "passengers": 2},
    "Booking": _BOOKING,
}

BUS_PARAMETERS: dict[str, dict[str, Any]] = {
    "stop_retrieve": {"id": _RIDE["from_stop"]},
    "line_retrieve": {"id": _BOOKING["line"]},
    "trip_retrieve": {"id": _RIDE["trip"]},
    "trip_availability": {**_RIDE, "id": _RIDE["trip"], "date": _SOON},
}

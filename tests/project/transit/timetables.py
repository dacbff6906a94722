"""Timetables of one bookable line, written as trips and their times."""

from tests.project.transit.conftest import book


def minutes(time):
    return int(time[:2]) * 60 + int(time[3:]) if isinstance(time, str) else time


def running(line="R", without_day=None, **starts):
    """Files for trips by id that leave A at "08:00", or so many minutes into the day, and B and C ten minutes apart."""
    calls = [
        "{},{},{}:{:02},{}".format(code, n, *divmod(minutes(start) + 10 * n, 60), stop)
        for code, start in starts.items()
        for n, stop in enumerate("ABC")
    ]
    return {
        "routes": f"route_id,agency_id,route_short_name,route_long_name,route_type\n{line},vb,R1,Rufbus,715\n",
        "trips": "\n".join(["route_id,service_id,trip_id", *(f"{line},week,{code}" for code in starts)]),
        "stop_times": "\n".join(["trip_id,stop_sequence,departure_time,stop_id", *calls]),
        "calendar_dates": without_day and f"service_id,date,exception_type\nweek,{without_day.replace('-', '')},2\n",
    }


def fill(api, *trips, **fields):
    """Two bookings of four for each."""
    return [book(api, trip=trip, passengers=4, **fields) for trip in trips for _ in range(2)]


def rides(api):
    """Oldest first: the trip, the departure and the flag."""
    bookings = reversed(api.get("bookings", status="confirmed").json()["data"])
    return [(booking["trip"], booking["departure_at"][11:16], booking["flag"]) for booking in bookings]

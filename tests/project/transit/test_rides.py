"""Which rides a trip offers, and on what terms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from project.transit import fleet
from project.transit.bookings.rules import Rules, notice_of
from project.transit.models import BookingRule, Line, LineSettings
from project.transit.timetable.calls import Call
from tests.project.transit.conftest import availability, book, refused_for, try_booking
from tests.support.factories import ACTOR, make_api
from tests.support.feeds import FEED, FLEX, WINDOWS, exported, import_feed, stop_times, trips_at

RULES = (
    "booking_rule_id,booking_type,prior_notice_duration_min,prior_notice_duration_max,prior_notice_last_day,"
    "prior_notice_last_time,prior_notice_start_day,prior_notice_start_time\n"
    "short,1,30,600\nlong,1,120,1440\neve,2,,,1,17:00:00,3,08:00:00\n"
)
FEEDER = FLEX | {
    "stop_times": (
        f"trip_id,stop_sequence,location_group_id,stop_id,departure_time,{WINDOWS}\n"
        "out,1,area,,,18:00:00,19:00:00\nout,2,,D,19:10:00,,\n"
    )
}


def with_rules(pickup, drop_off):
    rows = f"10:00,,A,{pickup},", "10:05,,B,,", f"10:10,,C,,{drop_off}"
    return {"booking_rules": RULES, **stop_times(*rows, columns="pickup_booking_rule_id,drop_off_booking_rule_id")}


def period(api, **ride):
    found = availability(api, **ride)
    return tuple(found[name] and found[name][5:16] for name in ("bookable_from", "bookable_until"))


def test_a_feeder_takes_nobody_from_village_to_village(city, api):
    import_feed(city, **FEEDER)

    assert "one stop of this area to another" in refused_for(try_booking(api, pickup_time="18:30"))[1]
    assert book(api, to_stop="D", pickup_time="18:30")["arrival_at"] == "2027-03-02T19:10:00+01:00"


@pytest.mark.parametrize(("origin", "destination"), [("A", "A"), ("A", "A2"), ("hub", "A2"), ("A", "hub")])
def test_no_ride_ends_where_it_starts(city, api, origin, destination):
    stops = FEED["stops"].replace("stop_lon", "stop_lon,parent_station,location_type").replace("9.10", "9.10,hub")
    stops += "A2,Bahnhof,50.1,9.1,hub\nhub,Bahnhof,50.1,9.1,,1\n"
    import_feed(city, stops=stops, **stop_times("10:00,,A", "10:10,,C", "10:20,,A", "10:21,,A2"))

    assert "where it starts" in refused_for(try_booking(api, from_stop=origin, to_stop=destination))[1]
    assert book(api, from_stop="hub")["from_stop"] == "hub"


def test_a_trip_whose_times_run_backwards_cannot_be_booked(city, api):
    import_feed(city, **stop_times("10:00,,A", "9:50,,B", "10:20,,C"))

    assert "run backwards" in refused_for(try_booking(api))[1]
    assert api.get("trips/out").json()["bookable"] is False


@pytest.mark.parametrize(
    ("pickup", "drop_off", "opens", "closes"),
    [
        ("", "short", "03-02T00:00", "03-02T09:30"),
        ("short", "", "03-02T00:00", "03-02T09:30"),
        ("short", "long", "03-02T00:00", "03-02T08:00"),
        ("long", "short", "03-02T00:00", "03-02T08:00"),
        ("long", "eve", "03-01T10:00", "03-01T17:00"),
    ],
)
def test_the_rules_of_pickup_and_drop_off_both_count(city, api, pickup, drop_off, opens, closes):
    import_feed(city, **with_rules(pickup, drop_off))

    assert period(api) == (opens, closes)


def test_a_ride_that_passes_no_rule_keeps_the_default(city, api):
    import_feed(city, **with_rules("", "short"))

    assert period(api, to_stop="B") == (None, "03-02T09:00")


def test_the_citys_notice_replaces_both_deadlines_and_keeps_the_opening(in_city, api):
    import_feed(in_city, **with_rules("long", "eve"))

    fleet.change_line_settings(Line.objects.get(code="R"), notice_minutes=10, actor=ACTOR)

    assert period(api) == ("03-01T10:00", "03-02T09:50")


@pytest.mark.parametrize("notice", [None, 10])
@pytest.mark.parametrize("rules", [("", ""), ("", "short"), ("long", "eve")])
def test_the_export_alone_gives_the_terms_that_the_api_enforces(in_city, other_city, api, rules, notice):
    import_feed(in_city, **with_rules(*rules))
    fleet.change_line_settings(Line.objects.get(code="R"), notice_minutes=notice, actor=ACTOR)

    import_feed(other_city, exported(api))

    other = make_api(other_city, "read:schedule")
    for origin, destination in ("AB", "AC", "BC"):
        ride = {"from_stop": origin, "to_stop": destination}
        assert period(other, **ride) == period(api, **ride)


@given(st.lists(st.tuples(*[st.sampled_from([None, "0", "30", "120"])] * 2), min_size=2, max_size=5))
def test_the_default_never_tightens_a_rule_of_the_feed_and_every_ride_has_a_rule(named):
    rules = Rules(BookingRule(code=str(minutes), booking_type=1, min_minutes=minutes) for minutes in (0, 30, 120))
    calls = [Call(n, str(n), pickup_rule=pickup, drop_off_rule=drop_off) for n, (pickup, drop_off) in enumerate(named)]

    stated = rules.stated(calls, Line(on_demand=True), LineSettings())

    for last in range(len(calls)):
        for first in range(last):
            own = [int(code) for code in (calls[first].pickup_rule, calls[last].drop_off_rule) if code]
            codes = filter(None, (stated[first].pickup_rule, stated[last].drop_off_rule))
            notice = max(notice_of(rules.by_code[code]) for code in codes)
            assert notice == max(own) if own else notice <= 60


def test_a_look_up_sees_each_change_and_only_its_own_city(in_city, other_city, api):
    other = make_api(other_city, "read:schedule")
    import_feed(other_city, **trips_at(out=45))

    for minute in (10, 20):
        import_feed(in_city, **trips_at(out=minute))
        fleet.change_line_settings(Line.objects.filter(code="R").latest("pk"), seats=minute, actor=ACTOR)

        found = [availability(caller) for caller in (api, other)]
        assert [(one["departure_at"][14:16], one["seats"]) for one in found] == [(str(minute), minute), ("45", 8)]

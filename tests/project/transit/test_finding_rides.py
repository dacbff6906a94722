"""The desk's search, and the form that books what it found."""

import html
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from project.transit import fleet
from project.transit.models import Booking, Line, StopGroup, Trip
from tenants.admin.display import admin_url
from tests.project.transit.conftest import book
from tests.support.admin import entries_of, text_of
from tests.support.factories import ACTOR
from tests.support.feeds import FEED, FLEX, WINDOWS, import_feed, real_feed, square, stop_times, trips_at, zones

pytestmark = pytest.mark.usefixtures("clock", "in_city")

LISBON = {"agency": FEED["agency"].replace("Europe/Berlin", "Europe/Lisbon")}
EVERY_DAY = {"calendar": FEED["calendar"].replace("1,0,0,", "1,1,1,")}


def window(start, end):
    return FLEX | {"stop_times": FLEX["stop_times"].replace("18:00:00,22:00:00", f"{start}:00,{end}:00")}


def hourly(start, end):
    return {"frequencies": f"trip_id,start_time,end_time,headway_secs\nout,{start}:00,{end}:00,3600\n"}


def search(client, date="2027-03-02", from_stop="Bahnhof", to_stop="Mühle"):
    return client.get("/admin/transit/booking/find/", {"date": date, "from_stop": from_stop, "to_stop": to_stop})


def links(page):
    return [html.unescape(url) for url in re.findall(r'href="([^"]+/booking/add/[^"]+)"', page.text)]


def times(page):
    cells = re.findall(r'id="offer-\d+">(.*?)</th>', page.text, re.DOTALL)
    return [" ".join(re.sub("<.*?>", " ", cell).split()) for cell in cells]


def send(client, url, form=None, **entries):
    return client.post(url, entries_of(form or client.get(url)) | {"phone": "0151 1234 5678"} | entries)


def booked():
    departures = Booking.objects.order_by("departure_at").values_list("departure_at", flat=True)
    return [f"{at.astimezone(ZoneInfo('Europe/Berlin')):%d. %H:%M}" for at in departures]


def test_a_trip_that_moves_while_the_form_is_open_is_booked_only_once_its_new_time_was_shown(city, administrator):
    import_feed(city, **trips_at(out=0))
    (url,) = links(search(administrator))
    form = administrator.get(url)
    import_feed(city, **trips_at(out=20))

    refusal = send(administrator, url, form, name="Erika")

    assert all(text in text_of(refusal) for text in ("its new time", "10:20", "Nothing was booked"))
    assert (booked(), entries_of(refusal)["name"]) == ([], ["Erika"])
    send(administrator, url, refusal)
    assert booked() == ["02. 10:20"]


def test_a_trip_that_moves_after_the_search_says_so_on_the_form(city, administrator):
    import_feed(city, **trips_at(out=0))
    (url,) = links(search(administrator))
    assert "has changed" not in text_of(administrator.get(url))

    import_feed(city, **trips_at(out=20))

    assert "has changed" in text_of(administrator.get(url))


def test_a_window_that_becomes_a_fixed_time_does_not_drop_the_typed_one(city, administrator):
    import_feed(city, **window("10:00", "14:00"))
    (url,) = links(search(administrator))
    form = administrator.get(url)
    import_feed(city)

    assert "its new time" in text_of(send(administrator, url, form, pickup_time="12:00"))
    assert booked() == []


def test_a_form_for_a_line_that_was_closed_leads_back_to_the_search(administrator, timetable):
    (url,) = links(search(administrator))
    fleet.change_line_settings(Line.objects.get(code="R"), bookable=False, actor=ACTOR)

    page = administrator.get(url, follow=True)

    assert ("cannot be booked" in text_of(page), page.context["form"]["to_stop"].value()) == (True, "Mühle")


def test_one_full_half_hour_leaves_the_evening_open(city, administrator, api):
    import_feed(city, **FLEX)
    book(api, pickup_time="19:00", passengers=8)

    page = search(administrator)

    assert ("up to 8" in text_of(page), len(links(page))) == (True, 1)


def test_a_full_ride_cannot_be_chosen(administrator, api, timetable):
    book(api, passengers=8)

    page = search(administrator)

    assert ("Fully booked" in text_of(page), links(page)) == (True, [])


def test_a_ride_that_cannot_be_booked_yet_says_from_when(city, administrator):
    rules = "booking_rule_id,booking_type,prior_notice_duration_min,prior_notice_duration_max\nrule,1,30,120\n"
    import_feed(city, booking_rules=rules, **stop_times("10:00,,A,rule", "10:10,,C,", columns="pickup_booking_rule_id"))

    page = search(administrator)

    assert ("Booking opens on March 2, 2027, 8 a.m." in text_of(page), links(page)) == (True, [])


def test_a_name_finds_the_platform_that_has_the_ride(clock, city, administrator):
    with real_feed("rufbus-angermuende-flexdraft.zip").open("rb") as feed:
        import_feed(city, feed)
    name, suggestions = "Angermünde, Bahnhof", "/admin/transit/booking/suggestions/"

    labels = [place["label"] for place in administrator.get(suggestions, {"q": "Angermünde"}).json()["places"]]
    clock.move_to(datetime(2023, 11, 13, tzinfo=UTC))
    found = [links(search(administrator, "2023-11-14", name, label)) for label in labels[:5] if label != name]

    assert [label for label in labels if label.startswith(name + " ") or label == name] == [name]
    assert all(found)
    assert all(len({re.search("trip=([^&]+)", url)[1] for url in urls}) == len(urls) for urls in found)


def test_a_name_that_the_feed_spells_with_a_separate_accent_is_found_as_typed(city, administrator):
    import_feed(city, stops=FEED["stops"].replace("ü", "u\N{COMBINING DIAERESIS}"))

    assert times(search(administrator, to_stop="Mühle")) == ["10:00"]


def test_platforms_share_one_offer_and_a_namesake_elsewhere_has_its_own(city, administrator):
    stops = FEED["stops"] + "A2,Bahnhof,50.1001,9.1001\nfar,Bahnhof,50.3,9.3\nunused,Bahnhof,50.5,9.5\n"
    members = FLEX["location_group_stops"] + "area,A2\narea,far\n"
    import_feed(city, **FLEX | {"stops": stops, "location_group_stops": members})

    page = search(administrator)

    assert [re.search("from_stop=([^&]+)", url)[1] for url in links(page)] == ["A", "far"]
    assert "Bahnhof [far]" in text_of(page)
    assert "from_stop=A2" in links(search(administrator, from_stop="Bahnhof [A2]"))[0]


@pytest.mark.parametrize("typed", ["00:30", "24:30"])
def test_a_window_past_midnight_takes_the_time_on_the_clock(city, administrator, typed):
    import_feed(city, **window("20:00", "26:00"))
    page = search(administrator, "2027-03-01")
    assert times(page) == ["on demand from 20:00 until 02:00"]

    assert "No ride leaves then" in text_of(send(administrator, links(page)[0], pickup_time="02:30"))
    send(administrator, links(page)[0], pickup_time=typed)

    assert booked() == ["02. 00:30"]


@pytest.mark.parametrize(
    ("feed", "shown"),
    [
        (window("20:00", "26:00"), "on demand from 00:00 until 02:00"),
        (stop_times("24:30,,A", "24:40,,C"), "00:30"),
        (hourly("22:30", "26:00"), "every 60 minutes from 00:30 until 01:30"),
    ],
)
def test_a_calendar_day_has_the_rides_of_the_night_before(city, administrator, feed, shown):
    import_feed(city, **feed)

    saturday = search(administrator, "2027-03-06")
    send(administrator, *links(saturday), pickup_time="00:30")

    assert (times(saturday), booked(), str(Booking.objects.get().date)) == ([shown], ["06. 00:30"], "2027-03-05")


def test_the_rest_of_a_night_does_not_book_the_evening_before(city, administrator):
    import_feed(city, **window("20:00", "26:00"))

    refusal = send(administrator, *links(search(administrator, "2027-03-06")), pickup_time="22:30")

    assert ("No ride leaves then" in text_of(refusal), booked()) == (True, [])


def test_a_window_that_closes_at_midnight_is_not_offered_the_day_after(city, administrator):
    import_feed(city, **window("20:00", "24:00"))

    assert times(search(administrator, "2027-03-06")) == []


@pytest.mark.parametrize(
    ("feed", "shown"),
    [(FLEX, "on demand from 19:00 until 23:00"), (hourly("18:00", "22:00"), "every 60 minutes from 19:00 until 22:00")],
)
def test_a_feed_in_another_time_zone_is_shown_and_booked_on_the_citys_clock(city, administrator, feed, shown):
    import_feed(city, **feed, **LISBON)

    page = search(administrator)
    send(administrator, *links(page), pickup_time="20:00")

    assert (times(page), booked()) == ([shown], ["02. 20:00"])


def test_on_the_night_that_the_clocks_change_the_typed_time_is_the_one_booked(city, administrator):
    import_feed(city, **window("20:00", "29:00"), **EVERY_DAY)
    url = links(search(administrator, "2027-03-27"))[-1]

    assert "No ride leaves then" in text_of(send(administrator, url, pickup_time="02:30"))
    send(administrator, url, pickup_time="03:30")

    assert booked() == ["28. 03:30"]


def test_each_pass_of_a_loop_is_offered(city, administrator):
    import_feed(city, **stop_times("10:00,,A", "10:10,,B", "10:20,,A", "10:30,,C"))

    page = search(administrator)
    for url in links(page):
        send(administrator, url)

    assert (times(page), booked()) == (["10:00", "10:20"], ["02. 10:00", "02. 10:20"])


DEVIATION = {
    **zones(town=square(9.09, 50.09, 9.125, 50.125), moor=square(10, 51, 11, 52)),
    **stop_times(
        "10:00,,A,,,",
        ",,,town,10:00,10:30",
        ",,,moor,10:00,10:30",
        "10:30,,C,,,",
        columns=f"location_id,{WINDOWS}",
    ),
}


def test_a_stop_inside_a_zone_is_found_and_booked(city, administrator, api):
    import_feed(city, **DEVIATION)

    page = search(administrator, from_stop="Rathaus")
    send(administrator, *links(page), pickup_time="10:10")

    assert (times(page), booked()) == (["on demand from 10:00 until 10:30"], ["02. 10:10"])
    assert [row["stop_group"] for row in api.get("trips", stop="B").json()["data"][0]["stop_times"][1:3]] == [
        {"id": "town", "name": "Town", "is_zone": True, "stops": ["A", "B", "C"]},
        {"id": "moor", "name": "Moor", "is_zone": True, "stops": []},
    ]


def test_a_timed_stop_inside_a_zone_keeps_its_own_time(city, administrator, api):
    import_feed(city, **DEVIATION)

    assert book(api)["arrival_at"] == "2027-03-02T10:30:00+01:00"
    page = search(administrator)
    assert times(page) == ["10:00", "on demand from 10:00 until 10:30"]
    assert ["pickup_time" in entries_of(administrator.get(url)) for url in links(page)] == [False, True]


def test_a_zone_is_renamed_and_its_trip_saved_without_losing_anything(city, administrator, api):
    import_feed(city, **DEVIATION)
    before, zone = api.get("trips/out").json(), StopGroup.objects.get(code="moor")
    assert "no ride can start or end here" in text_of(administrator.get(admin_url(zone)))
    assert "An imported outline" in text_of(administrator.get("/admin/transit/stopgroup/"))

    for row, entries in [(zone, {"name": "Hochmoor"}), (Trip.objects.get(), {})]:
        url = admin_url(row, "edit")
        assert administrator.post(url, entries_of(administrator.get(url)) | entries).status_code == 302

    before["stop_times"][2]["stop_group"]["name"] = "Hochmoor"
    assert api.get("trips/out").json() == before
    assert StopGroup.objects.get(code="moor").geometry

"""The forms for trips, calendars, lines and stops: bad entries, and forms that have been open for a while."""

import pytest

from project.transit.models import Line, Service, Stop, StopGroup, Trip
from tenants.admin.display import admin_url
from tests.project.transit.conftest import book
from tests.support.admin import entries_of, text_of
from tests.support.feeds import FEED, FLEX, import_feed, stop_times

pytestmark = pytest.mark.usefixtures("clock", "in_city")


def send(client, url, form=None, **entries):
    return client.post(url, entries_of(form or client.get(url)) | entries, follow=True)


@pytest.mark.parametrize(
    "days",
    [
        {},
        {"start_date": "2027-03-01", "end_date": "2999-03-01"},
        {"start_date": "2027-03-01", "end_date": "2027-03-05", "sunday": "on"},
        {"start_date": "2027-03-01", "end_date": "2027-03-09", "monday": "on", "removed": "01.03.2027 - 08.03.2027"},
    ],
)
def test_a_calendar_with_no_day_is_refused(administrator, days):
    page = send(administrator, "/admin/transit/service/add/", name="Nie", **days)

    assert ("has no day" in text_of(page), Service.objects.exists()) == (True, False)


def test_a_calendar_with_years_of_exceptions_can_be_saved_again(administrator, timetable):
    url = admin_url(Service.objects.get(), "edit")

    send(administrator, url, added="\n".join(f"01.01.{year} - 31.12.{year}" for year in range(2028, 2034)))
    send(administrator, url, name="Lange")

    assert (Service.objects.get().name, Service.objects.get().dates.count()) == ("Lange", 2192)
    too_many = "\n".join(f"01.01.{year} - 31.12.{year}" for year in range(2028, 2900))
    assert "at most 10000 days" in text_of(send(administrator, url, added=too_many))


def test_a_copy_leaves_at_the_time_given(city, administrator):
    import_feed(city, **stop_times("9:55,10:00,A", "10:10,,C"))

    send(administrator, admin_url(Trip.objects.get(), "copy"), start="12:00")

    assert [time // 60 - 12 * 60 for time in Trip.objects.latest("pk").times] == [-5, 0, 10, 10]


@pytest.mark.parametrize(
    ("start", "cause"), [("100:00", "before 48:00"), ("10:00", "already has this trip"), ("0:02", "before the start")]
)
def test_a_copy_that_makes_no_sense_is_refused(city, administrator, start, cause):
    import_feed(city, **stop_times("9:55,10:00,A", "10:10,,C"))

    page = send(administrator, admin_url(Trip.objects.get(), "copy"), start=start)

    assert (cause in text_of(page), Trip.objects.count()) == (True, 1)


@pytest.mark.parametrize(
    ("entries", "cause"), [({"calls-1-end": "100:00"}, "before 48:00"), ({"calls-1-place": "Waldbad"}, "two stops")]
)
def test_a_trip_that_ends_days_later_or_goes_nowhere_is_refused(administrator, timetable, entries, cause):
    assert cause in text_of(send(administrator, admin_url(Trip.objects.get(code="town"), "edit"), **entries))


def test_saving_a_trip_says_that_it_flagged_bookings(administrator, api, timetable):
    book(api)

    page = send(administrator, admin_url(Trip.objects.get(code="out"), "edit"), **{"calls-0-end": "10:05"})

    assert "This affects 1 booking, which is now flagged" in page.text


def test_a_trips_page_names_a_time_zone_that_is_not_the_citys(city, administrator):
    for zone, named in [("Europe/Berlin", False), ("Europe/Lisbon", True)]:
        import_feed(city, agency=FEED["agency"].replace("Europe/Berlin", zone))

        assert (zone in text_of(administrator.get(admin_url(Trip.objects.latest("pk"))))) is named


@pytest.mark.parametrize("language", ["de", "en"])
@pytest.mark.parametrize("latitude", ["50,5501", "50.5501", " 50.5501 "])
def test_a_position_takes_a_decimal_comma_or_point(administrator, language, latitude):
    administrator.defaults["HTTP_ACCEPT_LANGUAGE"] = language

    send(administrator, "/admin/transit/stop/add/", name="Markt", latitude=latitude, longitude="9.684")
    send(administrator, admin_url(Stop.objects.get(), "edit"), name="Marktplatz")

    assert Stop.objects.values_list("name", "latitude", "longitude").get() == ("Marktplatz", 50.5501, 9.684)


@pytest.mark.parametrize("latitude", ["50.5501, 9.6843", "nan", "91", ""])
def test_what_is_no_latitude_is_refused(administrator, latitude):
    page = send(administrator, "/admin/transit/stop/add/", name="Markt", latitude=latitude, longitude="9")

    assert list(page.context["form"].errors) == ["latitude"]


@pytest.mark.parametrize(
    ("model", "page", "first", "second"),
    [
        (Service, "edit", {"removed": ["01.05.2027"]}, {"name": ["Werktags"]}),
        (Trip, "edit", {"calls-0-start": ["17:00"]}, {"headsign": ["Markt"]}),
        (Line, "edit", {"long_name": ["Nachtbus"]}, {"description": ["Abends"]}),
        (Line, "settings", {"notice_minutes": ["15"]}, {"seats": ["4"]}),
        (Stop, "edit", {"latitude": ["51.5"]}, {"name": ["Markt"]}),
        (StopGroup, "edit", {"stops": ["A", "B"]}, {"name": ["Dorf"]}),
    ],
)
def test_an_older_form_undoes_nothing(city, administrator, model, page, first, second):
    import_feed(city, **FLEX)
    url = admin_url(model.objects.earliest("pk"), page)
    older = administrator.get(url)
    send(administrator, url, **first)

    refusal = send(administrator, url, older, **second)
    assert refusal.status_code == 409
    send(administrator, url, refusal)

    assert entries_of(administrator.get(url)).items() >= (first | second).items()


@pytest.mark.parametrize(("model", "page"), [(Stop, "edit"), (Trip, "copy"), (Trip, "remove"), (Line, "settings")])
def test_a_form_that_was_open_during_an_import_says_so(city, administrator, timetable, model, page):
    url = admin_url(model.objects.earliest("pk"), page)
    form = administrator.get(url)
    import_feed(city)

    assert "A new timetable was imported in the meantime" in text_of(send(administrator, url, form))


def test_a_form_that_is_sent_twice_adds_once(administrator):
    form = administrator.get("/admin/transit/line/add/")

    for _ in range(2):
        administrator.post("/admin/transit/line/add/", entries_of(form) | {"short_name": "9"})

    assert Line.objects.count() == 1

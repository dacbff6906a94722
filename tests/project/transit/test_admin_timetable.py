"""Typing a timetable, and uploading one."""

from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from project.transit.admin import effects
from project.transit.admin.trips import PartFilter, TripAdmin
from project.transit.gtfs import files, uploads
from project.transit.models import FeedUpload, Line, Service, Stop, StopGroup, StoredFile, Trip, Vehicle
from project.transit.timetable import versions
from tenants.admin.display import admin_url
from tenants.models import AuditEntry
from tests.project.transit.conftest import availability, book, events
from tests.support.feeds import FEED, FLEX, feed_files, import_feed, timetable_of, without_the_trip, zipped

pytestmark = pytest.mark.usefixtures("clock", "in_city")


def errors_of(response):
    form = response.context["form"]
    return str([form.errors, *getattr(getattr(form, "calls", None), "errors", [])])


def submit(client, url, **data):
    response = client.post(url, data)
    assert response.status_code == 302, errors_of(response)
    return response.url


def add(client, model, **data):
    submit(client, f"/admin/transit/{model._meta.model_name}/add/", **data)
    return model.objects.order_by("pk").last()


def calls(*rows, initial=0):
    """The rows of the trip form, each given as place, start, end and optionally access."""
    data = {"calls-TOTAL_FORMS": len(rows), "calls-INITIAL_FORMS": initial, "wheelchair_accessible": 0}
    for n, row in enumerate(rows):
        data |= {
            f"calls-{n}-{name}": value for name, value in zip(["place", "start", "end", "access"], row, strict=False)
        }
    return data


def parts_of(trip):
    return {"line": trip.line_id, "service": trip.service_id}


def test_a_town_types_its_timetable_and_it_can_be_booked(administrator, api):
    stops = [add(administrator, Stop, name=name, latitude=50, longitude=9, wheelchair_boarding=0) for name in "XYZ"]
    add(administrator, StopGroup, name="Dorf", stops=[stop.code for stop in stops])
    days = {
        "start_date": "2027-03-01",
        "end_date": "2027-12-31",
        "removed": "09.03.2027 - 16.03.2027",
        "added": "2027-03-06",
    }
    service = add(administrator, Service, name="Dienstags", tuesday="on", **days)
    parts = {"line": add(administrator, Line, short_name="9").pk, "service": service.pk}
    fixed = add(
        administrator, Trip, **parts, **calls(("X", "", "23.50"), ("Y", "24:00", ""), ("Z", "24:10", ""), ("", "", ""))
    )
    area = add(administrator, Trip, **parts, **calls(("Dorf", "9:00", "12:00")))
    submit(administrator, admin_url(fixed, "copy"), start="8:00")

    assert [len(api.get("trips", date=f"2027-03-{day}").json()["data"]) for day in ("02", "06", "16", "23")] == [
        3,
        3,
        0,
        3,
    ]
    ride = {"from_stop": stops[1].code, "to_stop": stops[2].code}
    assert book(api, trip=fixed.code, **ride)["departure_at"] == "2027-03-03T00:00:00+01:00"
    assert book(api, trip=Trip.objects.last().code, **ride)["departure_at"] == "2027-03-02T08:10:00+01:00"
    assert book(api, trip=area.code, pickup_time="11:15", **ride)["departure_at"] == "2027-03-02T11:15:00+01:00"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("Bahnhof", "10:00", "")], "needs two stops"),
        ([("Bahnhof", "10:00", ""), ("Bahnhofsplatz", "10:10", "")], "Choose from the list"),
        ([("Bahnhof", "10:00", ""), ("Rathaus", "", "")], "Enter a time."),
        ([("Bahnhof", "10:00", ""), ("Rathaus", "ten", "")], "such as 06:30"),
        ([("Bahnhof", "23:50", ""), ("Rathaus", "00:10", "")], "must not run backwards"),
        ([("Bahnhof", "10:10", "10:00"), ("Rathaus", "10:20", "")], "before the first time"),
    ],
)
def test_a_trip_that_makes_no_sense_is_refused(administrator, timetable, rows, cause):
    trip = Trip.objects.get(code="out")

    response = administrator.post(admin_url(trip, "edit"), parts_of(trip) | calls(*rows, initial=len(rows)))

    assert cause in errors_of(response)


def test_a_new_trip_past_midnight_is_not_silently_reversed(administrator, timetable):
    rows = calls(("Bahnhof", "23:50", ""), ("Rathaus", "00:10", ""))

    response = administrator.post("/admin/transit/trip/add/", parts_of(Trip.objects.first()) | rows)

    assert "24:30" in errors_of(response)


def test_saving_an_imported_trip_as_it_is_shown_changes_nothing(city, administrator, api):
    import_feed(city, **FLEX)
    before, trip = timetable_of(api), Trip.objects.get()
    form = administrator.get(admin_url(trip, "edit")).context["form"]
    shown = [field for part in (form, form.calls.management_form, *form.calls) for field in part]

    submit(administrator, admin_url(trip, "edit"), **{f.html_name: f.value() for f in shown if f.value() is not None})

    assert timetable_of(api) == before


def test_a_stop_added_to_a_trip_goes_where_its_time_belongs(administrator, api, timetable):
    trip = Trip.objects.get(code="town")
    rows = calls(("Waldbad", "", "9:00"), ("Bahnhof", "", "9:20"), ("Rathaus", "", "9:10"), initial=2)

    submit(administrator, admin_url(trip, "edit"), **parts_of(trip), **rows)

    assert [row["stop"] for row in api.get("trips/town").json()["stop_times"]] == ["D", "B", "A"]
    assert api.get("lines/S").json()["bookable"] is False
    entry = AuditEntry.objects.order_by("pk").last()
    assert (entry.before["times"], entry.after["times"]) == (["D 09:00", "A 09:20"], ["D 09:00", "B 09:10", "A 09:20"])


def test_edits_and_removals_flag_the_bookings_they_affect(administrator, api, timetable):
    book(api)
    trip, stop = Trip.objects.get(code="out"), Stop.objects.get(code="C")

    assert "still in use" in errors_of(administrator.post(admin_url(stop, "remove")))
    submit(
        administrator,
        admin_url(trip, "edit"),
        **parts_of(trip),
        **calls(("Bahnhof", "", "10:05"), ("Mühle", "", "10:20")),
    )
    submit(administrator, admin_url(trip, "remove"))
    submit(administrator, admin_url(stop, "remove"))

    assert [data["flag"] for _type, data in events(api)] == [None, "rescheduled", "not_served"]
    assert api.get("stops/C").status_code == 404


def test_the_city_makes_a_line_bookable_and_gives_it_a_vehicle(administrator, api, timetable):
    line, ride = Line.objects.get(code="S"), {"trip": "town", "from_stop": "D", "to_stop": "A"}
    bus = add(administrator, Vehicle, name="Bus", seats=16, wheelchair_places=1)

    submit(administrator, admin_url(line, "settings"), bookable="True", notice_minutes=15, vehicle=bus.pk)
    assert availability(api, **ride).items() >= {"seats": 16, "bookable_until": "2027-03-02T08:45:00+01:00"}.items()
    submit(administrator, admin_url(bus, "remove"))
    assert availability(api, **ride)["seats"] == 8
    submit(administrator, admin_url(line, "settings"), bookable="")
    assert api.get("lines/S").json()["bookable"] is False
    submit(administrator, "/admin/transit/line/", action="make_bookable", index=0, _selected_action=[line.pk])
    assert api.get("lines/S").json()["bookable"] is True


def test_the_overview_warns_of_a_timetable_that_runs_out(city, administrator):
    for end, warning in [("20271231", None), ("20270310", "ends on March 10"), ("20270228", "ended on Feb. 28")]:
        import_feed(city, calendar=FEED["calendar"].replace("20271231", end))
        text = administrator.get("/admin/").text

        assert warning in text if warning else "The timetable end" not in text


def upload(client, **changed):
    content = SimpleUploadedFile("feed.zip", zipped(feed_files(**changed)).getvalue())
    submit(client, "/admin/transit/feedupload/add/", feed=content)
    return FeedUpload.objects.order_by("pk").last()


def test_an_upload_changes_nothing_until_the_city_has_seen_the_preview_and_confirms(
    clock, administrator, api, timetable
):
    book(api)
    before, waiting = timetable_of(api), upload(administrator, **without_the_trip())
    assert "is being checked" in administrator.get(admin_url(waiting)).text

    uploads.read_uploads()

    preview = administrator.get(admin_url(waiting)).text
    assert all(text in preview for text in ("1 booking is affected", "other", "no longer has this ride"))
    assert (timetable_of(api), len(events(api))) == (before, 1)

    submit(administrator, admin_url(waiting, "apply"))

    assert (api.get("trips/other").status_code, events(api)[-1][1]["flag"]) == (200, "not_served")
    clock.shift(2 * 3600)
    files.delete_unused_files()
    assert not StoredFile.objects.filter(exports=None).exists()


def test_the_preview_counts_the_bookings_as_they_are_now_and_lists_the_first(
    administrator, api, timetable, monkeypatch
):
    monkeypatch.setattr(effects, "LISTED", 2)
    bookings = [book(api, date=f"2027-03-{day:02}") for day in (2, 3, 4, 5)]
    waiting = upload(administrator, **without_the_trip())
    uploads.read_uploads()
    api.post(f"bookings/{bookings[0]['id']}/cancel")
    for _ in range(2):
        book(api, date="2027-03-09")

    preview = administrator.get(admin_url(waiting)).text

    assert "5 bookings are affected" in preview
    assert (preview.count("no longer has this ride"), "These are the first" in preview) == (2, True)


def test_trips_are_listed_by_line_and_time_across_pages(city, administrator, monkeypatch):
    monkeypatch.setattr(TripAdmin, "list_per_page", 1)
    trips = [(line, hour) for line in "9172" for hour in (11, 8)]
    import_feed(
        city,
        routes="route_id,route_short_name,route_type\n" + "".join(f"r{line},{line},3\n" for line in "09172"),
        trips="route_id,service_id,trip_id\n" + "".join(f"r{line},week,{line}-{hour}\n" for line, hour in trips),
        stop_times="trip_id,stop_sequence,departure_time,stop_id\n"
        + "".join(f"{line}-{hour},{n},{hour}:0{n},A\n" for line, hour in trips for n in (1, 2)),
    )

    def listed(pages, **query):
        lists = (administrator.get("/admin/transit/trip/", {"p": n + 1, **query}).context["cl"] for n in range(pages))
        return [(trip.code, bool(page.next_url)) for page in lists for trip in page.result_list]

    assert listed(8) == [(f"{line}-{hour}", (line, hour) != ("9", 11)) for line, hour in sorted(trips)]
    assert listed(1, q="9-8") == [("9-8", False)]


def test_a_filter_with_too_many_choices_still_follows_a_link(administrator, timetable, monkeypatch):
    monkeypatch.setattr(PartFilter, "longest_menu", 1)

    page = administrator.get("/admin/transit/trip/", {"line": Line.objects.get(code="S").pk})

    assert ([trip.code for trip in page.context["cl"].result_list], "Rufbus" in page.text) == (["town"], False)


def test_a_discarded_or_expired_upload_cannot_be_applied(clock, administrator, api):
    discarded, expired = upload(administrator), upload(administrator)
    uploads.read_uploads()
    submit(administrator, admin_url(discarded, "discard"))
    administrator.post(admin_url(discarded, "apply"))
    expired.refresh_from_db()
    versions.discard(expired.timetable)
    administrator.post(admin_url(expired, "apply"))

    assert timetable_of(api)["trips"] == []
    assert "has expired" in administrator.get(admin_url(expired)).text


def test_a_bad_upload_is_refused_in_the_uploaders_language(administrator):
    administrator.defaults["HTTP_ACCEPT_LANGUAGE"] = "de"
    at_once = administrator.post("/admin/transit/feedupload/add/", {"feed": SimpleUploadedFile("a.zip", b"text")})
    later = upload(administrator, stops=FEED["stops"].encode("cp1252"))

    uploads.read_uploads()

    assert "keine ZIP-Datei" in errors_of(at_once)
    assert "stops.txt, Zeile 4: Der Text ist nicht in UTF-8" in administrator.get(admin_url(later)).text


@pytest.mark.parametrize(("attempts", "status"), [(1, "ready"), (uploads.MAX_ATTEMPTS, "failed")])
def test_an_upload_whose_worker_died_is_taken_up_again_a_few_times(administrator, attempts, status):
    upload(administrator)
    FeedUpload.objects.update(status="reading", attempts=attempts)

    uploads.read_uploads()

    assert FeedUpload.objects.get().status == status


def test_an_oversize_upload_is_refused_before_it_arrives(processes):
    web = processes.listen("web", "--workers", "1")
    headers = {
        "Content-Length": "201000000",
        "Content-Type": "multipart/form-data; boundary=x",
        "Cookie": f"csrftoken={'a' * 32}",
        "Accept-Language": "de",
    }

    with closing(HTTPConnection(urlsplit(web.url).netloc, timeout=30)) as connection:
        connection.request("POST", "/admin/transit/feedupload/add/", b"--x", headers)
        response = connection.getresponse()

        assert (response.status, "200 MB" in response.read().decode()) == (413, True)

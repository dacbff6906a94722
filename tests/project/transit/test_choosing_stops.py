"""Forms suggest stops for what is typed, and never load them all."""

import pytest
from django.core.exceptions import ValidationError
from django.db.models.signals import post_init

from project.transit import fleet
from project.transit.admin.places import PlaceField
from project.transit.models import Line, Stop, StopGroup, Trip
from tenants.admin.display import admin_url
from tests.support.factories import ACTOR, make_city
from tests.support.feeds import FEED, FLEX, import_feed

pytestmark = pytest.mark.usefixtures("clock", "in_city")

STOPS = (
    "stop_id,stop_name,stop_lat,stop_lon,platform_code,location_type\n"
    "A,Bahnhof,50,9,1\nB,Rathaus,50,9\nC,Östliche Mühle (alt),50,9\nD,Waldbad,50,9\n"
    "E,Rathaus,50,9\nF,Bahnhof,50,9,2\nG,Bahnhof,50,9,,1\n"
)


def suggested(client, model, text=""):
    places = client.get(f"/admin/transit/{model}/suggestions/", {"q": text}).json()["places"]
    return [place["label"] for place in places]


def ride_form(client, text):
    query = {"date": "2027-03-02", "from_stop": text, "to_stop": "C"}
    return client.get("/admin/transit/booking/find/", query).context["form"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("hof", ["Bahnhof (1)", "Bahnhof (2)"]),
        ("RAT", ["Rathaus [B]", "Rathaus [E]"]),
        ("MÜHLE öst", ["Östliche Mühle (alt)"]),
        ("%", []),
    ],
)
def test_stops_are_found_by_parts_of_their_name(city, administrator, text, labels):
    import_feed(city, stops=STOPS)

    assert suggested(administrator, "stopgroup", text) == labels


def test_a_whole_name_is_found_among_many_that_hold_it(city, administrator):
    import_feed(city, stops=FEED["stops"] + "".join(f"{n},Am Waldbad {n},50,9\n" for n in range(60)))

    assert "Waldbad" in suggested(administrator, "stopgroup", "Waldbad")


def test_each_suggestion_is_accepted_and_a_trip_takes_no_shared_name(city, administrator):
    import_feed(city, stops=STOPS)

    chosen = [ride_form(administrator, label).cleaned_data["from_stop"] for label in suggested(administrator, "trip")]

    assert [stop.code for (stop,) in chosen] == list("AFCBED")
    assert [PlaceField().clean(label).code for label in suggested(administrator, "trip")] == list("AFCBED")
    for text in ("Rathaus", "Bahnhof", "G"):
        with pytest.raises(ValidationError, match="No single stop"):
            PlaceField().clean(text)


def test_only_the_citys_current_stops_are_suggested_or_accepted(city, administrator):
    for owner in (city, make_city("elsewhere")):
        import_feed(owner, stops=FEED["stops"] + "X,Fremd,50,9\n")
    import_feed(city)

    assert suggested(administrator, "trip", "Fremd") == []
    assert "from_stop" in ride_form(administrator, "Fremd").errors
    for code in ("X", "\0"):
        page = administrator.post("/admin/transit/stopgroup/add/", {"name": "Dorf", "stops": ["A", code]})
        assert "stops" in page.context["form"].errors


def test_the_desk_is_offered_the_stops_of_bookable_trips(city, administrator):
    import_feed(city)
    assert suggested(administrator, "booking") == ["Bahnhof", "Mühle", "Rathaus"]

    for code, bookable in [("R", False), ("S", True)]:
        fleet.change_line_settings(Line.objects.get(code=code), bookable=bookable, actor=ACTOR)
    assert suggested(administrator, "booking") == ["Bahnhof", "Waldbad"]

    import_feed(city, **FLEX)
    assert suggested(administrator, "booking") == ["Bahnhof", "Mühle", "Rathaus"]
    assert suggested(administrator, "trip", "stadt") == ["Stadtgebiet"]


def test_no_form_loads_every_stop(city, administrator):
    import_feed(city, **FLEX, stops=FEED["stops"] + "".join(f"{n},Am Feld {n},50,9\n" for n in range(300)))
    pages = ["trip/add/", "stopgroup/add/", "booking/find/", "trip/suggestions/"]
    edits = [admin_url(model.objects.get(), "edit") for model in (Trip, StopGroup)]
    loaded = []

    def note(instance, **_details):
        loaded.append(instance)

    post_init.connect(note, Stop)  # until the function is collected
    for url in [*(f"/admin/transit/{page}" for page in pages), *edits]:
        loaded.clear()
        page = administrator.get(url)
        assert (page.status_code, len(loaded) < 150) == (200, True), url
    assert page.text.count(" checked>") == 3

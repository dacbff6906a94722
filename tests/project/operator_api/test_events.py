import pytest
import requests
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants.cities import update_city
from tenants.context import all_cities
from tenants.models import DeletedCity
from tests.support.factories import ACTOR, error_of, make_city
from tests.support.operator_api import make_operator_api
from tests.support.webhooks import SESSION, make_endpoint, send_due, statuses_of
from webhooks.models import Delivery, Event, Reading, Wakeup


def event(city, **fields):
    return {"city": str(city), "type": "session.started", "data": SESSION, **fields}


def publish(api, *events, **options):
    return api.made("events", {"events": events}, **options)["data"]


def stored(model=Event):
    with all_cities():
        return model.objects.count()


def test_each_citys_receiver_gets_only_its_own_events_of_its_mode(backend, city, other_city, receivers):
    places = [(city, True), (city, False), (other_city, True)]
    ends = [receivers() for _place in places]
    for (place, livemode), receiver in zip(places, ends, strict=True):
        make_endpoint(place, receiver.url, livemode=livemode)

    events = publish(backend, event("astadt"), event("astadt", livemode=False), event(other_city.id))
    send_due()

    assert [(one["city"], one["livemode"]) for one in events] == [(place.slug, mode) for place, mode in places]
    assert [[request.json["id"] for request in end.requests] for end in ends] == [[one["id"]] for one in events]


def test_a_batch_gives_what_its_events_give_one_by_one(backend, city, other_city, receiver):
    for place in (city, other_city):
        make_endpoint(place, receiver.url, events=["session.started"])
        make_endpoint(place, receiver.url, livemode=False)
    rounds = iter(range(10**6))

    def outcome(batches):
        prefix = next(rounds)
        named = [[{**one, "external_id": f"{prefix} {one['external_id']}"} for one in batch] for batch in batches]
        ids = [one["id"][4:] for batch in named for one in publish(backend, *batch)]
        with all_cities():
            to = [sorted(Delivery.objects.filter(event=one).values_list("endpoint", "status")) for one in ids]
        return [ids.index(one) for one in ids], to

    events = st.builds(
        event,
        st.sampled_from(["astadt", "bedorf", city.id]),
        type=st.sampled_from(["session.started", "session.created"]),
        livemode=st.booleans(),
        external_id=st.sampled_from("ab"),
    )

    @settings(max_examples=15)
    @given(st.lists(events, min_size=1, max_size=6))
    def check(batch):
        assert outcome([batch]) == outcome([[one] for one in batch])

    check()


def test_an_external_id_counts_per_city_mode_and_type_across_operator_keys(backend, city, other_city):
    differences = [{}, {"city": "bedorf"}, {"livemode": False}, {"type": "session.created"}]
    events = [event("astadt", external_id="1") | one for one in differences]

    first, repeat = publish(backend, *events), publish(make_operator_api("publish"), *events)

    assert (repeat, stored()) == (first, 4)


def test_a_repeated_request_gets_its_first_answer(backend, city, other_city):
    events = event("astadt"), event("bedorf", type="session.updated")

    first, repeat = (publish(backend, *events, idempotency_key="1") for _ in range(2))

    assert ([one["id"] for one in repeat], stored()) == ([one["id"] for one in first], 1)


def test_readings_of_the_same_object_id_stay_apart(backend, city, other_city):
    reading = event("astadt", type="session.updated")

    publish(backend, reading, reading | {"city": "bedorf"}, reading | {"livemode": False})

    assert stored(Reading) == 3


@pytest.mark.parametrize(
    ("fault", "status", "field"),
    [
        ({"city": "nirgendwo"}, 400, "city"),
        ({"city": None}, 400, "city"),
        ({"city": ["astadt"]}, 400, "city"),
        ({"type": "session.begun"}, 400, "type"),
        ({"type": "booking.created"}, 400, "type"),
        ({"data": {"id": 7, "object": "session"}}, 400, "data.id"),
        ({"data": {**SESSION, "note": "x" * 300_000}}, 413, "data"),
    ],
)
def test_one_bad_event_is_named_and_none_is_stored(backend, city, fault, status, field):
    response = backend.post("events", {"events": [event("astadt"), event("astadt") | fault]})

    assert (response.status_code, list(response.json()["error"]["details"])) == (status, [f"events.1.{field}"])
    assert stored() == 0


def test_no_event_goes_to_a_city_that_is_being_deleted_or_is_named_ambiguously(backend, city, other_city):
    make_city(str(city.id))
    DeletedCity.objects.create(city_id=other_city.id, slug="bedorf", name="Bedorf")

    response = backend.post("events", {"events": [event(city.id), event("bedorf"), event("astadt")]})

    assert list(response.json()["error"]["details"]) == ["events.0.city", "events.1.city"]


def test_more_than_500_are_refused(backend, city):
    assert error_of(backend.post("events", {"events": [event("astadt")] * 501})) == (400, "INVALID_REQUEST")


@pytest.mark.parametrize("change", [{"is_active": False}, {"api_override": False}])
def test_for_an_inactive_or_unentitled_city_deliveries_are_held(backend, city, other_city, receiver, change):
    for place in (city, other_city):
        make_endpoint(place, receiver.url)
    update_city(city, actor=ACTOR, **change)

    publish(backend, event("astadt"), event("bedorf"))

    assert (statuses_of(city), statuses_of(other_city)) == (["held"], ["pending"])


def test_the_number_of_statements_does_not_grow_with_the_cities(backend, receiver):
    slugs = [f"stadt-{number}" for number in range(8)]
    for slug in slugs:
        make_endpoint(make_city(slug), receiver.url)
    publish(backend, event(slugs[0]))  # prepares the statements, and stamps the key
    counts = []

    for named in (slugs[:1], slugs):
        with CaptureQueriesContext(connection) as statements:
            publish(backend, *map(event, named))
        counts.append(len(statements))

    assert counts[0] == counts[1]
    assert stored(Delivery) == stored(Wakeup) == 10


def test_the_web_server_takes_a_long_body_only_from_an_operator_key(processes, backend, city):
    url = f"{processes.listen().url}/api/operator/v1/events"
    body = {"events": [event("astadt", data={**SESSION, "note": "x" * 1000})] * 500}

    ours, forged = (
        requests.post(url, json=body, headers={"Authorization": f"Bearer {token}"})
        for token in (backend.token, backend.token[:-6] + "000000")
    )

    assert (ours.status_code, forged.status_code, stored()) == (201, 401, 500)


@pytest.mark.parametrize(("data", "place"), [({"notes": ["a", "\0"]}, "data.notes.1"), ({"a\0": 1}, "data")])
def test_a_nul_character_is_refused_with_its_place(backend, city, data, place):
    events = [{"city": "astadt", "type": "session.started", "data": one} for one in ({}, data)]

    message = backend.post("events", {"events": events}).json()["error"]["message"]

    assert message == f"Text must not contain the NUL character. See events.1.{place}."

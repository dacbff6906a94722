import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection, transaction
from django.utils import timezone

from tenants.context import city_context
from tests.support.factories import error_of, make_api
from tests.support.webhooks import SESSION, publish_in, subscribe
from webhooks.deliveries import retention
from webhooks.events import catalog, feed
from webhooks.models import Event, Feed


def ids(response):
    assert response.status_code == 200, response.json()
    return [event["id"] for event in response.json()["data"]]


def read_on(api, seen, **query):
    page = ids(api.get("events", **query, **({"after": seen[-1]} if seen else {})))
    seen += page
    return page


def in_thread(pool, work, *arguments):
    def run():
        try:
            return work(*arguments)
        finally:
            connection.close()

    return pool.submit(run)


@pytest.mark.postgresql  # SQLite has one writer at a time
def test_an_event_that_commits_late_is_not_missed(transactional_db, city, vendor):
    written, commit, seen = threading.Event(), threading.Event(), []

    @transaction.atomic
    def publish_slowly():
        event = publish_in(city)
        written.set()
        commit.wait(30)
        return event.public_id

    with ThreadPoolExecutor() as pool:
        slow = in_thread(pool, publish_slowly)
        written.wait(30)
        quick = publish_in(city).public_id
        read_on(vendor, seen)
        commit.set()
    read_on(vendor, seen)

    assert slow.result() < quick
    assert seen == [quick, slow.result()]


def test_parallel_readers_get_every_event_of_parallel_publishers_once(transactional_db, city, vendor, monkeypatch):
    monkeypatch.setattr(feed, "BATCH", 7)

    def publish_some(seed):
        chance, committed = random.Random(seed), []
        for _ in range(25):
            with transaction.atomic():
                events = [publish_in(city, chance.choice(["session.started", "session.settled"])) for _ in range(2)]
                time.sleep(chance.random() / 100)
                transaction.set_rollback(undo := chance.random() < 0.2)
            committed += [] if undo else [event.public_id for event in events]
        return committed

    def follow(limit):
        seen = []
        while True:
            finished = all(publisher.done() for publisher in publishers)
            if not read_on(vendor, seen, limit=limit) and finished:
                return seen

    with ThreadPoolExecutor(8) as pool:
        publishers = [in_thread(pool, publish_some, seed) for seed in range(4)]
        readers = [in_thread(pool, follow, limit) for limit in (3, 50, 500)]

    first, *others = [reader.result() for reader in readers]
    assert sorted(first) == sorted(one for publisher in publishers for one in publisher.result())
    assert others == [first, first]


def test_pages_follow_each_other_and_filter_by_type(city, vendor):
    types = ["session.started", "session.settled", "payment.refunded"]
    events = [publish_in(city, name).public_id for name in types]

    page = vendor.get("events", limit=2).json()

    assert (page["has_more"], page["next_cursor"]) == (True, events[1])
    assert ids(vendor.get("events", cursor=page["next_cursor"])) == events[2:]
    assert ids(vendor.get("events", after=events[2])) == []
    assert ids(vendor.get("events", type="session.*")) == events[:2]
    assert error_of(vendor.get("events", type="session.nonsense")) == (400, "INVALID_REQUEST")
    assert error_of(vendor.get("events", type="submission.created")) == (403, "INSUFFICIENT_SCOPE")


def test_a_key_sees_only_its_city_mode_and_scopes(city, other_city, vendor, receiver):
    ours = publish_in(city).public_id
    foreign = [publish_in(other_city).public_id, publish_in(city, livemode=False).public_id]
    publish_in(city, "submission.created", catalog.event_types["submission.created"].example)
    publish_in(city, "session.updated")
    vendor.post(f"{subscribe(vendor, receiver.url)['path']}/test")

    assert ids(vendor.get("events")) == ids(vendor.get("events", latest="true")) == [ours]
    assert ids(make_api(city, "read:charging", livemode=False).get("events")) == foreign[1:]
    assert [error_of(vendor.get("events", after=one)) for one in foreign] == [(404, "NOT_FOUND")] * 2


def test_latest_is_where_to_follow_from(city, vendor):
    assert ids(vendor.get("events", latest="true")) == []
    events = [publish_in(city, name).public_id for name in ("session.settled", "session.started", "session.created")]

    assert ids(vendor.get("events", latest="true")) == events[-1:]
    assert ids(vendor.get("events", latest="true", after=events[0])) == events[1:]


@pytest.mark.parametrize("placed", [True, False])
def test_a_cursor_past_retention_gets_410(city, vendor, placed):
    cursor, _lost = publish_in(city).public_id, publish_in(city)
    if placed:
        feed.assign_all_positions()

    with time_machine.travel(timezone.now() + timedelta(days=31)):
        kept = publish_in(city).public_id
        retention.clean_up()

        assert error_of(vendor.get("events", after=cursor)) == (410, "CURSOR_EXPIRED")
        assert ids(vendor.get("events")) == [kept]
        assert ids(vendor.get("events", after=kept)) == []


def test_410_also_where_the_cursor_outlives_the_events_behind_it(city, vendor, receiver):
    subscribe(vendor, receiver.url, events=["session.started"])  # the pending delivery keeps its event
    cursor, _lost = publish_in(city).public_id, publish_in(city, "session.settled")
    feed.assign_all_positions()

    with time_machine.travel(timezone.now() + timedelta(days=31)):
        retention.clean_up()

        assert error_of(vendor.get("events", after=cursor)) == (410, "CURSOR_EXPIRED")


def test_starting_again_after_410_gets_through(city, vendor, receiver):
    subscribe(vendor, receiver.url, events=["session.started"])
    publish_in(city), publish_in(city, "session.settled")
    feed.assign_all_positions()

    with time_machine.travel(timezone.now() + timedelta(days=31)):
        retention.clean_up()
        kept, seen = publish_in(city).public_id, []
        while read_on(vendor, seen, limit=1):
            pass

    assert seen == [kept]


def test_placing_for_all_cities_at_once_keeps_each_feed_whole_and_in_order(city, other_city, monkeypatch):
    monkeypatch.setattr(feed, "BATCH", 3)
    published = {one: [] for one in (city, other_city)}
    for _round in range(2):
        for one in (city, other_city, other_city, city, city, other_city, city):
            published[one].append(publish_in(one).id)
        feed.assign_all_positions()

    for one, expected in published.items():
        with city_context(one):
            assert list(Event.objects.order_by("id").values_list("position", "id")) == list(enumerate(expected, 1))
            assert Feed.objects.get().last_position == len(expected)


def test_a_page_ends_at_16_megabytes_and_the_next_goes_on(city, vendor):
    published = [publish_in(city, data={**SESSION, "text": "ü" * 130_000}).public_id for _ in range(70)]

    first = vendor.get("events", limit=500)
    second = vendor.get("events", limit=500, cursor=first.json()["next_cursor"])

    assert 15_000_000 < len(first.content) <= 16_000_000
    assert (first.json()["has_more"], second.json()["has_more"]) == (True, False)
    assert ids(first) + ids(second) == published

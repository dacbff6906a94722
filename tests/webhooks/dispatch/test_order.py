"""An ordered endpoint gets its events in the order of the feed, whatever happens in between."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from random import Random

import pytest
import time_machine
from django.db import connection, connections, transaction
from django.utils import timezone

from tenants.context import all_cities, city_context
from tenants.models import AuditEntry
from tests.support.factories import ACTOR, error_of
from tests.support.options import feed_of, first_arrivals, numbers_in, publish_numbers, queued_mail
from tests.support.people import make_member
from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.webhooks import due_ids, log_of, make_endpoint, publish_in, send_at, send_due, statuses_of, subscribe
from webhooks.deliveries import queue_health, retention
from webhooks.deliveries.ordering import blocked_by, blocking_delivery, skip_delivery
from webhooks.deliveries.recovery import dismiss_missed
from webhooks.deliveries.resending import send_again
from webhooks.dispatch import claiming, line, loading, recording, rows
from webhooks.events.publishing import draft, publish_drafts
from webhooks.models import Delivery, Endpoint, EndpointState


def later(**span):
    return timezone.now() + timedelta(**span)


def oldest_first(vendor, endpoint):
    return log_of(vendor, endpoint, limit=500)[::-1]


def post(vendor, endpoint, delivery, verb):
    return vendor.post(f"{endpoint['path']}/deliveries/{delivery['id']}/{verb}")


def test_a_backlog_arrives_in_order_and_one_request_at_a_time(city, vendor, receivers):
    busy, overlaps = threading.Lock(), []

    def take_time(handler):
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.002)
        answer()(handler)

    receiver = receivers(take_time)
    subscribe(vendor, receiver.url, ordered=True)
    publish_numbers(city, range(200))

    send_due()

    assert numbers_in(receiver.requests) == list(range(200))
    assert not any(overlaps)


@pytest.mark.parametrize("count", [5, 120])
def test_a_failed_attempt_blocks_what_follows_until_its_retry_and_uses_up_none_of_their_attempts(
    city, vendor, receiver, count
):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    receiver.script = [answer(), answer(500)]
    publish_numbers(city, range(count))

    send_due()
    publish_numbers(city, [count])
    send_due()

    assert numbers_in(receiver.requests) == [0, 1]
    with time_machine.travel(later(seconds=50)), all_cities():
        assert due_ids() == []
        assert queue_health.waits().oldest_due == timedelta()
    send_at(later(seconds=61))
    assert numbers_in(receiver.requests) == [0, 1, *range(1, count + 1)]
    assert [len(one["attempts"]) for one in oldest_first(vendor, endpoint)] == [1, 2] + [1] * (count - 1)


def test_an_event_from_a_machine_whose_clock_is_behind_still_follows_what_was_committed_before(city, vendor, receiver):
    subscribe(vendor, receiver.url, ordered=True)
    with city_context(city):
        second, first = (draft("session.started", {"id": str(n), "object": "session"}, livemode=True) for n in (1, 0))
        publish_drafts([first])
        time.sleep(0.002)  # SQLite's clock counts milliseconds
        publish_drafts([second])

    send_due()

    assert second.id < first.id
    assert numbers_in(receiver.requests) == [0, 1]
    assert first_arrivals(receiver.requests) == feed_of(vendor)


@pytest.mark.postgresql
def test_an_event_that_commits_late_takes_the_place_that_the_feed_gives_it(transactional_db, city, vendor, receiver):
    subscribe(vendor, receiver.url, ordered=True)
    written, may_commit = threading.Event(), threading.Event()

    def publish_slowly():
        with transaction.atomic():
            publish_numbers(city, [100])
            written.set()
            may_commit.wait(30)
        connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(publish_slowly)
        written.wait(30)
        publish_numbers(city, range(100))
        feed_of(vendor)
        may_commit.set()
    send_due()

    assert numbers_in(receiver.requests) == list(range(101))
    assert first_arrivals(receiver.requests) == feed_of(vendor)


def test_when_the_schedule_ends_the_endpoint_is_disabled_the_rest_is_held_and_recover_goes_on_in_order(
    city, vendor, receivers
):
    receiver = receivers(answer(500))
    make_member(city)
    endpoint = subscribe(vendor, receiver.url, ordered=True, profile="simple")
    publish_numbers(city, range(3))
    for minutes in (0, 2, 8, 40):
        send_at(later(minutes=minutes))

    shown = vendor.get(endpoint["path"]).json()
    assert (shown["status"], shown["status_reason"]) == ("disabled", "blocked")
    assert statuses_of(city) == ["failed", "held", "held"]
    with time_machine.travel(later(hours=1)):
        assert [oldest_first(vendor, endpoint)[0]["id"] in mail.body for mail in queued_mail()] == [True]
        receiver.behaviour = answer()
        publish_numbers(city, [3])
        vendor.patch(endpoint["path"], {"status": "enabled"})
        publish_numbers(city, [4])
        send_due()
        assert numbers_in(receiver.requests) == [0] * 4
        vendor.post(f"{endpoint['path']}/recover")
        send_due()
    assert numbers_in(receiver.requests) == [0] * 5 + [1, 2, 3, 4]


def test_events_that_were_held_go_before_newer_ones_however_many_they_are(city, vendor, receiver, monkeypatch):
    monkeypatch.setattr("webhooks.deliveries.recovery.BATCH", 40)
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    vendor.patch(endpoint["path"], {"status": "disabled"})
    publish_numbers(city, range(70))
    vendor.patch(endpoint["path"], {"status": "enabled"})
    publish_numbers(city, range(70, 80))
    send_due()
    assert receiver.requests == []

    for arrived in (40, 80):
        vendor.post(f"{endpoint['path']}/recover")
        send_due()
        assert numbers_in(receiver.requests) == list(range(arrived))


def test_skip_cancels_only_the_delivery_that_blocks_and_the_line_goes_on_at_once(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, ordered=True, batch_size=2)
    receiver.script = [answer(500)]
    publish_numbers(city, range(3))
    assert error_of(post(vendor, endpoint, oldest_first(vendor, endpoint)[0], "skip")) == (409, "CONFLICT")
    send_due()
    first, second, _third = oldest_first(vendor, endpoint)

    for verb in ("skip", "retry"):
        refusal = post(vendor, endpoint, second, verb)
        assert (refusal.status_code, first["id"] in refusal.text) == (409, True)
    assert post(vendor, endpoint, first, "skip").json()["status"] == "cancelled"
    assert error_of(post(vendor, endpoint, first, "skip")) == (409, "CONFLICT")
    send_due()

    assert numbers_in(receiver.requests) == [0, 1, 1, 2]
    assert statuses_of(city) == ["cancelled", "succeeded", "succeeded"]
    with city_context(city):
        assert AuditEntry.objects.filter(action="delivery.skipped").count() == 1


def test_only_an_ordered_endpoint_has_a_delivery_to_skip(city, vendor, receivers):
    endpoint = subscribe(vendor, receivers(answer(500)).url)
    publish_in(city)
    send_due()

    assert error_of(post(vendor, endpoint, log_of(vendor, endpoint)[0], "skip")) == (409, "CONFLICT")


def test_a_delivery_that_is_skipped_during_its_attempt_does_not_come_back(city, receivers):
    receiver = receivers(answer(500))
    endpoint = make_endpoint(city, receiver.url, ordered=True)
    publish_numbers(city, [0])
    send_due()
    with time_machine.travel(later(minutes=2)), all_cities():
        queue = take_and_load("one", endpoint)
        queue.send_all()
        with city_context(city):
            skip_delivery(Delivery.objects.get(), actor=ACTOR)
        recording.record("one", {queue: queue.report(1)})

        delivery = Delivery.objects.get()
    assert (delivery.status, delivery.next_attempt_at, len(delivery.attempts)) == ("cancelled", None, 2)


def test_tests_probes_and_resends_of_delivered_events_pass_a_blocked_line(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    receiver.script = [answer(), answer(500, Retry_After=3600), answer(500)]
    publish_numbers(city, range(3))
    send_due()
    delivered, _blocker, waiting = oldest_first(vendor, endpoint)

    vendor.post(f"events/{delivered['event_id']}/resend")
    [same] = vendor.post(f"events/{waiting['event_id']}/resend").json()["data"]
    vendor.post(f"{endpoint['path']}/test")
    vendor.post(f"{endpoint['path']}/check")
    send_due()
    send_at(later(minutes=2))

    assert same["id"] == waiting["id"]
    assert [request.json["data"]["id"] for request in receiver.requests] == ["0", "1", "0", *[endpoint["id"]] * 4, "0"]


def test_a_retry_of_the_blocking_delivery_ends_a_rest_and_frees_the_line(
    city, vendor, receiver, django_capture_on_commit_callbacks
):
    endpoint = subscribe(vendor, receiver.url, ordered=True, batch_size=2)
    receiver.script = [answer(503, Retry_After=600)]
    publish_numbers(city, range(3))
    send_due()

    with django_capture_on_commit_callbacks(execute=True):
        post(vendor, endpoint, oldest_first(vendor, endpoint)[0], "retry")
    send_due()

    assert numbers_in(receiver.requests) == [0, 1, 0, 1, 2]


def test_an_enabled_endpoint_names_the_held_delivery_that_blocks_it(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    vendor.patch(endpoint["path"], {"status": "disabled"})
    publish_numbers(city, range(2))

    enabled = vendor.patch(endpoint["path"], {"status": "enabled"}).json()

    assert (enabled["status"], enabled["blocking_delivery_id"]) == ("enabled", oldest_first(vendor, endpoint)[0]["id"])
    assert vendor.get("webhook_endpoints").json()["data"] == [enabled]
    assert vendor.post(f"{endpoint['path']}/recover").json()["blocking_delivery_id"] is None


def test_the_admin_can_tell_which_delivery_blocks_and_which_wait_for_it(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    vendor.patch(endpoint["path"], {"status": "disabled"})
    publish_numbers(city, range(2))

    with city_context(city):
        first, second = Delivery.objects.order_by("id")
        assert (blocking_delivery(first.endpoint), blocked_by(first), blocked_by(second)) == (first, None, first)


@pytest.mark.parametrize("way_out", ["dismissed", "deleted by retention", "no longer ordered"])
def test_a_line_goes_on_when_its_held_event_stops_mattering(city, vendor, receiver, way_out):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    vendor.patch(endpoint["path"], {"status": "disabled"})
    publish_numbers(city, [0])
    vendor.patch(endpoint["path"], {"status": "enabled"})
    publish_numbers(city, [1])
    send_due()
    assert receiver.requests == []

    with time_machine.travel(later(days=100)):
        if way_out == "dismissed":
            with city_context(city):
                dismiss_missed(Endpoint.objects.get(), before=Delivery.objects.latest("id").id, actor=ACTOR)
        elif way_out == "no longer ordered":
            vendor.patch(endpoint["path"], {"ordered": False})
        else:
            retention.clean_up()
        send_due()

    assert numbers_in(receiver.requests) == [1]


def test_a_dismissed_event_that_is_wanted_after_all_is_sent_although_the_line_has_gone_on(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    vendor.patch(endpoint["path"], {"status": "disabled"})
    publish_numbers(city, [0])
    vendor.patch(endpoint["path"], {"status": "enabled"})
    publish_numbers(city, [1, 2])
    with city_context(city):
        dismiss_missed(Endpoint.objects.get(), before=Delivery.objects.latest("id").id, actor=ACTOR)
        receiver.script = [answer(), answer(500)]
        send_due()
        send_again(Delivery.objects.earliest("id"), actor=ACTOR)
    send_due()

    assert numbers_in(receiver.requests) == [1, 2, 0]


def test_a_backlog_is_put_in_order_when_the_option_is_switched_on(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    receiver.script = [answer(500)]
    publish_numbers(city, [0])
    send_due()
    publish_numbers(city, range(1, 80))

    vendor.patch(endpoint["path"], {"ordered": True})
    send_due()
    send_at(later(minutes=2))

    assert numbers_in(receiver.requests) == [0, *range(80)]


def test_a_delivery_that_a_resend_has_replaced_blocks_nothing_once_the_option_is_on(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url)
    receiver.script = [answer(500)]
    publish_numbers(city, [0])
    send_due()
    vendor.post(f"events/{log_of(vendor, endpoint)[0]['event_id']}/resend")
    send_due()

    vendor.patch(endpoint["path"], {"ordered": True})
    publish_numbers(city, [1])
    send_due()

    assert numbers_in(receiver.requests) == [0, 0, 1]


def test_a_line_is_followed_through_long_stretches_of_other_events(city, vendor, receiver, monkeypatch):
    monkeypatch.setattr(line, "_STRETCH", 7)
    publish_numbers(city, range(30))
    subscribe(vendor, receiver.url, ordered=True, filter={"data.id": {"prefix": "1"}})
    numbers = Random(1).sample(range(400), 400)
    publish_numbers(city, numbers)

    send_due()

    assert numbers_in(receiver.requests) == [n for n in numbers if str(n).startswith("1")]


def test_order_batches_a_rate_and_a_filter_combine(city, vendor, receivers):
    random = Random(7)
    receiver = receivers(lambda handler: answer(random.choice([200, 200, 500]))(handler))
    options = {"ordered": True, "batch_size": 7, "max_per_minute": 3000, "filter": {"data.even": [True]}}
    endpoint = subscribe(vendor, receiver.url, **options)
    publish_numbers(city, range(200))

    while "pending" in statuses_of(city):
        vendor.post(f"{endpoint['path']}/recover")
        send_due()

    assert list(dict.fromkeys(numbers_in(receiver.requests))) == list(range(0, 200, 2))
    assert len(receiver.requests) > 15
    assert {len(request.json) for request in receiver.requests} == {7, 2}
    assert receiver.requests[-1].at - receiver.requests[0].at > 0.02 * (len(receiver.requests) - 3)


def take_and_load(holder, endpoint):
    EndpointState.objects.update(has_options=True)
    [queue] = claiming.lease(holder, [endpoint.id])
    loading.fill([queue])
    queue.add_sender()
    return queue


def test_a_loop_that_wakes_up_after_losing_its_lease_sends_at_most_a_repeat(city, receiver):
    endpoint = make_endpoint(city, receiver.url, ordered=True)
    receiver.script = [answer(), answer(), answer(500)]
    publish_numbers(city, range(6))
    with all_cities():
        frozen = take_and_load("frozen", endpoint)

    with time_machine.travel(later(seconds=20)):
        send_due()
        frozen.send_all()
        with all_cities():
            recording.record("frozen", {frozen: frozen.report(1)})
    send_at(later(minutes=2))

    assert list(dict.fromkeys(numbers_in(receiver.requests))) == list(range(6))
    assert statuses_of(city) == ["succeeded"] * 6


def test_order_survives_parallel_publishers_several_workers_and_kill_9(processes, city, vendor, receivers):
    def take_time(handler):
        time.sleep(0.005)
        answer()(handler)

    def publish(start):
        for first in range(start, start + 100, 5):
            publish_numbers(city, range(first, first + 5))
            time.sleep(0.02)
        connections.close_all()

    receiver = receivers(take_time)
    subscribe(vendor, receiver.url, ordered=True)
    doomed = [processes.start("worker") for _ in range(2)]
    with ThreadPoolExecutor(3) as publishers:
        published = publishers.map(publish, (0, 100, 200))
        receiver.wait_for(60)
        for worker in doomed:
            processes.kill(worker)
        list(published)
    with all_cities():
        EndpointState.objects.update(leased_until=timezone.now())  # instead of waiting for the lease to run out
    for _ in range(2):
        processes.start("worker")
    wait_for(lambda: set(statuses_of(city)) == {"succeeded"}, 90, "the deliveries")

    assert first_arrivals(receiver.requests) == feed_of(vendor)
    arrived = list(dict.fromkeys(numbers_in(receiver.requests)))
    assert [[n for n in arrived if n // 100 == publisher] for publisher in range(3)] == [
        list(range(start, start + 100)) for start in (0, 100, 200)
    ]


def test_sqlite_reads_a_line_by_the_indexes_made_for_it(db):
    if connection.vendor != "sqlite":
        pytest.skip("test_plans.py covers PostgreSQL")

    def plan_of(statement):
        with connection.cursor() as cursor:
            names = ("city", "endpoint", "after", "through", "count", "now", "in_hand", "ids")
            cursor.execute(f"EXPLAIN QUERY PLAN {statement._sqlite}", dict.fromkeys(names, 1))
            return str(cursor.fetchall())

    assert "events_in_order" in plan_of(line._WALK)
    assert "deliveries_by_event" in plan_of(line._WALK)
    assert "deliveries_due" in plan_of(line._OUTLINE)
    assert "deliveries_missed" in plan_of(line._OUTLINE)
    assert "deliveries_out_of_turn" in plan_of(rows._OUT_OF_TURN)
    assert "deliveries_out_of_turn" in plan_of(recording._SET_NEXT_DUE_IF_BLOCKED)

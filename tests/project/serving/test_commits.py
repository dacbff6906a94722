"""Requests that publish share their commits, in a real `stadttor web` with one process."""

import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import requests
from django.db import connection

from tenants.context import all_cities
from tenants.models import Municipality
from tests.support.factories import make_api
from tests.support.operator_api import make_operator_api
from tests.support.processes import wait_for
from tests.support.threads import uncommitted
from tests.support.webhooks import SESSION, VENDOR_SCOPES, deliveries_of, make_endpoint
from webhooks.models import Event


@pytest.fixture
def web(processes):
    return processes.listen("web", "--workers", "1", STADTTOR_LOG_LEVEL="info", STADTTOR_DATABASE_TIMEOUT="9")


@pytest.fixture
def other_vendor(other_city):
    return make_api(other_city, *VENDOR_SCOPES)


def publish(web, api, note="", once=None, **fields):
    event = {"type": "session.started", "data": {**SESSION, "note": note}, **fields}
    headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": once}
    return requests.post(f"{web.url}/v1/events", json=event, headers=headers)


def publish_for(web, operator, *cities, once=None):
    events = [{"city": one.slug, "type": "session.started", "data": {**SESSION, "note": once}} for one in cities]
    headers = {"Authorization": f"Bearer {operator.token}", "Idempotency-Key": once}
    return requests.post(f"{web.url}/api/operator/v1/events", json={"events": events}, headers=headers)


def ask(statement):
    with all_cities(), connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.description and cursor.fetchone()[0]


def lock(city):
    with all_cities():
        Municipality.objects.select_for_update().get(pk=city.pk)


def test_each_of_many_requests_gets_its_own_answer_once_its_event_is_stored(
    web, city, other_city, vendor, other_vendor, receiver
):
    chance, apis = random.Random(7), {city.id: vendor, other_city.id: other_vendor}
    endpoints = {one.id: make_endpoint(one, receiver.url).id for one in (city, other_city)}
    jobs = [(chance.choice(list(apis)), chance.choice([None, None, "a", "b"])) for _ in range(150)]

    def run(number):
        city_id, external_id = jobs[number]
        return publish(web, apis[city_id], external_id or str(number), external_id=external_id)

    with ThreadPoolExecutor(24) as threads:
        answers = list(threads.map(run, range(len(jobs))))

    with all_cities():
        stored = {event.public_id: event for event in Event.objects.all()}
    assert len(stored) == len({(city_id, external_id or n) for n, (city_id, external_id) in enumerate(jobs)})
    for number, ((city_id, external_id), answer) in enumerate(zip(jobs, answers, strict=True)):
        event = stored[answer.json()["id"]]
        assert (answer.status_code, event.municipality_id) == (201, city_id)
        assert answer.json()["data"]["note"] == json.loads(event.data)["note"] == (external_id or str(number))
    for one in (city, other_city):
        wanted = [(event.id, endpoints[one.id]) for event in stored.values() if event.municipality_id == one.id]
        assert sorted((d.event_id, d.endpoint_id) for d in deliveries_of(one)) == sorted(wanted)
    if connection.vendor == "postgresql":
        assert ask("SELECT count(DISTINCT xmin::text) FROM webhooks_event") < len(stored)


def test_repeats_under_an_idempotency_key_make_one_event_however_they_fall_into_commits(
    processes, vendor, other_vendor
):
    web, chance = processes.listen("web", "--workers", "2"), random.Random(11)
    jobs = [(api, f"key-{n}") for n in range(30) for api in (vendor, other_vendor) for _ in range(chance.randint(1, 4))]

    with ThreadPoolExecutor(24) as threads:
        answers = list(threads.map(lambda job: publish(web, job[0], job[1], once=job[1]), jobs))

    firsts = {job: one for job, one in zip(jobs, answers, strict=True) if "Idempotent-Replayed" not in one.headers}
    assert [(one.status_code, one.json()) for one in answers] == [(201, firsts[job].json()) for job in jobs]
    assert sum("Idempotent-Replayed" in one.headers for one in answers) == len(jobs) - 60
    assert len({one.json()["id"] for one in answers}) == ask("SELECT count(*) FROM webhooks_event") == 60
    if connection.vendor == "postgresql":
        assert ask("SELECT count(DISTINCT xmin::text) FROM webhooks_event") < 60


def test_a_used_idempotency_key_is_a_conflict_for_any_other_request_even_an_invalid_one(web, vendor):
    assert publish(web, vendor, once="a", type="no.such").status_code == 400
    assert publish(web, vendor, once="a").status_code == 201

    others = [publish(web, vendor, "other", once="a"), publish(web, vendor, once="a", type="no.such")]

    assert [answer.status_code for answer in others] == [409, 409]
    assert ask("SELECT count(*) FROM webhooks_event") == 1


def test_a_replay_shows_the_earlier_event_that_its_external_id_had_found(web, vendor):
    earlier = publish(web, vendor, "earlier", external_id="e")

    answers = [publish(web, vendor, "later", once="a", external_id="e") for _ in range(2)]

    assert [answer.json() for answer in answers] == [earlier.json()] * 2
    assert [answer.headers.get("Idempotent-Replayed") for answer in answers] == [None, "true"]


@pytest.mark.postgresql
def test_a_locked_city_holds_up_no_other_and_publishes_once_when_it_is_free(web, city, vendor, other_vendor):
    with ThreadPoolExecutor(8) as threads:
        with uncommitted(lambda: lock(city)):
            waiting = [threads.submit(publish, web, vendor) for _ in range(8)]
            wait_for(lambda: ask("SELECT count(*) FROM pg_locks WHERE NOT granted"))

            assert [publish(web, other_vendor).status_code for _ in range(5)] == [201] * 5
            assert not [request for request in waiting if request.done()]

        assert [request.result().status_code for request in waiting] == [201] * 8
    assert ask("SELECT count(*) FROM webhooks_event") == 13


def test_the_operators_short_lists_share_commits_and_each_gets_its_own_events_once(web, city, other_city):
    operator, chance = make_operator_api(), random.Random(3)
    lists = {f"key-{n}": chance.choices([city, other_city], k=chance.randint(1, 3)) for n in range(40)}
    keys = [key for key in lists for _ in range(2)]

    with ThreadPoolExecutor(24) as threads:
        answers = list(threads.map(lambda key: publish_for(web, operator, *lists[key], once=key).json()["data"], keys))

    for key, shown in zip(keys, answers, strict=True):
        assert [(event["city"], event["data"]["note"]) for event in shown] == [(one.slug, key) for one in lists[key]]
    assert answers[::2] == answers[1::2]
    assert ask("SELECT count(*) FROM webhooks_event") == sum(map(len, lists.values()))
    if connection.vendor == "postgresql":
        assert ask("SELECT count(DISTINCT xmin::text) FROM webhooks_event") < len(lists)


@pytest.mark.postgresql
def test_a_locked_city_holds_up_none_of_the_operators_requests_for_another(web, city, other_city):
    operator = make_operator_api()
    with ThreadPoolExecutor(1) as threads:
        with uncommitted(lambda: lock(city)):
            waiting = threads.submit(publish_for, web, operator, city, once="locked")
            wait_for(lambda: ask("SELECT count(*) FROM pg_locks WHERE NOT granted"))

            assert [publish_for(web, operator, other_city, once=str(n)).status_code for n in range(5)] == [201] * 5
            assert not waiting.done()

        assert waiting.result().status_code == 201
    assert ask("SELECT count(*) FROM webhooks_event") == 6


@pytest.mark.postgresql
def test_a_commit_that_fails_is_answered_and_logged_as_a_failure(web, city, vendor):
    with uncommitted(lambda: lock(city)):
        answer = publish(web, vendor)

    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "UNAVAILABLE")
    assert (answer.headers["Retry-After"], answer.headers["Cache-Control"]) == ("5", "no-store")
    assert ask("SELECT count(*) FROM webhooks_event") == 0
    lines = [json.loads(line) for line in web.log.read_text().splitlines() if answer.headers["X-Request-Id"] in line]
    assert [(line["status"], line["city"]) for line in lines if line["message"] == "Answered"] == [(503, city.slug)]


def test_each_answer_to_the_operator_is_one_line_of_json_that_names_its_key(web, city):
    operator = make_operator_api()

    answers = [publish_for(web, operator, *cities, once="a") for cities in ([city], [city], [city, city])]

    lines = [json.loads(line) for line in web.log.read_text().splitlines() if not line.startswith("Serving on")]
    logged = [(one["request_id"], one["status"], one["operator_key_id"]) for one in lines if "duration_ms" in one]
    assert logged == [(one.headers["X-Request-Id"], one.status_code, operator.key.id) for one in answers]
    assert [answer.status_code for answer in answers] == [201, 201, 409]


@pytest.mark.postgresql
def test_an_event_that_the_database_refuses_costs_no_other_request(web, vendor, other_vendor):
    ask("ALTER TABLE webhooks_event ADD CONSTRAINT unfit CHECK (strpos(data, 'unfit') = 0)")
    notes, keys = ["fit", "fit", "unfit"] * 20, [str(n) if n % 4 else None for n in range(60)]
    try:
        with ThreadPoolExecutor(20) as threads:
            answers = list(threads.map(publish, [web] * 60, [vendor, other_vendor] * 30, notes, keys))
    finally:
        ask("ALTER TABLE webhooks_event DROP CONSTRAINT unfit")

    assert [answer.status_code for answer in answers] == [201, 201, 500] * 20
    assert ask("SELECT count(*) FROM webhooks_event") == 40
    assert ask("SELECT count(*) FROM apikeys_idempotentrequest") == 30


@pytest.mark.postgresql
def test_a_client_that_leaves_while_its_commit_waits_holds_up_no_later_one(web, city, vendor):
    body = json.dumps({"type": "session.started", "data": SESSION})
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {vendor.token}\r\nContent-Type: application/json"

    with uncommitted(lambda: lock(city)), socket.create_connection(("127.0.0.1", urlsplit(web.url).port)) as client:
        client.sendall(f"POST /v1/events HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        wait_for(lambda: ask("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    assert publish(web, vendor).status_code == 201
    wait_for(lambda: ask("SELECT count(*) FROM webhooks_event") == 2)


@pytest.mark.postgresql
def test_large_events_that_have_piled_up_are_stored_a_few_at_a_time(processes, city, vendor):
    web = processes.listen("web", "--workers", "1", STADTTOR_DATABASE_TIMEOUT="90")

    with ThreadPoolExecutor(30) as threads:
        with uncommitted(lambda: lock(city)):
            waiting = [threads.submit(publish, web, vendor, "x" * 250_000) for _ in range(30)]
            wait_for(lambda: ask("SELECT count(*) FROM pg_locks WHERE NOT granted"))
            for _ in range(30):  # these take the same threads, so the others get to their commit meanwhile
                requests.get(f"{web.url}/v1/me", headers={"Authorization": f"Bearer {vendor.token}"})

        assert [request.result().status_code for request in waiting] == [201] * 30
    assert ask("SELECT max(n) FROM (SELECT count(*) AS n FROM webhooks_event GROUP BY xmin::text) commits") <= 8

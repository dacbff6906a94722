"""Rate limits and "last used"."""

from collections import Counter
from datetime import timedelta

import pytest
import requests
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apikeys.auth import usage
from apikeys.auth.tokens import new_token
from apikeys.keys import IssuedKey
from apikeys.models import KeyUsage
from tenants import changes
from tenants.cities import update_city
from tenants.context import city_context
from tests.support.factories import ACTOR, Api, error_of, make_api, make_application, make_key
from tests.support.threads import in_parallel, uncommitted


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now().replace(microsecond=0), tick=False) as traveller:
        yield traveller


def last_use(city, api):
    with city_context(city):
        return KeyUsage.objects.get(key=api.key).last_used_at


def writes_for(apis):
    """A prepared statement shows only its name, so a write is told by the key's id."""
    with CaptureQueriesContext(connection) as queries:
        assert {api.get("me").status_code for api in apis} == {200}
    ids = {api.key.id for api in apis}
    return len([query for query in queries if any(f"'{one}'" in query["sql"] for one in ids)])


def test_a_hundred_calls_write_once(city, clock):
    assert writes_for([make_api(city)] * 100) == 1


def test_keys_that_take_turns_write_once_each(city, clock):
    apis = [make_api(city, allowed_networks=[f"10.0.{n}.0/24", "127.0.0.0/8"]) for n in range(20)]

    assert writes_for(apis * 5) == 20


@pytest.mark.postgresql  # SQLite has no locks on rows
def test_a_use_is_recorded_while_the_key_is_locked(transactional_db, city, clock):
    api = make_api(city)

    def lock_the_key():
        with city_context(city):
            changes.lock(api.key)

    with uncommitted(lock_the_key):
        connection.cursor().execute("SET lock_timeout = '5s'")  # so that waiting fails instead of hanging
        assert api.get("me").status_code == 200
        assert last_use(city, api) == timezone.now()
    connection.close()


def test_two_processes_share_one_limit(processes, city):
    update_city(city, rate_limit_override=20, actor=ACTOR)
    busy, other = make_key(city), make_key(city)
    servers = [processes.listen("web", "--workers", "1") for _ in range(2)]

    def call(number, key=busy):
        headers = {"Authorization": f"Bearer {key.token}"}
        return requests.get(f"{servers[number % 2].url}/v1/me", headers=headers, timeout=60).status_code

    assert Counter(in_parallel(call, 50)) == {200: 20, 429: 30}
    assert call(0, other) == call(1, other) == 200


def test_wrong_secrets_cost_the_real_key_nothing(city):
    update_city(city, rate_limit_override=5, actor=ACTOR)
    api = make_api(city)
    guesser = Api(IssuedKey(api.key, new_token(str(api.key))))

    assert {guesser.get("me").status_code for _ in range(20)} == {401}

    assert last_use(city, api) is None
    assert api.get("me")["RateLimit-Remaining"] == "4"


def test_the_limit_says_when_to_come_back(city, clock):
    update_city(city, rate_limit_override=100, actor=ACTOR)
    api = make_api(city)

    assert [int(api.get("me")["RateLimit-Remaining"]) for _ in range(100)] == list(range(99, -1, -1))
    clock.shift(15)
    refused = api.get("me")
    assert error_of(refused) == (429, "RATE_LIMITED")
    assert (refused["Retry-After"], refused["RateLimit"]) == ("45", '"key";r=0;t=45')
    assert error_of(api.get("events")) == (403, "INSUFFICIENT_SCOPE")
    clock.shift(45)
    assert api.get("me").status_code == 200


def test_a_raised_limit_holds_at_once(city, clock):
    update_city(city, rate_limit_override=1, actor=ACTOR)
    api = make_api(city)
    assert [api.get("me").status_code for _ in range(3)] == [200, 429, 429]

    update_city(city, rate_limit_override=2, actor=ACTOR)

    assert [api.get("me").status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("process", ["the same", "another"])
def test_a_lowered_limit_holds_at_once_and_gives_its_whole_quota(city, clock, process):
    api = make_api(city)
    assert api.get("me")["RateLimit-Limit"] == "6000"

    update_city(city, rate_limit_override=100, actor=ACTOR)
    if process == "another":
        usage._reservations.clear()

    assert [api.get("me").status_code for _ in range(101)] == [200] * 100 + [429]


def test_plan_and_limit_are_checked_before_the_body(city, vendor, clock):
    update_city(city, rate_limit_override=1, actor=ACTOR)
    assert [vendor.post("events", b"{").status_code for _ in range(2)] == [400, 429]

    update_city(city, api_override=False, actor=ACTOR)

    assert error_of(vendor.post("events", b"{")) == (403, "NOT_ENTITLED")


def test_a_scope_that_the_body_needs_is_checked_before_the_plan(city):
    update_city(city, api_override=False, actor=ACTOR)
    api = make_api(city, "write:webhooks", "read:charging")

    def error_for(name):
        return error_of(api.post("webhook_endpoints", {"url": "https://127.0.0.1/", "events": [name]}))

    assert error_for("booking.created") == (403, "INSUFFICIENT_SCOPE")
    assert error_for("session.started") == (403, "NOT_ENTITLED")


def test_the_operators_application_is_exempt_from_the_plan(city):
    update_city(city, rate_limit_override=1, api_override=False, actor=ACTOR)
    api = make_api(city, application=make_application(city, is_operator=True))

    assert [api.get("api_keys").status_code for _ in range(3)] == [200] * 3


def test_last_use_counts_a_403_shows_at_once_and_lags_by_less_than_a_minute(city, clock):
    api = make_api(city)

    assert api.get("events").status_code == 403
    assert last_use(city, api) == timezone.now()
    for _ in range(10):
        clock.shift(17)
        api.get("me")
        assert timezone.now() - last_use(city, api) < timedelta(seconds=60)

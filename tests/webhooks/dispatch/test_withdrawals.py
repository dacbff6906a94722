"""Once a call that withdraws access has returned, nothing more starts."""

import time
from types import SimpleNamespace

import pytest
from django.db import transaction

from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from tenants.cities import update_city
from tenants.context import all_cities, city_context
from tests.support.factories import ACTOR
from tests.support.receiver import answer
from tests.support.threads import in_parallel
from tests.support.webhooks import make_endpoint, publish_many, send_due, subscribe
from webhooks.dispatch import claiming, loading, queues, withdrawals
from webhooks.endpoints.editing import delete_endpoint, disable_endpoint
from webhooks.models import Endpoint

WITHDRAWALS = {
    "revoking the last key": lambda city: revoke_key(ApiKey.objects.get(), actor=ACTOR),
    "deactivating the city": lambda city: update_city(city, actor=ACTOR, is_active=False),
    "disabling the endpoint": lambda city: disable_endpoint(Endpoint.objects.get(), actor=ACTOR),
    "deleting the endpoint": lambda city: delete_endpoint(Endpoint.objects.get(), actor=ACTOR),
}


@pytest.mark.parametrize("database_delay", [0, 0.4], ids=["quick database", "slow database"])
@pytest.mark.parametrize("withdrawal", WITHDRAWALS)
def test_at_most_one_request_starts_after_the_call_has_returned(
    transactional_db, city, vendor, receivers, monkeypatch, withdrawal, database_delay
):
    started, next_request, access_of = [], queues.EndpointQueue._next_request, loading.access_of

    def noting_the_start(queue):
        asked_at = time.monotonic()
        if request := next_request(queue):
            started.append(asked_at)
        return request

    monkeypatch.setattr(queues.EndpointQueue, "_next_request", noting_the_start)
    monkeypatch.setattr(loading, "access_of", lambda ids, **how: (access_of(ids, **how), time.sleep(database_delay))[0])
    receiver = receivers(lambda handler: time.sleep(0.02) or answer()(handler))
    subscribe(vendor, receiver.url)
    publish_many(vendor, 500)

    def withdraw():
        receiver.wait_for(2)
        with city_context(city):
            WITHDRAWALS[withdrawal](city)
        monkeypatch.setattr(loading, "access_of", access_of)
        return time.monotonic()

    _none, returned_at = in_parallel(lambda number: (send_due, withdraw)[number](), 2)

    assert len([at for at in started if at > returned_at]) <= 1


@pytest.mark.parametrize(("leased", "waits"), [(True, [queues.FRESH_SECONDS]), (False, [])])
def test_a_transaction_waits_once_and_only_if_a_loop_holds_one_of_its_endpoints(
    transactional_db, city, other_city, receiver, monkeypatch, leased, waits
):
    endpoints, foreign = [make_endpoint(city, receiver.url) for _ in range(5)], make_endpoint(other_city, receiver.url)
    with all_cities():
        claiming.lease("a loop", [endpoint.id for endpoint in [foreign, *endpoints * leased]])
    slept = []
    monkeypatch.setattr(withdrawals, "time", SimpleNamespace(monotonic=time.monotonic, sleep=slept.append))

    with city_context(city), transaction.atomic():
        for endpoint in endpoints:
            disable_endpoint(endpoint, actor=ACTOR)

    assert slept == waits

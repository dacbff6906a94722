"""Steps that run inside an installation of the product."""

import time

from django.db import connection, transaction
from django.db.models import Count

from tenants.cities import find_city
from tenants.context import all_cities, city_context
from tenants.runtime import installation
from tests.benchmarks.payloads import session
from tests.support.factories import make_city, make_key
from tests.support.webhooks import VENDOR_SCOPES, make_endpoint
from webhooks import publish
from webhooks.events.publishing import draft, publish_drafts
from webhooks.models import Delivery


def add_city(slug, urls):
    """A city whose vendor has these endpoints. Gives the vendor's key."""
    installation.prepare()
    return _add_city(slug, urls)


def add_cities(count, urls):
    installation.prepare()
    return [_add_city(f"city-{n}", urls) for n in range(count)]


def _add_city(slug, urls):
    city = make_city(slug, rate_limit_override=10**7)
    key, token = make_key(city, *VENDOR_SCOPES)
    for url in urls:
        make_endpoint(city, url, application=key.application, scopes=["read:charging"])
    return token


def add_keys(count):
    """Ten to a city."""
    installation.prepare()
    cities = [make_city(f"city-{n}") for n in range(count // 10)]
    return [make_key(city, *VENDOR_SCOPES)[1] for city in cities * 10]


def add_backlog(urls, cities, deliveries, size, prefix="city"):
    installation.prepare()
    for n in range(cities):
        _add_city(f"{prefix}-{n}", urls[n::cities])
        add_events(f"{prefix}-{n}", deliveries // len(urls), size)


def add_events(slug, count, size):
    with city_context(find_city(slug)):
        for start in range(0, count, 500):
            publish_drafts(
                [draft("session.started", session(size), livemode=True) for _ in range(min(500, count - start))]
            )


def statuses():
    with all_cities():
        return dict(Delivery.objects.values_list("status").annotate(Count("id")))


def publish_at_intervals(slug, count, seconds):
    """When each event's `publish()` was called, by event id."""
    called, start = {}, time.time()
    with city_context(find_city(slug)):
        for n in range(count):
            data = session(500)
            time.sleep(max(0, start + n * seconds - time.time()))
            now = time.time()
            called[publish("session.started", data).public_id] = now
    return called


def time_publish(slug, count, size):
    """Calls a second, each in its own transaction, and the statements in one."""
    events, statements = [session(size) for _ in range(count)], []
    with city_context(find_city(slug)):
        publish("session.started", events[0])
        with connection.execute_wrapper(lambda run, *call: statements.append(call) or run(*call)), transaction.atomic():
            publish("session.started", events[0])
        start = time.perf_counter()
        for data in events:
            publish("session.started", data)
        return count / (time.perf_counter() - start), len([s for s in statements if s[0] != "BEGIN IMMEDIATE"])

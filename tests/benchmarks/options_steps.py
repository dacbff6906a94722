"""The steps of `options` that run inside an installation."""

import time

from django.db import transaction

from tenants.cities import find_city
from tenants.context import city_context
from tests.benchmarks import product
from tests.benchmarks.payloads import session
from tests.support.factories import ACTOR, make_city
from tests.support.webhooks import make_endpoint
from webhooks.endpoints.editing import update_endpoint
from webhooks.events.publishing import draft, publish_drafts
from webhooks.models import Endpoint


def add_backlog(url, options, events):
    product.add_city("city", [url])
    with city_context(find_city("city")):
        update_endpoint(Endpoint.objects.get(), actor=ACTOR, **options)
    product.add_events("city", events, 500)


def add_mailboxes(slug, addresses):
    city = make_city(slug)
    for address in addresses:
        make_endpoint(city, address, kind="mail", language="de")


def confirm_mailboxes(slug):
    with city_context(find_city(slug)):
        Endpoint.objects.update(consent="")


def publish_to_new_city(slug, urls, options, events, size):
    city = make_city(slug)
    for url in urls:
        make_endpoint(city, url, **options)
    return publish_to_city(slug, events, size)


def publish_to_city(slug, events, size):
    """In one transaction, so that a running worker finds a backlog. Gives the processor seconds of publishing."""
    contents = [session(size) for _ in range(events)]
    with city_context(find_city(slug)), transaction.atomic():
        start = time.process_time()
        for first in range(0, events, 500):
            batch = contents[first : first + 500]
            publish_drafts([draft("session.started", data, livemode=True) for data in batch])
        return time.process_time() - start

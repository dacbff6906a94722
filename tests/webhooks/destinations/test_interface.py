"""The send loop works with any destination, and gives it the endpoint's configuration."""

from dataclasses import replace
from datetime import timedelta

from tenants.context import all_cities, city_context
from tests.support.factories import ACTOR
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, publish_many, send_due, statuses_of
from webhooks.destinations import kinds
from webhooks.destinations.config import load_configs
from webhooks.destinations.interface import Limits, Result
from webhooks.endpoints.editing import update_endpoint


def serve_with_a_notebook(monkeypatch, limits, result):
    """A kind of destination that is not HTTP. Gives the event ids of each request."""
    requests = []

    class Notebook:
        def __init__(self, config):
            self.limits = limits

        def send(self, messages, probe=""):
            requests.append([message.id for message in messages])
            return result

    monkeypatch.setitem(kinds.KINDS, "webhook", replace(kinds.WEBHOOK, destination=Notebook))
    return requests


def test_a_destination_that_takes_batches_one_at_a_time_gets_them_in_order(city, vendor, receiver, monkeypatch):
    requests = serve_with_a_notebook(monkeypatch, Limits((), max_requests=1, batch_size=10), Result(accepted=True))
    make_endpoint(city, receiver.url)
    publish_many(vendor, 25)

    send_due()

    deliveries = deliveries_of(city)
    assert [len(request) for request in requests] == [10, 10, 5]
    assert [one for request in requests for one in request] == [f"evt_{one.event_id.hex}" for one in deliveries]
    assert {(delivery.status, len(delivery.attempts)) for delivery in deliveries} == {("succeeded", 1)}


def test_retries_follow_the_destinations_own_waits(city, receiver, monkeypatch):
    requests = serve_with_a_notebook(monkeypatch, Limits((timedelta(),) * 2), Result(accepted=False))
    make_endpoint(city, receiver.url)
    publish_in(city)

    send_due()

    assert (len(requests), statuses_of(city)) == (3, ["failed"])


def test_the_configuration_is_decrypted_kept_until_it_changes_and_never_printed(city, receiver):
    endpoint = make_endpoint(city, receiver.url, headers={"X-Token": "sesame"})

    def config():
        with all_cities():
            return load_configs([endpoint.id])[endpoint.id]

    first = config()
    assert (first.url, first.secret, first.headers_json) == (receiver.url, endpoint.secret, '{"X-Token":"sesame"}')
    assert endpoint.secret not in repr(first)
    assert config() is first
    with city_context(city):
        update_endpoint(endpoint, profile="simple", actor=ACTOR)
    assert config().profile == "simple"

"""Numbered events, and reading their order back from what a receiver got."""

from tenants.context import all_cities, city_context
from tenants.models import QueuedMail
from webhooks.events.publishing import draft, publish_drafts


def publish_numbers(city, numbers, **more):
    """One event for each, in one transaction."""
    data = ({"id": str(n), "object": "session", "even": n % 2 == 0, **more} for n in numbers)
    with city_context(city):
        publish_drafts([draft("session.started", one, livemode=True) for one in data])


def bodies_in(requests):
    """Each event's body, with batches taken apart."""
    bodies = (request.json for request in requests)
    return [one for body in bodies for one in (body if isinstance(body, list) else [body])]


def numbers_in(requests):
    return [int(body["data"]["id"]) for body in bodies_in(requests)]


def first_arrivals(requests):
    return list(dict.fromkeys(body["id"] for body in bodies_in(requests)))


def feed_of(api):
    return [event["id"] for event in api.get("events", limit=500).json()["data"]]


def queued_mail():
    with all_cities():
        return list(QueuedMail.objects.all())

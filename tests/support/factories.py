import json
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from apikeys.applications import create_application
from apikeys.keys import issue_key
from apikeys.models import Application
from tenants.audit import Actor, Channel
from tenants.cities import create_city
from tenants.context import city_context
from tenants.models import Municipality, Plan

ACTOR = Actor(Channel.COMMAND, "tests")


def make_city(slug, **values):
    plan, _ = Plan.objects.get_or_create(name="Standard")
    return create_city(Municipality(slug=slug, **{"name": slug.title(), "plan": plan, **values}), actor=ACTOR)


def make_application(city, name="Vendor", **values):
    with city_context(city):
        return Application.objects.filter(name=name).first() or create_application(name, actor=ACTOR, **values)


def make_key(city, *scopes, application="Vendor", **options):
    """An `IssuedKey`. `application` is one, or the name of one to find or create."""
    if isinstance(application, str):
        application = make_application(city, application)
    with city_context(city):
        return issue_key(application, scopes, actor=ACTOR, **options)


def make_api(city, *scopes, **options):
    return Api(make_key(city, *scopes, **options))


class Api:
    """Calls the API in this process with one key: `api.post("events", {...})`."""

    base = "/api/v1"

    def __init__(self, issued):
        self.key, self.token = issued

    def request(self, method, path, body=None, *, query=None, headers=None):
        return Client().generic(
            method,
            f"{self.base}/{path}",
            b"" if body is None else body if isinstance(body, bytes) else json.dumps(body),
            content_type="application/json",
            headers={"Authorization": f"Bearer {self.token}", **(headers or {})},
            query_params=query,
        )

    def get(self, path, **query):
        return self.request("GET", path, query=query)

    def post(self, path, body=None, *, idempotency_key=None):
        return self.request("POST", path, body, headers=idempotency_key and {"Idempotency-Key": idempotency_key})

    def patch(self, path, body):
        return self.request("PATCH", path, body)

    def delete(self, path):
        return self.request("DELETE", path)


def error_of(response):
    """Status and code, for one comparison."""
    return response.status_code, response.json().get("error", {}).get("code")


def in_days(days):
    return timezone.now() + timedelta(days=days)

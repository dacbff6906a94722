"""Steps that run in a process of their own, since products are chosen at start-up. Each returns JSON."""

import html
import json
import re
from datetime import timedelta

import time_machine
from django.conf import settings
from django.test import Client
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.models import Schedule

from apikeys.models import ApiKey
from project.transit.models import Booking
from tenants.cities import find_city
from tenants.context import city_context
from tenants.models import User
from tests.support import rows
from tests.support.factories import make_api, make_city, make_key
from tests.support.people import make_member, make_operator, signed_in
from tests.support.webhooks import make_endpoint
from webhooks.models import Event


def run(step, *arguments):
    settings.ALLOWED_HOSTS.append("testserver")
    print(json.dumps(globals()[step](*arguments)))


def fill():
    city = make_city("astadt")
    make_member(city)
    make_operator()
    key = make_key(city, "read:bookings", "read:schedule", "write:charging")
    make_endpoint(city, "https://127.0.0.1/bus", application=key.key.application, events=["booking.created"])
    rows.fill(city, "marker")
    return key.token


def add_people():
    make_member(find_city("astadt"))
    make_operator()


def visit(name, start):
    """Follows the admin's links. Gives each page's status and content."""
    client, pages, waiting = signed_in(User.objects.get(username=name)), {}, [start]
    while waiting:
        if (url := waiting.pop()) not in pages:
            response = client.get(url, follow=True)
            content = response.getvalue().decode(errors="replace")
            pages[url] = response.status_code, content
            links = map(html.unescape, re.findall(rf'href="({start}[^"#]*)"', content))
            waiting += (link for link in links if "?" not in link and not link.endswith("/history/"))
    return pages


def call(token, *paths):
    answers = (Client().get(f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"}) for path in paths)
    return {path: (answer.status_code, answer.json()) for path, answer in zip(paths, answers, strict=True)}


def publish(scope, event):
    return make_api(find_city("astadt"), scope).post("events", event).status_code


def personal_data(days_ahead=0):
    """What is left after every scheduled job has run on that day."""
    with time_machine.travel(timezone.now() + timedelta(days=days_ahead)):
        for job in Schedule.objects.values_list("func", flat=True) if days_ahead else ():
            import_string(job)()
    with city_context(find_city("astadt")):
        return {
            "bookings": list(Booking.objects.values_list("phone", flat=True)),
            "events": [event.personal for event in Event.objects.filter(type="booking.created")],
            "keys": ApiKey.objects.count(),
        }

"""Steps inside the installations of `germany`."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apikeys.operator.keys import issue_operator_key
from tenants.admin.sites import operator_site
from tenants.cities import find_city
from tenants.context import all_cities, city_context
from tenants.models import QueuedMail
from tests.benchmarks.germany_rows import HANGING_TYPE, MODEL_CITY
from tests.benchmarks.growth import _cookie_of
from tests.benchmarks.product import add_events
from tests.support.factories import ACTOR
from tests.support.people import make_member, make_operator, signed_in
from tests.support.walks import admin_pages, api_routes
from webhooks.events.publishing import draft, publish_drafts
from webhooks.models import Endpoint, EndpointState

_DEVICE = {"id": "dev_1", "object": "device", "state": "error"}
_QUERIES = {
    "municipality": ["p=2", "q=city-", "q={name}", "q=nowhere", "is_active__exact=0"],
    "membership": ["q=staff-77@", "role__exact=viewer", "municipality__id__exact={city}"],
    "apikey": ["q=nothing", "may=publish", "o=5", "city_search=city-77", "municipality__id__exact={city}"],
    "auditentry": ["q=nobody", "action=key.revoked", "municipality__id__exact={city}"],
    "signinentry": ["q=nobody", "q=198.51.100.", "municipality__id__exact={city}"],
}


def _hanging_endpoints():
    return Endpoint.objects.filter(description="hang").exclude(municipality__slug=MODEL_CITY)


def start_hanging(count):
    """That many events for each endpoint that hangs. Each keeps its request open for ten seconds."""
    with all_cities():
        cities = list(_hanging_endpoints().values_list("municipality", flat=True))
    for city in cities:
        with city_context(city):
            publish_drafts([draft(HANGING_TYPE, _DEVICE, livemode=True) for _ in range(count)])


def spread_hanging(after, seconds):
    """While no worker runs: the endpoints that hang come due one by one in these seconds. Gives their number."""
    with all_cities():
        states, now = list(EndpointState.objects.filter(endpoint__in=_hanging_endpoints())), timezone.now()
        for n, state in enumerate(states):
            state.not_before = state.next_due_at = now + timedelta(seconds=after + seconds * n / len(states))
        return EndpointState.objects.bulk_update(states, ["not_before", "next_due_at"])


def add_backlog_at_once(slug, count):
    """In one transaction, so that a running worker does not begin while it is being published."""
    with transaction.atomic():
        add_events(slug, count, 500)


def queue_a_page_of_mail():
    """Showing 50 rows takes twice as long as showing two, however many cities there are."""
    with city_context(find_city(MODEL_CITY)):
        for n in range(60):
            QueuedMail.objects.create(recipient=f"vendor-{n}@vendor.example", subject="A key ends soon", body="Text")


def addresses():
    """By name, the path and the headers of each page of the operator's, and of each list in the operator API."""
    city, client, found = find_city(MODEL_CITY), signed_in(make_operator()), {}
    cookie = {"Cookie": _cookie_of(client)}
    for page in admin_pages(operator_site, city):
        name = f"{page.admin.opts.model_name if page.admin else 'operator'} {page.name}"
        if name not in found and client.get(page.url, SERVER_NAME="127.0.0.1").status_code == 200:
            found[name] = page.url, cookie
    values = {"city": city.pk, "name": find_city("city-77").name}
    for model, queries in _QUERIES.items():
        url, _ = found[f"{model} changelist"]
        found |= {f"{model} changelist ?{query}": (f"{url}?{query.format(**values)}", cookie) for query in queries}
    member = [make_member(find_city(f"city-{n}"), email="shared@district.example") for n in range(3)][-1]
    found["city chooser"] = "/admin/", {"Cookie": _cookie_of(signed_in(member))}
    found["a city's overview"] = "/admin/city/city-1/", found["city chooser"][1]
    bearer = {"Authorization": f"Bearer {issue_operator_key('Benchmark', actor=ACTOR)[1]}"}
    for route in api_routes("project.operator_api.urls"):
        if getattr(route.view, "actions", {}).get("get") == "list" and route.parameters in ([], ["slug"]):
            path = route.path(*["city-1"][: len(route.parameters)])
            found[f"API {path}"] = f"/api/operator/v1/{path}", bearer
    return found

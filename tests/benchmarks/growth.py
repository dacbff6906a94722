"""Steps inside the product that make a city with a long history."""

import random
import timeit
from datetime import timedelta
from itertools import product
from uuid import UUID

from django.db import connection
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.models import Schedule

from apikeys import scopes
from apikeys.models import Application
from apikeys.operator.keys import issue_operator_key
from project.transit.models import Booking
from tenants.admin.addresses import parse_address
from tenants.admin.display import admin_url
from tenants.admin.sites import city_site, operator_site
from tenants.cities import find_city
from tenants.context import city_context
from tenants.db import limits
from tenants.db.sql import Statement, rows
from tenants.ids import first_id_at
from tenants.models import AuditEntry, IdentityProvider, Invitation, Membership, SignInEntry
from tests.benchmarks import breadth
from tests.support.factories import ACTOR, make_key
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET
from tests.support.integrators import make_integrator
from tests.support.people import make_member, make_operator, signed_in
from tests.support.rows import fill
from tests.support.walks import admin_pages, api_routes
from webhooks.events import catalog
from webhooks.events.late_fields import search_new_events
from webhooks.events.publishing import draft, publish_drafts
from webhooks.models import Delivery, Event, Feed

_TYPES = {"UUIDField": "uuid", "ForeignKey": "uuid", "BigIntegerField": "bigint", "DateField": "date"}


def copy_row(row, **columns):
    """Insert copies of the row, with these lists as the values of these columns."""
    fields = {field.column: field for field in row._meta.concrete_fields}
    kinds = {"DateTimeField": "timestamptz", **_TYPES}
    declared = ", ".join(f"{name} {kinds.get(fields[name].get_internal_type(), 'text')}" for name in columns)
    values = ", ".join(f'{"new" if name in columns else "old"}."{name}"' for name in fields)
    Statement(
        f"INSERT INTO {row._meta.db_table} ({', '.join(map(connection.ops.quote_name, fields))}) SELECT {values} "
        f"FROM {row._meta.db_table} old, ROWS(rows: {declared}) new WHERE old.id = %(id)s"
    ).run(id=row.id, rows=rows(zip(*columns.values(), strict=True)))


@limits.patiently()
def add_history(count):
    """That many events, deliveries, audit entries, sign-ins and past bookings, over the last four weeks.

    Half of the events are of a catalogue that has personal fields.
    """
    fill(find_city("city"), "marker")
    start, step = timezone.now() - timedelta(days=28), timedelta(days=28) / count
    with city_context(find_city("city")):
        delivery = Delivery.objects.filter(status="failed", probe="").earliest("id")
        entry, booking = AuditEntry.objects.latest("id"), Booking.objects.earliest("id")
        sign_in = SignInEntry.objects.latest("id")
        Event.objects.filter(position__gt=0).update(position=None)
        for first in range(0, count, 20_000):
            numbers = range(first, min(count, first + 20_000))
            times = [start + n * step for n in numbers]
            ids = [UUID(int=first_id_at(time).int | random.getrandbits(64)) for time in times]
            statuses = random.choices(["succeeded", "failed", "held"], [97, 2, 1], k=len(ids))
            rides = [time - timedelta(days=2) for time in times]
            types = random.choices([delivery.event.type, "booking.created"], k=len(ids))
            copy_row(delivery.event, id=ids, created_at=times, type=types, position=[n + 1 for n in numbers])
            copy_row(delivery, id=ids, event_id=ids, status=statuses)
            copy_row(
                entry, id=ids, created_at=times, object_id=list(map(str, ids)), position=[2 * n + 1 for n in numbers]
            )
            copy_row(sign_in, id=ids, created_at=times, position=[2 * n + 2 for n in numbers])
            copy_row(
                Booking(id=booking.id),
                id=ids,
                updated_at=times,
                departure_at=rides,
                promised_departure_at=rides,
                occupied_until=rides,
                date=[ride.date() for ride in rides],
                trip=[f"trip-{random.randrange(500)}" for _ in ids],
                phone_digest=[random.randbytes(32).hex() for _ in ids],
            )
        Booking.objects.exclude(pk=booking.pk).update(flag="", needs_attention=False)
        Feed.objects.update_or_create(defaults={"last_position": count})
    if connection.vendor == "postgresql":  # as autovacuum would have done over those weeks
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    search_new_events()  # and a worker this


def addresses():
    """Every admin page and API list, by a name that holds across installations, each with its credentials."""
    city, found = find_city("city"), {}
    application, endpoint = _integration()
    for who, site, user in (
        ("admin", city_site, make_member(city)),
        ("integrator", city_site, make_integrator(application)),
        ("operator", operator_site, make_operator()),
    ):
        client = signed_in(user)
        cookie = {"Cookie": _cookie_of(client)}
        for page in admin_pages(site, city):
            name = f"{who} {page.admin.opts.model_name if page.admin else ''} {page.name}"
            if name not in found:  # a page may apply to some rows only, and turn the others back
                address = parse_address(page.url)
                url = str(address._replace(slug=city.slug)) if address else page.url
                if client.get(url, SERVER_NAME="127.0.0.1").status_code == 200:
                    found[name] = url, cookie
        for model, query in _ADMIN_QUERIES if site is city_site else ():
            if listed := found.get(name := f"{who} {model} changelist"):
                found[f"{name} ?{query}"] = f"{listed[0]}?{query}", cookie
    for model, query in product(("booking", "stopgroup", "trip"), ("q=stop+1", "q=nowhere")):
        url, cookie = found[f"admin {model} suggestions"]
        found[f"admin {model} suggestions ?{query}"] = f"{url}?{query}", cookie
    log = f"webhook_endpoints/{endpoint.public_id}/deliveries"
    with city_context(city):
        middle = Event.objects.filter(position=Feed.objects.get().last_position // 2).get().public_id
    bearer = {"Authorization": f"Bearer {make_key(city, *scopes.registry, application=application).token}"}
    lists = [route.path() for route in api_routes() if "GET" in route.methods and not route.parameters]
    today = timezone.now().date()
    paths = {path: path for path in (*lists, *_API_QUERIES) if path not in ("openapi.json", "feed/gtfs.zip")}
    paths |= {f"deliveries{query}": log + query for query in ("", "?status=held", "?status=cancelled")}
    paths |= {
        "deliveries?event=id": f"{log}?event={middle}",
        "deliveries?event=unused type": f"{log}?event=device.error",
        "events?after": f"events?after={middle}",
        "bookings?date": f"bookings?date={today - timedelta(days=9)}",
        "trips?date": f"trips?date={today}",
    }
    found |= {f"API {name}": (f"/api/v1/{path}", bearer) for name, path in paths.items()}
    return {f"page {name}": address for name, address in found.items()} | _operator_routes(application, endpoint)


def _operator_routes(application, endpoint):
    """Every GET. Each list's first page is asked for."""
    with city_context(application.municipality_id):
        ids = {
            "applications": application.pk,
            "api_keys": application.keys.first().pk,
            "webhook_endpoints": endpoint.public_id,
            "members": Membership.objects.first().pk,
            "invitations": Invitation.objects.first().pk,
        }
    paths = {"audit?limit=500": "audit?limit=500"}
    for route in api_routes("project.operator_api.urls"):
        if "GET" in route.methods and "openapi" not in route.template:
            resource = route.template.split("/")[2] if "id" in route.parameters else ""
            known = {"slug": "city", "name": "Standard", "id": ids.get(resource)}
            name = route.path(*(f"{{{name}}}" for name in route.parameters))
            paths[name] = route.path(*map(known.get, route.parameters))
    bearer = {"Authorization": _operator_bearer()}
    return {f"operator page {name}": (f"/api/operator/v1/{path}", bearer) for name, path in paths.items()}


def _operator_bearer():
    return f"Bearer {issue_operator_key('Benchmark', actor=ACTOR)[1]}"


def _integration():
    """The application and the endpoint that have the history."""
    with city_context(find_city("city")):
        application = Application.objects.get(name="Application marker")
        return application, application.endpoints.get(description="Endpoint marker")


def things_to_change(runs, provider_metadata):
    city, (application, endpoint) = find_city("city"), _integration()
    with city_context(city):
        booking, provider = Booking.objects.get(needs_attention=True), IdentityProvider.objects.get()
        provider.issuer, provider.metadata = provider_metadata["issuer"], provider_metadata
        provider.client_id, provider.client_secret, provider.administrator_groups = CLIENT_ID, CLIENT_SECRET, ["IT"]
        provider.save()
        subjects, example = [f"bk_{n}" for n in range(501 * runs)], catalog.find_type("booking.created").example
        publish_drafts(
            [
                draft("booking.created", {**example, "id": one, "phone": "+4915112345678"}, livemode=True)
                for one in subjects
            ]
        )
    ride = {name: str(getattr(booking, name)) for name in ("trip", "date", "from_stop", "to_stop")}
    return {
        "bearer": f"Bearer {make_key(city, *scopes.registry, application=application).token}",
        "operator": _operator_bearer(),
        "spare_keys": [make_key(city, "read:charging", application=application).key.pk for _ in range(runs)],
        "spare_members": [breadth.add_member(city, f"spare-{n}@city.example").pk for n in range(runs)],
        "largest_endpoint": breadth.largest_endpoint(),
        "subjects": subjects,
        "cookie": _cookie_of(signed_in(make_member(city, email="changes@city.example"))),
        "application": str(application.pk),
        "endpoint": endpoint.public_id,
        "endpoint_page": admin_url(endpoint).removesuffix("change/"),
        "since": (timezone.now() - timedelta(days=1)).isoformat(),
        "ride": {**ride, "phone": "0151 12345678"},
    }


def time_jobs(runs):
    """Milliseconds for each run of each recurring job, once it has caught up."""
    spans = {}
    for job in map(import_string, Schedule.objects.values_list("func", flat=True)):
        job()
        spans[f"job {job.__module__}.{job.__name__}"] = [s * 1000 for s in timeit.repeat(job, repeat=runs, number=1)]
    return spans


def _cookie_of(client):
    return client.cookies.output(attrs=[], header="").strip()


_ADMIN_QUERIES = [
    ("delivery", "status__exact=failed"),
    ("delivery", "status__exact=cancelled"),
    ("delivery", "type=device.error"),
    ("auditentry", "action=key.revoked"),
    ("auditentry", "q=nobody"),
    ("signinentry", "event__exact=locked_out"),
    ("signinentry", "q=nobody"),
]
_API_QUERIES = ["events?type=device.error", "bookings?status=cancelled", "bookings?updated_since=2000-01-01T00:00:00Z"]

"""Fills PostgreSQL with many cities, by copying the rows that the product has made for one."""

from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from apikeys.models import ApiKey, KeyUsage
from project.transit.models import Booking, Timetable
from tenants.context import all_cities, city_context
from tenants.db import limits
from tenants.models import AuditEntry, Invitation, Membership, Municipality, SignInEntry
from tests.support.factories import make_city, make_key
from tests.support.rows import FILLERS
from tests.support.webhooks import fail, make_endpoint, publish_in
from webhooks.events.feed import assign_positions
from webhooks.models import Delivery, Endpoint, EndpointState, Feed, HourlyStatistics

MODEL_CITY = "model"
HANGING_TYPE = "device.error"
_HOURS_AGO = [600, 300, 100, 40, 9, 3]
"""When each endpoint had an event. For those that wait for a retry, the last two have not arrived."""


class Numbers:
    """Germany's proportions. Of the endpoints, the first ones wait, the next ones hang, and the rest are well."""

    def __init__(self, cities):
        self.cities, self.applications = cities, 2 * cities
        self.keys, self.endpoints, self.waiting, self.hanging = (
            round(count * cities / 11_000) for count in (50_000, 30_000, 20_000, 500)
        )


def copy(row, count, **columns):
    """Insert `count` copies. `columns` are SQL in terms of the copy's number `n`, and `old` is the row."""
    meta = row._meta
    names = [field.column for field in meta.concrete_fields if field is not meta.auto_field or "id" in columns]
    assert columns.keys() <= set(names), columns.keys() - set(names)
    values = ", ".join(columns.get(name, f'old."{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {meta.db_table} ({', '.join(map(connection.ops.quote_name, names))}) SELECT {values} "
            f"FROM {meta.db_table} old, generate_series(0, {count - 1}) n WHERE old.{meta.pk.column} = '{row.pk}'"
        )


def _id(kind, number, hours_ago="1000"):
    """SQL for an id that sorts by time, and is the same wherever it is worked out."""
    milliseconds = f"(extract(epoch FROM now())::bigint - ({hours_ago}) * 3600) * 1000 + ({number})"
    return f"(lpad(to_hex({milliseconds}), 12, '0') || left(md5('{kind}' || ({number})), 20))::uuid"


def _city(number, numbers):
    return f"md5('city' || (({number}) % {numbers.cities}))::uuid"


def _hours_ago(hours):
    return f"now() - ({hours}) * interval '1 hour'"


@limits.patiently()
def add_cities(cities, urls):
    """`urls` has one for each of "fast", "failing" and "hang". Nothing is due afterwards."""
    numbers, model = Numbers(cities), _model_city(urls)
    with city_context(model), transaction.atomic():
        steps = [step(numbers) for step in (_cities, _people, _keys, _endpoints, _history, _audit_log, _buses)]
        copies = [one for step in steps for one in step]
        with all_cities():
            for row, count, columns in copies:
                copy(row, count, **columns)
            connection.check_constraints()
    with connection.cursor() as cursor:  # as autovacuum would have done over the weeks
        cursor.execute("VACUUM ANALYZE")


def _model_city(urls):
    city = make_city(MODEL_CITY)
    with city_context(city):
        for filler in FILLERS:
            if filler.__name__ != "webhooks":  # its endpoints lead to no receiver of ours
                filler(city, "marker")
    vendor = make_key(city, "read:charging", "write:charging", "write:webhooks").key.application
    for name, url in urls.items():
        events = [HANGING_TYPE if name == "hang" else "session.*"]
        make_endpoint(city, url, description=name, application=vendor, scopes=["read:charging"], events=events)
    publish_in(city)
    with city_context(city):
        assign_positions()
        for endpoint in Endpoint.objects.exclude(description="hang"):
            fail(endpoint, excerpt="Service Unavailable")
        KeyUsage.objects.get_or_create(key=vendor.keys.get())
    return city


def _cities(numbers):
    names = {"slug": "'city-' || n", "name": "initcap(translate(left(md5('' || n), 9), '0123456789', 'ghilmnorst'))"}
    yield Municipality.objects.get(), numbers.cities, {"id": _city("n", numbers), **names}


def _people(numbers):
    """Two members for each city, and an open invitation for every tenth, but enough to fill a page."""
    member, city = Membership.objects.select_related("user").get(), {"municipality_id": _city("n", numbers)}
    user, address = "1000 + n", "'staff-' || n || '@city.example'"
    yield member.user, 2 * numbers.cities, {"id": user, "username": address, "email": address}
    yield member, 2 * numbers.cities, {**city, "user_id": user}
    invitations = max(numbers.cities // 10, 60)
    yield Invitation.objects.get(), invitations, {**city, "id": _id("invitation", "n"), "email": address}


def _keys(numbers):
    """Each city's first key publishes. A tenth are revoked, and one in fifty ends soon, which a mail has told."""
    key, city = ApiKey.objects.get(application__name="Vendor"), {"municipality_id": _city("n", numbers)}
    key_id, end = "left(md5('key' || n), 16)", "CASE WHEN n % 50 = 1 THEN now() + interval '9 days' END"
    application = {"id": _id("application", "n"), "name": f"'Vendor ' || n / {numbers.cities}"}
    yield key.application, numbers.applications, city | application
    columns = {
        "id": key_id,
        "application_id": _id("application", f"n % {numbers.applications}"),
        "digest": "md5('a' || n) || md5('b' || n)",
        "scopes": f"CASE WHEN n < {numbers.cities} THEN old.scopes ELSE old.scopes - 'write:charging' END",
        "approved_scopes": f"CASE WHEN n < {numbers.cities} THEN old.approved_scopes ELSE '[]' END",
        "created_at": f"{_hours_ago(1000)} + n * interval '1 minute'",
        "revoked_at": f"CASE WHEN n >= {numbers.applications} AND n % 5 = 4 THEN {_hours_ago(50)} END",
        "expires_at": end,
        "announced_end": end,
    }
    yield key, numbers.keys, city | columns
    yield KeyUsage.objects.get(key=key), numbers.keys, {**city, "key_id": key_id, "last_used_at": _hours_ago("n % 900")}


def _retry_time(endpoint):
    return f"now() + interval '2 hours' + ({endpoint}) * interval '1 second'"


def _endpoints(numbers):
    """Those that wait have failed for nine hours. One in a hundred has not had its warning by mail yet."""
    waits, hangs = f"n < {numbers.waiting}", f"n < {numbers.waiting + numbers.hanging}"
    name = f"CASE WHEN {waits} THEN 'failing' WHEN {hangs} THEN 'hang' ELSE 'fast' END"
    models = f"FROM webhooks_endpoint WHERE municipality_id = old.municipality_id AND description = {name}"
    endpoint, city = Endpoint.objects.get(description="fast"), {"municipality_id": _city("n", numbers)}
    columns = {
        "id": _id("endpoint", "n"),
        "application_id": _id("application", f"n % {numbers.applications}"),
        "description": name,
        **{column: f"(SELECT {column} {models})" for column in ("url", "events")},
    }
    yield endpoint, numbers.endpoints, city | columns
    state = {
        "endpoint_id": _id("endpoint", "n"),
        "next_due_at": f"CASE WHEN {waits} THEN {_retry_time('n')} END",
        "one_at_a_time": waits,
        "gave_up": "FALSE",
        "last_success_at": _hours_ago(f"CASE WHEN {waits} THEN 40 ELSE 3 END"),
        "failing_since": f"CASE WHEN {waits} THEN {_hours_ago(9)} END",
        "last_failure_at": f"CASE WHEN {waits} THEN {_hours_ago(1)} END",
        "warned_at": f"CASE WHEN {waits} AND n % 100 > 0 THEN {_hours_ago(7)} END",
    }
    yield EndpointState.objects.get(pk=endpoint.pk), numbers.endpoints, city | state


def _history(numbers):
    """Six events for each endpoint, with their deliveries and statistics."""
    delivery = Delivery.objects.select_related("event").get(endpoint__description="fast")
    count, endpoint, nth = len(_HOURS_AGO) * numbers.endpoints, f"n % {numbers.endpoints}", f"n / {numbers.endpoints}"
    hours = f"(ARRAY{_HOURS_AGO})[1 + {nth}]"
    waits = f"({endpoint} < {numbers.waiting} AND {hours} < 10)"
    city, per_city = {"municipality_id": _city(endpoint, numbers)}, numbers.endpoints // numbers.cities + 1
    position = f"1 + {nth} * {per_city} + {endpoint} / {numbers.cities}"
    event = {"id": _id("event", "n", hours), "created_at": _hours_ago(hours), "position": position}
    yield delivery.event, count, city | event
    feed = {"municipality_id": _city("n", numbers), "last_position": str(len(_HOURS_AGO) * per_city)}
    yield Feed.objects.get(), numbers.cities, feed
    city["endpoint_id"] = _id("endpoint", endpoint)
    columns = {
        "id": _id("delivery", "n", hours),
        "event_id": event["id"],
        "status": f"CASE WHEN {waits} THEN 'pending' ELSE 'succeeded' END",
        "next_attempt_at": f"CASE WHEN {waits} THEN {_retry_time(endpoint)} END",
        "failures": f"4 * {waits}::int",
    }
    yield delivery, count, city | columns
    sums = {"succeeded": f"(NOT {waits})::int", "retried": f"4 * {waits}::int", "failed": "0", "duration_ms": "40"}
    hour = {"hour": f"date_trunc('hour', {_hours_ago(hours)})"}
    yield HourlyStatistics.objects.get(endpoint=delivery.endpoint_id), count, city | hour | sums


def _audit_log(numbers):
    sign_in = {"id": _id("sign-in", "n", "100"), "municipality_id": _city("n", numbers)}
    yield SignInEntry.objects.latest("id"), 4 * numbers.cities, sign_in
    columns = {"id": _id("entry", "n"), "municipality_id": _city("n", numbers), "object_id": "md5('' || n)"}
    yield AuditEntry.objects.filter(action="key.issued").latest("id"), 10 * numbers.cities, columns


def _buses(numbers):
    """Every tenth city has a timetable, and ten bookings from the past days."""
    count, booking = numbers.cities // 10, Booking.objects.get()
    timetable = Timetable.objects.get(is_current=True)
    yield timetable, count, {"municipality_id": _city("n", numbers)}
    past = f"'{timezone.now() - timedelta(days=4)}'"
    columns = {
        "id": _id("booking", "n"),
        "municipality_id": _city(f"n % {count}", numbers),
        "needs_attention": "FALSE",
        "flag": "''",
        **dict.fromkeys(("departure_at", "promised_departure_at", "occupied_until"), past),
        **{field.column: "NULL" for field in booking._meta.concrete_fields if field.is_relation and field.null},
    }
    yield booking, 10 * count, columns

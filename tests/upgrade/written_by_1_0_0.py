"""Fills an installation as its users would have, and prints what they would know of it, as JSON.

This script runs inside a copy of version 1.0.0. Its imports, `tests.support` included, name that version's modules,
so they must stay as they are when a module moves.
"""

# ruff: noqa: E402

import json
import sys
from datetime import date, timedelta

import django

django.setup()

from django.conf import settings
from django.utils import timezone

from apikeys.applications import update_application
from apikeys.keys import revoke_key, rotate_key
from project.transit.gtfs import uploads
from project.transit.timetable.sample import install_sample
from tenants import installation
from tenants.accounts import invitations, sign_in, two_factor
from tenants.cities import update_city
from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support import feeds, people
from tests.support.factories import ACTOR, Api, in_days, make_api, make_application, make_city
from tests.support.webhooks import VENDOR_SCOPES, publish_in, send_due, subscribe
from webhooks.models import Delivery

RECEIVER = sys.argv[1]
DAY = date.fromordinal(timezone.now().toordinal() + 3)
BUS_SCOPES = ("read:schedule", "read:vehicles", "read:bookings:pii", "write:bookings")


def made(response):
    assert response.status_code < 300, response.json()
    return response.json()


def write_people(city, other_city):
    clerk = people.make_member(city, email="clerk@astadt.example")
    for one in (city, other_city):
        people.make_member(one, email="advisor@county.example")
    viewer = people.make_member(city, "viewer")
    codes = people.enrol(clerk)
    two_factor.verify(clerk, codes[0])
    people.make_operator()
    session = people.signed_in(clerk).cookies[settings.SESSION_COOKIE_NAME].value
    sign_in.request_password_reset(viewer.email)
    with city_context(city):
        invitations.invite("newcomer@astadt.example", "viewer", actor=ACTOR)
    update_city(city, name="Ölhafen", actor=ACTOR)
    return {
        "session": {settings.SESSION_COOKIE_NAME: session},
        "used_recovery_code": codes[0],
        "recovery_code": codes[1],
        "password": people.PASSWORD,
        "app_secret": people.SECRET,
        "reset_link": people.mailed_links(viewer.email)[0],
        "invitation_link": people.mailed_links("newcomer@astadt.example")[0],
    }


def write_keys(city):
    application = make_application(city, "Ladenetz", agreement_reference="AVV 7", agreement_ends_at=in_days(300))
    scopes = (*VENDOR_SCOPES, *BUS_SCOPES, "read:bikes", "write:fleet")
    first = make_api(city, *scopes, application=application, expires_at=in_days(200))
    keys = {
        "predecessor": first,
        "revoked": make_api(city, "read:charging", application=application),
        "test": make_api(city, *VENDOR_SCOPES, application=application, livemode=False),
    }
    with city_context(city):
        keys["vendor"] = Api(rotate_key(first.key, actor=ACTOR))
        revoke_key(keys["revoked"].key, reason="Lost with a laptop", actor=ACTOR)
        update_application(application, name="Ladenetz Süd", contact_email="it@vendor.example", actor=ACTOR)
    return keys


def write_webhooks(city, api):
    """One event is delivered, one waits for its retry and one for its first attempt. Two are held."""

    def publish(name):
        event = {"type": "session.started", "data": {"id": name, "object": "session"}, "external_id": name}
        return made(api.post("events", event))

    options = {"events": ["session.*"], "headers": {"X-Token": "sesame"}}
    endpoints = {name: subscribe(api, f"{RECEIVER}/{name}", description=name, **options) for name in ("open", "paused")}
    events = {"delivered": publish("ses_delivered")}
    send_due()
    made(api.get("events"))  # This event now has a position in the feed, and the later ones have none.

    made(api.patch(endpoints["paused"]["path"], {"status": "disabled"}))
    events["retried"] = publish("ses_retried")
    send_due()  # The receiver refuses this one.
    with city_context(city):
        assert Delivery.objects.filter(status="pending", failures=1).update(next_attempt_at=timezone.now()) == 1
    endpoints["open"]["new_secret"] = made(api.post(f"{endpoints['open']['path']}/rotate_secret"))["secret"]
    events["waiting"] = publish("ses_waiting")
    publish_in(city, "session.updated")
    return {"endpoints": endpoints, "events": events}


def write_timetable_and_bookings(city, api):
    """After a change of timetable, one booking is as it was, one is rescheduled, and one has lost its trip."""
    days = f"week,1,1,1,1,1,1,1,{DAY - timedelta(days=9):%Y%m%d},{DAY + timedelta(days=90):%Y%m%d}"
    calendar = {"calendar": f"{feeds.FEED['calendar'].splitlines()[0]}\n{days}\n"}
    feeds.import_feed(city, **calendar, **feeds.trips_at(same=0, moved=20, gone=50))
    bookings = [book(api, trip=trip, from_stop="A", to_stop="C") for trip in ("same", "moved", "gone", "same")]
    made(api.post(f"bookings/{bookings[-1]['id']}/cancel"))
    feeds.import_feed(city, **calendar, **feeds.trips_at(same=0, moved=25))
    with city_context(city):
        uploads.upload_feed("next.zip", feeds.zipped(feeds.feed_files(**calendar)), actor=ACTOR)
    uploads.read_uploads()
    return bookings


def write_on_demand_service(city, api):
    with city_context(city):
        install_sample(actor=ACTOR)
    book(api, trip="R2-abend", from_stop="bahnhof", to_stop="muehle", pickup_time=f"{DAY}T19:30:00Z")


def book(api, **ride):
    return made(api.post("bookings", {"date": str(DAY), "phone": "+4915112345678", "name": "Fahrgast", **ride}))


installation.prepare()
settings.ALLOWED_HOSTS.append("testserver")
city, other_city = make_city("astadt"), make_city("bedorf", rate_limit_override=5000)
facts = write_people(city, other_city)
keys = write_keys(city) | {
    "other_city": make_api(
        other_city, *BUS_SCOPES, application=make_application(other_city, agreement_reference="AVV 8")
    )
}
vendor = keys["vendor"]
facts["bike"] = made(vendor.post("bikes", {"station": "Mühlentor"}, idempotency_key="first bike"))
facts["bookings"] = write_timetable_and_bookings(city, vendor)
write_on_demand_service(other_city, keys["other_city"])
facts |= write_webhooks(city, vendor)

bus = ["me", "stops", "lines", "trips", "vehicles", "bookings"]
logs = [f"{endpoint['path']}/deliveries" for endpoint in facts["endpoints"].values()]
routes = {"vendor": [*bus, "api_keys", "bikes", "webhook_endpoints", *logs], "other_city": bus, "test": ["me"]}
facts["answers"] = {name: {route: made(keys[name].get(route)) for route in routes[name]} for name in routes}
facts["keys"] = {name: api.token for name, api in keys.items()}
with city_context(city):
    facts["audit"] = {str(entry.id): entry.object_name for entry in AuditEntry.objects.all()}
print(json.dumps(facts))

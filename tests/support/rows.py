"""One row of every model, so that the tests which walk all pages and routes have something to find.

To cover a new model, add a function here. Put `marker` into every text that a page or a route could show, and
`personal(marker)` into what viewers must not see. A page that needs a certain state needs a row in that state.
"""

from datetime import timedelta

from django.utils import timezone

from apikeys.applications import create_application
from apikeys.keys import issue_key, revoke_key, rotate_key
from apikeys.models import Application
from apikeys.operator.keys import issue_operator_key
from project.transit import fleet
from project.transit.bookings.booking import book
from project.transit.gtfs.exports import current_export
from project.transit.models import Booking, FeedUpload, Line, Service, Stop, StopGroup, Trip
from project.transit.models.timetable import WEEKDAYS
from project.transit.timetable import editing, versions
from project.transit.timetable.calls import Call
from project.transit.timetable.comparison import compare
from tenants.accounts import portal, record
from tenants.accounts.invitations import invite
from tenants.cities import update_city
from tenants.context import city_context
from tenants.models.sign_ins import IdentityProvider
from tests.support.factories import ACTOR
from tests.support.people import enrol, make_member
from tests.support.webhooks import fail
from webhooks import publish
from webhooks.endpoints.editing import create_endpoint, disable_endpoint, rotate_secret
from webhooks.endpoints.receiver_check import start_check
from webhooks.events.feed import assign_positions

FILLERS = []


def fill(city, marker):
    """`marker` is made of lower-case letters. A city may be filled again with another."""
    with city_context(city):
        for filler in FILLERS:
            filler(city, marker)


def personal(marker):
    return f"personal{marker}"


@FILLERS.append
def people(city, marker):
    colleague = make_member(city, email=f"colleague@{marker}.example")
    enrol(colleague)
    invite(f"newcomer@{marker}.example", "viewer", actor=ACTOR)
    portal.make_link(f"visitor@{marker}.example", "viewer", f"https://{marker}.example/", actor=ACTOR)
    record.in_city(f"{personal(marker)}@home.example", "succeeded", "portal", "192.0.2.7")
    metadata = dict.fromkeys(["issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"], "https://127.0.0.1/")
    IdentityProvider.objects.get_or_create(
        defaults={
            "issuer": f"https://127.0.0.1/{marker}",
            "client_id": marker,
            "client_secret": personal(marker),
            "metadata": metadata,
        }
    )
    update_city(city, actor=ACTOR, name=f"Stadt {marker}")


@FILLERS.append
def access(city, marker):
    application = create_application(
        f"Application {marker}",
        actor=ACTOR,
        contact_email=f"{personal(marker)}@vendor.example",
        agreement_reference=f"AVV {marker}",
    )
    key = issue_key(application, ["read:charging", "read:participation"], actor=ACTOR).key
    rotate_key(key, actor=ACTOR, expires_at=timezone.now() + timedelta(days=5))
    revoke_key(issue_key(application, [], actor=ACTOR).key, actor=ACTOR, reason=f"Reason {marker}")
    issue_operator_key("Backend", actor=ACTOR)  # it belongs to no city, so it has no marker


@FILLERS.append
def webhooks(city, marker):
    """Nothing is sent: the failure is written as the send loop would."""
    application = Application.objects.get(name=f"Application {marker}")
    url = f"https://127.0.0.1/{personal(marker)}"  # a path may hold a token
    endpoint = create_endpoint(
        url=url,
        description=f"Endpoint {marker}",
        application=application,
        scopes=["read:charging"],
        headers={f"X-{marker}": personal(marker)},
        key_id=application.keys.earliest("created_at").id,
        actor=ACTOR,
    )
    secret = personal(marker)
    options = {
        "ordered": True,
        "filter": {"data.state": [marker]},
        "template": f'{{"token": "{secret}"}}',
        "auth": {"type": "oauth2", "token_url": url, "client_id": secret, "client_secret": secret},
    }
    disable_endpoint(create_endpoint(url=url, description=f"Paused {marker}", actor=ACTOR, **options), actor=ACTOR)
    chat = {"kind": "teams", "language": "de", "events": ["device.error"]}
    create_endpoint(url=url, description=f"Chat {marker}", actor=ACTOR, **chat)
    for event_type in ("session.started", "session.updated"):
        publish(event_type, {"id": f"ses_{marker}", "object": "session", "state": marker})
    assign_positions()  # or the ordered endpoint's page would be the first to read the feed, and do it
    fail(endpoint, excerpt=f"Answer {marker}")
    start_check(rotate_secret(endpoint, actor=ACTOR), actor=ACTOR)


@FILLERS.append
def bus(city, marker):
    place = {"latitude": 50, "longitude": 9}
    stops = [editing.save_part(Stop(), {"name": f"Stop {n} {marker}", **place}, actor=ACTOR) for n in "AB"]
    editing.save_group(StopGroup(), {"name": f"Area {marker}"}, stops, actor=ACTOR)
    day = timezone.now().date() + timedelta(days=2)
    days = {"name": f"Daily {marker}", "start_date": day, "end_date": day, **dict.fromkeys(WEEKDAYS, True)}
    service = editing.save_service(Service(), days, {}, actor=ACTOR)
    line = editing.save_line(Line(), {"long_name": f"Line {marker}"}, actor=ACTOR)
    calls = tuple(Call(n, stop.code) for n, stop in enumerate(stops))
    trip = editing.save_trip(Trip(), {"line": line, "service": service}, calls, [36000] * 4, actor=ACTOR)
    fleet.change_line_settings(line, vehicle=fleet.add_vehicle(name=f"Bus {marker}", actor=ACTOR), actor=ACTOR)
    current_export()

    ride = {"trip": trip.code, "date": day, "from_stop": stops[0].code, "to_stop": stops[1].code}
    booking = book(**ride, phone="0151 12345678", name=personal(marker), actor=ACTOR)
    Booking.objects.filter(pk=booking.pk).update(flag=Booking.Flag.RESCHEDULED, needs_attention=True)

    draft = versions.new_draft()
    draft.timezone = trip.timetable.timezone
    draft.save()
    report = {"changes": compare(trip.timetable, draft), "compared_with": "", "warnings": [marker]}
    FeedUpload.objects.create(name=f"{marker}.zip", status=FeedUpload.Status.READY, timetable=draft, report=report)

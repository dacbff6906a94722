"""Steps that run inside an installation whose city has a generated feed."""

import random
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from project.transit.bookings import phones
from project.transit.bookings.rides import connection_on
from project.transit.gtfs import uploads
from project.transit.models import Booking, Trip
from project.transit.timetable.calls import load_calls
from project.transit.timetable.lookup import load_ride_ends
from project.transit.timetable.sample import install_sample
from project.transit.timetable.versions import current_timetable
from tenants.cities import find_city
from tenants.context import city_context
from tenants.db.inserts import insert
from tests.support.admin import in_admin
from tests.support.factories import ACTOR, make_city, make_key
from tests.support.people import make_member, signed_in
from tests.support.webhooks import make_endpoint

PHONE = "+4915112345678"


def add_bookings(count, days):
    """Each between two random stops of a random trip. They are stored directly, which saves minutes."""
    timetable = current_timetable()
    trips = list(Trip.objects.filter(timetable=timetable).select_related("line"))
    calls = load_calls(trip.pattern_id for trip in trips)
    ends = load_ride_ends(timetable, (call.stop for pattern in calls.values() for call in pattern))
    passenger = {"name": "Fahrgast", "phone": PHONE, "phone_digest": phones.digest(PHONE), "sms_status": "sent"}
    bookings = []
    for n in range(count):
        trip = random.choice(trips)
        stops = [ends[call.stop] for call in sorted(random.sample(calls[trip.pattern_id], 2))]
        ride = connection_on(timetable, trip, calls[trip.pattern_id], days[n % len(days)], *stops).ride()
        bookings.append(Booking(**ride.facts(), promised_departure_at=ride.earliest, **passenger))
    insert(bookings)


def prepare(count, feed, receiver):
    """Books, uploads the next feed, and sets up a second city. Gives the addresses and credentials."""
    city, other = find_city("city"), make_city("other", rate_limit_override=10**7)
    days = [timezone.localdate() + timedelta(days=n) for n in range(2, 12)]
    key, _token = make_key(city, "read:bookings", "write:webhooks")
    make_endpoint(city, receiver, application=key.application, scopes=["read:bookings"])
    with city_context(city), Path(feed).open("rb") as content:
        add_bookings(count, days)
        upload = uploads.upload_feed("next.zip", content, actor=ACTOR)
    uploads.read_uploads()
    with city_context(other):
        install_sample(actor=ACTOR)
    ride = {"trip": "R1-0900", "date": str(days[0]), "from_stop": "rathaus", "to_stop": "waldbad", "phone": PHONE}
    return {
        "cookies": {name: cookie.value for name, cookie in signed_in(make_member(city)).cookies.items()},
        "day_list": in_admin(city, f"transit/booking/day/?date={days[0]}"),
        "search": in_admin(city, "transit/booking/?q=nobody"),
        "apply": in_admin(city, f"transit/feedupload/{upload.pk}/apply/"),
        "other": {"bearer": f"Bearer {make_key(other, 'write:bookings').token}", "ride": ride},
    }

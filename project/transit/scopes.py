from functools import partial

from django.utils.translation import gettext_lazy as _

from apikeys.scopes import Scope

READ_SCHEDULE = "read:schedule"
READ_BOOKINGS = "read:bookings"
READ_PHONES = "read:bookings:pii"
WRITE_BOOKINGS = "write:bookings"
READ_VEHICLES = "read:vehicles"

_scope = partial(Scope, product="transit")

SCOPES = (
    _scope(READ_SCHEDULE, _("Read the timetable"), _("Stops, lines, trips, free seats and the GTFS feed.")),
    _scope(
        READ_BOOKINGS,
        _("Read bookings"),
        _("All of the city’s bookings with their day, stops and times, but no names and no phone numbers."),
    ),
    _scope(
        READ_PHONES,
        _("Read bookings with phone numbers"),
        _("Adds the phone number of every passenger. Needs a data processing agreement with the recipient."),
        implies=(READ_BOOKINGS,),
        personal=True,
    ),
    _scope(
        WRITE_BOOKINGS,
        _("Book and cancel rides"),
        _("Book for passengers, who then get an SMS, and cancel the bookings that this application made."),
    ),
    _scope(READ_VEHICLES, _("Read vehicles"), _("Vehicles with their licence plate, seats and id in other systems.")),
)

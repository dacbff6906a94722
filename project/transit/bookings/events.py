"""A booking as integrators see it, in the API and in events alike."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from apikeys.api.fields import ObjectField, PublicIdField, TimestampField
from project.transit.models import Booking
from project.transit.timetable.clock import local_text
from project.transit.timetable.storage import batched
from tenants import products
from webhooks.events.publishing import draft, publish_drafts


class RideTimeField(serializers.DateTimeField):
    """A time of the ride, with the timetable's offset."""

    def get_attribute(self, instance: Booking) -> Any:
        at: datetime | None = getattr(instance, str(self.source))
        return local_text(at, instance.zone)


class BookingSerializer(serializers.Serializer[Any]):
    id = PublicIdField(Booking.ID_PREFIX)
    object = ObjectField("booking")
    livemode = serializers.BooleanField()
    status = serializers.ChoiceField(Booking.Status.values)
    trip = serializers.CharField()
    line = serializers.CharField()
    date = serializers.DateField(help_text="The service day.")
    from_stop = serializers.CharField()
    to_stop = serializers.CharField()
    pickup_time = RideTimeField(allow_null=True, help_text="As requested, if it was.")
    departure_at = RideTimeField()
    promised_departure_at = RideTimeField(help_text="The departure that the passenger was last told.")
    arrival_at = RideTimeField(allow_null=True, help_text="Null where the ride ends within a service window.")
    passengers = serializers.IntegerField()
    wheelchairs = serializers.IntegerField()
    phone = serializers.CharField(
        required=False, allow_null=True, help_text="Only with `read:bookings:pii`. E.164; null once erased."
    )
    flag = serializers.ChoiceField(
        Booking.Flag.values, allow_null=True, help_text="How the ride differs from what the passenger was told."
    )
    sms_status = serializers.ChoiceField(Booking.Sms.values, help_text="Of the latest SMS to the passenger.")
    version = serializers.IntegerField(help_text="Rises with each change.")
    created_at = TimestampField()
    updated_at = TimestampField()
    cancelled_at = TimestampField(allow_null=True)

    def to_representation(self, instance: Booking) -> dict[str, Any]:
        return _shown(instance, with_phone=bool(self.context.get("with_phone")))


@cache
def _steps() -> list[tuple[str, Callable[[Booking], Any], Callable[[Any], Any]]]:
    """How to read and to show each field. DRF works that out for every booking, at several times the cost."""
    own = (RideTimeField, ObjectField)
    return [
        (name, field.get_attribute if isinstance(field, own) else attrgetter(name), field.to_representation)
        for name, field in BookingSerializer().fields.items()
        if name != "phone"
    ]


def _shown(booking: Booking, *, with_phone: bool) -> dict[str, Any]:
    data = {name: None if (value := read(booking)) is None else show(value) for name, read, show in _steps()}
    data["flag"] = booking.flag or None
    if with_phone:
        data["phone"] = booking.phone or None
    return data


def announce(event_type: str, bookings: Iterable[Booking]) -> None:
    """The catalogue marks `phone` as personal, so only those who may read it get it."""
    if products.is_switched_off(__name__):  # the type is unknown then, or another catalogue's
        return
    by_mode: dict[bool, list[Booking]] = {True: [], False: []}
    for booking in bookings:
        by_mode[booking.livemode].append(booking)
    for livemode, of_mode in by_mode.items():
        for batch in batched(of_mode):
            shown = (_shown(booking, with_phone=bool(booking.phone)) for booking in batch)
            publish_drafts([draft(event_type, data, livemode=livemode) for data in shown])


def revise(booking: Booking, event_type: str, **values: Any) -> None:
    """Save the next version of a locked booking, and announce it."""
    values.update(version=booking.version + 1, updated_at=timezone.now())
    for name, value in values.items():
        setattr(booking, name, value)
    booking.save(update_fields=values)
    announce(event_type, [booking])

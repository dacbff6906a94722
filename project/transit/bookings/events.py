"""A booking as integrators see it, in the API and in events alike."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from apikeys.api.fields import ObjectField, PublicIdField, TimestampField
from project.transit.models import Booking
from project.transit.timetable.clock import local_text
from project.transit.timetable.storage import batched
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

    @cached_property
    def _steps(self) -> list[tuple[str, Callable[[Booking], Any], Callable[[Any], Any]]]:
        own = (RideTimeField, ObjectField)
        return [
            (name, field.get_attribute if isinstance(field, own) else attrgetter(name), field.to_representation)
            for name, field in self.fields.items()
            if name != "phone" or self.context.get("with_phone")
        ]

    def to_representation(self, instance: Booking) -> dict[str, Any]:
        """DRF's own loop finds out anew for each value how to get it, which takes twice as long as the rest."""
        data: dict[str, Any] = {}
        for name, read, show in self._steps:
            data[name] = None if (value := read(instance)) is None else show(value)
        return data | {name: None for name in ("flag", "phone") if data.get(name) == ""}


@cache
def _serializer(*, with_phone: bool) -> BookingSerializer:
    """Making a serializer costs several times as much as using it."""
    return BookingSerializer(context={"with_phone": with_phone})


def announce(event_type: str, bookings: Iterable[Booking]) -> None:
    """The catalogue marks `phone` as personal, so only those who may read it get it."""
    by_mode: dict[bool, list[Booking]] = {True: [], False: []}
    for booking in bookings:
        by_mode[booking.livemode].append(booking)
    for livemode, of_mode in by_mode.items():
        for batch in batched(of_mode):
            shown = (_serializer(with_phone=bool(booking.phone)).to_representation(booking) for booking in batch)
            publish_drafts([draft(event_type, data, livemode=livemode) for data in shown])


def revise(booking: Booking, event_type: str, **values: Any) -> None:
    """Save the next version of a locked booking, and announce it."""
    values.update(version=booking.version + 1, updated_at=timezone.now())
    for name, value in values.items():
        setattr(booking, name, value)
    booking.save(update_fields=values)
    announce(event_type, [booking])

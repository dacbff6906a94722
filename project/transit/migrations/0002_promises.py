"""Gives each booking its promise, and each queued SMS its text."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db import migrations, models


def recall_promises(apps: Any, schema_editor: Any) -> None:
    """A moved booking has lost the time that the passenger knows, but its audit entries are named after it."""
    bookings, entries = (apps.get_model(*name).objects for name in (("transit", "Booking"), ("tenants", "AuditEntry")))
    bookings.update(promised_departure_at=models.F("departure_at"))
    for city, key in set(entries.filter(action="booking.flagged").values_list("municipality", "object_id")):
        booking = bookings.get(pk=key)
        flag, told_off, promised = "", False, booking.departure_at
        for entry in entries.filter(municipality=city, object_id=key).order_by("id"):
            if entry.action == "booking.flagged":
                flag = entry.after["flag"]
            elif entry.action in ("booking.created", "booking.handled"):
                told_off = flag == "not_served"
                promised = promised if told_off else _departure_in(entry.object_name, booking)
        bookings.filter(pk=key).update(promised_departure_at=promised, told_off=told_off)
    apps.get_model("transit", "Timetable").objects.update(reviewed_revision=0)  # has a worker derive the flags anew


def _departure_in(name: str, booking: Any) -> Any:
    """The name ends with the departure, to the minute."""
    zone, style = ZoneInfo(booking.timezone), "%d.%m.%Y %H:%M"
    if name.endswith(booking.departure_at.astimezone(zone).strftime(style)):
        return booking.departure_at
    return datetime.strptime(name.rpartition(", ")[2], style).replace(tzinfo=zone)


def write_texts(apps: Any, schema_editor: Any) -> None:
    messages = apps.get_model("transit", "QueuedSms").objects
    for message in messages.select_related("booking", "municipality").defer("booking__name", "booking__phone"):
        booking, state = message.booking, "gebucht" if message.announces == "confirmed" else "storniert"
        departure = booking.promised_departure_at.astimezone(ZoneInfo(booking.timezone))
        messages.filter(pk=message.pk).update(
            text=f"{message.municipality.name}: Ihre Fahrt ist {state}. Linie {booking.line_name}, "
            f"{departure:%d.%m.%Y} um {departure:%H:%M} Uhr, von {booking.from_name} nach {booking.to_name}."
        )


class Migration(migrations.Migration):
    dependencies = [("transit", "0001_initial"), ("tenants", "0001_initial")]

    operations = [
        migrations.AddField("booking", "promised_departure_at", models.DateTimeField(null=True)),
        migrations.AddField(
            "booking",
            "told_off",
            models.BooleanField(default=False, help_text="The passenger was last told that there is no ride"),
        ),
        migrations.AddField("queuedsms", "text", models.TextField(default=""), preserve_default=False),
        migrations.RunPython(recall_promises),
        migrations.RunPython(write_texts),
    ]

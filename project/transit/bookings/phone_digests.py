"""Renewing the digests by which bookings are found, after the secret key has changed."""

from django.db import transaction

from project.transit.bookings import phones
from project.transit.models import Booking
from tenants.context import city_context
from tenants.db.batches import BATCH, read_in_batches
from tenants.db.locks import yield_write_lock


def recompute() -> int:
    personal = Booking.objects.exclude(phone_digest="")
    rows = personal.values_list("pk", "municipality_id", "phone", "phone_digest", named=True)
    total = 0
    for batch in read_in_batches(rows, BATCH):
        with yield_write_lock(), transaction.atomic():
            for key, city, phone, stored in batch:
                with city_context(city):
                    current = phones.digest(phone)
                if stored != current:
                    # Not if the number was erased or corrected in the meantime.
                    total += Booking.objects.filter(pk=key, phone_digest=stored).update(phone_digest=current)
    return total

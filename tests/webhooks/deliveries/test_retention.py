from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apikeys.models import ApiKey
from tenants.models import AuditEntry
from tests.support.receiver import answer
from tests.support.webhooks import publish_in, send_due, statuses_of, subscribe
from webhooks.deliveries.retention import clean_up
from webhooks.models import Endpoint, Event


def clean_up_after(days):
    with time_machine.travel(timezone.now() + timedelta(days=days)):
        clean_up()


@pytest.mark.parametrize("days", [30, 7])
def test_old_events_and_deliveries_go_unless_pending(in_city, vendor, receiver, settings, monkeypatch, days):
    monkeypatch.setattr("tenants.db.batches.BATCH", 2)
    settings.STADTTOR_RETENTION_DAYS = days
    publish_in(in_city)  # has no delivery
    subscribe(vendor, receiver.url)
    for _ in range(5):
        publish_in(in_city)
    send_due()
    receiver.behaviour = answer(500)
    waiting = publish_in(in_city)
    send_due()
    entries = AuditEntry.objects.count()

    clean_up_after(days - 1)
    assert (Event.objects.count(), len(statuses_of(in_city))) == (7, 6)
    clean_up_after(days + 1)

    assert (list(Event.objects.all()), statuses_of(in_city)) == ([waiting], ["pending"])
    assert (ApiKey.objects.count(), AuditEntry.objects.count()) == (1, entries)


def test_an_event_stays_while_a_resend_of_it_is_kept(in_city, vendor, receiver):
    subscribe(vendor, receiver.url)
    event = publish_in(in_city)
    with time_machine.travel(timezone.now() + timedelta(days=20)):
        vendor.post(f"events/{event.public_id}/resend")
        send_due()

    clean_up_after(31)

    assert (list(Event.objects.all()), statuses_of(in_city)) == ([event], ["succeeded"])


def test_deleted_endpoints_and_old_secrets_go(in_city, vendor, receiver):
    deleted, rotated = subscribe(vendor, receiver.url), subscribe(vendor, receiver.url)
    publish_in(in_city)
    send_due()
    vendor.delete(deleted["path"])
    vendor.post(f"{rotated['path']}/rotate_secret")

    clean_up_after(2)

    assert [(left.public_id, left.previous_secret) for left in Endpoint.objects.all()] == [(rotated["id"], "")]

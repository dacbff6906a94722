"""From the outbox to Stadttor.

The oldest events are marked as a batch. Every relay sends that same batch until Stadttor has confirmed it, and only
then is the next one formed. Stadttor drops repeats, so relays need no lock, none waits for one that was killed, and no
transaction is open during a request. Rows are deleted rather than passed by a cursor, so a late commit is not missed.
"""

import hashlib
import json
import logging
import re
from collections import defaultdict
from itertools import accumulate
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models.functions import Length
from django.utils import timezone

from stadttor_client import Operator, Refused
from stadttor_client.django.models import OutboxEvent

logger = logging.getLogger("stadttor_client")

MAX_EVENTS = 500
MAX_BYTES = 1_000_000
"""Below the size at which nginx refuses a body by default."""


class Relay:
    def __init__(self, operator: Operator, database: str) -> None:
        self._operator, self._database = operator, database
        self._rows = OutboxEvent.objects.using(database).order_by("id")
        self.sent = self.set_aside = 0

    def step(self) -> bool:
        """Work on one batch. False if nothing waits. After a `StadttorError`, the batch is still there."""
        batch = self._rows.filter(batch__isnull=False).order_by("batch").values_list("batch", flat=True).first()
        if not (batch := batch or self._form_batch()):
            return False
        if events := list(self._rows.filter(batch=batch)):
            self._send(events)
        return True

    def _form_batch(self) -> UUID | None:
        waiting = self._rows.filter(refused_at=None).values_list("id", Length("entry"))
        # The database reads an entry to tell its length, so this looks little further than a batch reaches.
        for limit in (MAX_EVENTS // 25, MAX_EVENTS // 5, MAX_EVENTS):
            oldest = list(waiting[:limit])
            if (fitting := sum(total <= MAX_BYTES for total in accumulate(size for _id, size in oldest))) < limit:
                break
        if not oldest:
            return None
        ids, batch = [id for id, _size in oldest[: fitting or 1]], uuid4()
        with transaction.atomic(self._database):
            if self._rows.filter(id__in=ids, batch=None, refused_at=None).update(batch=batch) < len(ids):
                # Another relay was quicker. This batch stays empty, and the next step finds the other's.
                transaction.set_rollback(True, self._database)
        return batch

    def _send(self, events: list[OutboxEvent]) -> None:
        entries = [event.entry for event in events]
        # `external_id` does not cover dashboard readings, since Stadttor does not store them. This key does.
        key = hashlib.sha256("\n".join(entries).encode()).hexdigest()
        try:
            self._operator.publish(map(json.loads, entries), idempotency_key=key)
        except Refused as refusal:
            self._sort_out(events, refusal)
        else:
            self.sent += self._rows.filter(id__in=[event.id for event in events]).delete()[0]

    def _sort_out(self, events: list[OutboxEvent], refusal: Refused) -> None:
        """Set aside the events that are at fault. The next step sends what remains of the batch."""
        if causes := _causes_by_position(refusal):
            for position, cause in causes.items():
                self._set_aside(events[position], cause)
        elif not self._is_about_content(refusal):
            raise refusal
        elif len(events) == 1:
            self._set_aside(events[0], refusal.message)
        else:
            self._send(events[: len(events) // 2])  # if this half passes, the next step halves the other

    def _is_about_content(self, refusal: Refused) -> bool:
        """A wrong key or address is no event's fault, and shows in a request without events too."""
        if refusal.status not in (400, 403, 413):
            return False
        try:
            self._operator.publish([])
        except Refused as other:
            return any(field.startswith("events") for field in other.details)
        return True

    def _set_aside(self, event: OutboxEvent, cause: str) -> None:
        row = self._rows.filter(id=event.id, batch=event.batch)
        if row.update(batch=None, refused_at=timezone.now(), refusal=cause):
            self.set_aside += 1
            entry = json.loads(event.entry)
            logger.error("Event %s (%r for %r) is set aside: %s", event.id, entry["type"], entry["city"], cause)


def _causes_by_position(refusal: Refused) -> dict[int, str]:
    causes = defaultdict(list)
    for field, messages in refusal.details.items():
        if named := re.fullmatch(r"events\.([0-9]+)\.?(.*)", field, re.DOTALL):
            causes[int(named[1])].append(f"{named[2]}: {' '.join(messages)}".removeprefix(": "))
    return {position: " ".join(texts) for position, texts in causes.items()}

"""Random histories of one endpoint, on the real dispatcher, against a model written from the manual."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

import time_machine
from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants.cities import update_city
from tests.support.factories import ACTOR, make_api
from tests.support.receiver import answer
from tests.support.webhooks import VENDOR_SCOPES, deliveries_of, publish_in, send_due, subscribe

WAITS = [timedelta(minutes=minutes) for minutes in (1, 5, 30)]


@dataclass
class Expected:
    event_id: str
    status: str
    due: datetime | None
    failures: int = 0
    attempts: int = 0
    is_replaced: bool = False


class History:
    """Each step acts on the product, and works out what must follow."""

    def __init__(self, city, receiver, clock):
        self.city, self.receiver, self.clock = city, receiver, clock
        self.api = make_api(city, *VENDOR_SCOPES)
        self.path = subscribe(self.api, receiver.url, profile="simple")["path"]
        self.enabled = self.entitled = True
        self.expected = []

    @property
    def is_open(self):
        return self.enabled and self.entitled

    def publish(self):
        self._queue(publish_in(self.city).public_id)

    def resend(self):
        if self.expected and self.entitled:
            self.api.post(f"events/{self.expected[0].event_id}/resend")
            for one in self.expected:
                one.is_replaced |= one.event_id == self.expected[0].event_id
            self._queue(self.expected[0].event_id)

    def toggle_endpoint(self):
        if self.entitled:
            self.enabled = not self.enabled
            self.api.patch(self.path, {"status": "enabled" if self.enabled else "disabled"})

    def toggle_plan(self):
        self.entitled = not self.entitled
        update_city(self.city, api_override=self.entitled, actor=ACTOR)

    def retry(self):
        if self.expected and self.entitled:
            self.api.post(f"{self.path}/deliveries/{deliveries_of(self.city)[0].public_id}/retry")
            self.expected[0].due = self.expected[0].due and min(self.expected[0].due, timezone.now())

    def recover(self):
        self.api.post(f"{self.path}/recover")
        for one in self.expected:
            is_settled = one.status == "succeeded" or one.is_replaced
            if self.is_open and not is_settled and not (one.due and one.due <= timezone.now()):
                one.status, one.due, one.failures = "pending", timezone.now(), 0

    def succeed(self):
        for one in self._send(200):
            one.status, one.due = "succeeded", None

    def fail(self):
        for one in self._send(500):
            waits = WAITS[one.failures :]
            one.status, one.due = ("pending", timezone.now() + waits[0]) if waits else ("failed", None)
            one.failures += 1

    def fail_later(self):
        self.clock.shift(timedelta(minutes=30))
        self.fail()

    def check(self):
        found = [(one.status, one.next_attempt_at, len(one.attempts)) for one in deliveries_of(self.city)]
        assert found == [(one.status, one.due, one.attempts) for one in self.expected]
        received = Counter(request.event_id for request in self.receiver.requests)
        assert received == Counter(one.event_id for one in self.expected for _ in range(one.attempts))

    def _queue(self, event_id):
        self.expected.append(Expected(event_id, *(("pending", timezone.now()) if self.is_open else ("held", None))))

    def _send(self, status):
        self.receiver.behaviour = answer(status)
        send_due()
        for one in self.expected:
            if one.due and one.due <= timezone.now():
                if self.is_open:
                    one.attempts += 1
                    yield one
                else:
                    one.status, one.due = "held", None


STEPS = ["publish", "resend", "toggle_endpoint", "toggle_plan", "retry", "recover", "succeed", "fail"]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(STEPS + ["fail_later"] * 4), min_size=15, max_size=25))
def test_every_history_leads_to_the_documented_states(city, receiver, steps):
    receiver.requests.clear()
    with time_machine.travel(timezone.now().replace(microsecond=0), tick=False) as clock, transaction.atomic():
        history = History(city, receiver, clock)
        for step in ["publish", *steps]:
            clock.shift(1)
            getattr(history, step)()
            history.check()
        transaction.set_rollback(True)

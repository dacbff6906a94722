"""Publish through real processes while they are killed and the database crashes; then count what arrived."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from tests.faults.services import Services
from tests.faults.vendors import Vendor
from tests.support.factories import error_of
from tests.support.processes import wait_for

EVENTS_PER_SECOND = 150
BATCH_SIZES = [1, 1, 5, 20]
# From a receiver's answer to its record in the database, and from a parent's death to its children's.
IN_FLIGHT_SECONDS = 3


@dataclass
class Trial:
    events: int
    faults: list[str]
    """Each is "web", "worker" or "database". They are spread evenly over the events."""
    seed: int
    workers: int = 1
    skips_waits: bool = False
    """Calls `recover` at the end, instead of waiting a minute for the last retries."""
    outages: list = field(default_factory=list)
    """When a worker's results may have been lost, as (start, end)."""
    answers_without_database: set = field(default_factory=set)

    def run(self, processes, database=None):
        """The figures, and the counts of broken promises."""
        services = Services(processes, self.workers)
        with ExitStack() as stack:
            slugs = ("astadt", "bedorf")
            vendors = [stack.enter_context(Vendor(processes, slug, services.url, self.seed)) for slug in slugs]
            stack.enter_context(services)
            for vendor in vendors:
                vendor.subscribe()
            started = time.monotonic()
            with ThreadPoolExecutor(4) as publishers:
                for future in list(self._drive(vendors, publishers, services, database)):
                    future.result()
            for vendor in vendors:
                wait_for(lambda vendor=vendor: self._is_done(vendor), 600, "the deliveries")
            return self._figures(vendors, time.monotonic() - started), self._broken(vendors)

    def _drive(self, vendors, publishers, services, database):
        random, faults, sent = Random(self.seed), list(self.faults), 0
        spacing = self.events / (len(faults) + 1)
        while sent < self.events:
            numbers = range(sent, sent := min(sent + random.choice(BATCH_SIZES), self.events))
            yield publishers.submit(random.choice(vendors).publish, numbers)
            time.sleep(len(numbers) / EVENTS_PER_SECOND)
            if faults and sent >= spacing * (len(self.faults) - len(faults) + 1):
                wait_for(lambda: any(vendor.accepted for vendor in vendors), 120, "sending to begin")
                self._inflict(faults.pop(0), services, database, vendors[0], Random(random.random()))

    def _inflict(self, fault, services, database, vendor, random):
        if fault == "database":
            vendor.insist("GET", "me")
            start = time.time()
            database.crash()
            if (response := vendor.call("GET", "me")) is not None:
                self.answers_without_database.add(error_of(response))
            time.sleep(random.uniform(0.5, 2))
            database.start()
        else:
            services.kill(fault, random)
            start = time.time()
        if fault != "web":
            self.outages.append((start, time.time()))

    def _is_done(self, vendor):
        if self.skips_waits:
            for endpoint in vendor.endpoints:
                vendor.insist("POST", f"{endpoint}/recover")
        time.sleep(0.5)
        return next(vendor.deliveries(status="pending"), None) is None

    def _figures(self, vendors, seconds):
        repeats = _repeats(vendors)
        return {
            "events that got a 201": sum(len(vendor.published) for vendor in vendors),
            "events that arrived": len({request.event_id for vendor in vendors for request in vendor.accepted}),
            "faults": dict(Counter(self.faults)),
            "receivers": dict(Counter(name for vendor in vendors for name in vendor.troubled.values())),
            "repeats": len(repeats),
            "longest time to a repeat, in seconds": round(max((b - a for a, b in repeats), default=0), 1),
            "seconds": round(seconds),
        }

    def _broken(self, vendors):
        broken = Counter()
        for vendor in vendors:
            seen = [request for receiver in vendor.receivers for request in receiver.requests]
            arrived = {request.event_id for request in vendor.accepted}
            successes = (sum(a["response_status"] == 200 for a in one["attempts"]) for one in vendor.deliveries())
            broken["lost"] += len(vendor.published - arrived)
            broken["stored twice despite an Idempotency-Key"] += len(arrived - vendor.published)
            broken["sent to the wrong city"] += sum(request.json["data"]["city"] != vendor.slug for request in seen)
            broken["not logged as one success"] += sum(count != 1 for count in successes)
            broken["API answers other than 2xx and 503"] += sum(
                count for status, count in vendor.answers.items() if status not in (None, 200, 201, 202, 503)
            )
        broken["repeated without a fault nearby"] = sum(
            not any(start - IN_FLIGHT_SECONDS <= first <= end + IN_FLIGHT_SECONDS for start, end in self.outages)
            for first, _again in _repeats(vendors)
        )
        broken["answers other than 503 without the database"] = len(
            self.answers_without_database - {(503, "UNAVAILABLE")}
        )
        return dict(broken)


def _repeats(vendors):
    """For each event that was accepted again: when it had been, and when it was again."""
    times = defaultdict(list)
    for vendor in vendors:
        for request in vendor.accepted:
            times[request.event_id].append(request.at)
    return [pair for moments in times.values() for pair in pairwise(sorted(moments))]

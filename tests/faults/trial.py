"""On one host: publish while real processes are killed and the database crashes; then count what arrived."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from tests.faults import promises
from tests.faults.services import Services
from tests.faults.vendors import BATCH_SIZES, CITIES, Vendor
from tests.support.factories import error_of
from tests.support.processes import free_port, wait_for

EVENTS_PER_SECOND = 150
UNAVAILABLE = (503, "UNAVAILABLE")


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
        address, size = f"127.0.0.1:{free_port()}", ("--workers", str(self.workers))
        services = Services(
            web=(processes, "web", "--bind", address, *size),
            worker_1=(processes, "worker", *size),
            worker_2=(processes, "worker", *size),
        )
        with ExitStack() as stack:
            urls = [f"http://{address}/v1"]
            vendors = [stack.enter_context(Vendor(processes, slug, urls, self.seed)) for slug in CITIES]
            stack.enter_context(services)
            for vendor in vendors:
                vendor.subscribe()
            started = time.monotonic()
            with ThreadPoolExecutor(4) as publishers:
                for future in list(self._drive(vendors, publishers, services, database)):
                    future.result()
            promises.wait_for_deliveries(vendors, skips_waits=self.skips_waits)
            figures = {"faults": dict(Counter(self.faults)), "seconds": round(time.monotonic() - started)}
            broken = {
                "repeated without a fault nearby": promises.unexplained_repeats(vendors, self.outages),
                "answers other than 503 without the database": len(self.answers_without_database - {UNAVAILABLE}),
            }
            return promises.figures(vendors) | figures, promises.broken(vendors) | broken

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
            services.kill_one("web" if fault == "web" else random.choice(["worker_1", "worker_2"]), random)
            start = time.time()
        if fault != "web":
            self.outages.append((start, time.time()))

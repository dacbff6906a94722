"""What is measured, in the same way for every system. Events have 500 bytes of data, and go out over HTTPS."""

import os
import time
from functools import partial
from itertools import cycle, islice
from urllib.parse import urlsplit

from tests.benchmarks.harness import percentile
from tests.benchmarks.payloads import session
from tests.benchmarks.services.load import post_all
from tests.support.processes import wait_for

MOST_ENDPOINTS = 1000


class Run:
    """New tenants with `subscribers` endpoints each, which take turns to publish."""

    def __init__(self, system, nginx, subscribers, tenants=1, path="fast"):
        self.system, self.nginx, urls = system, nginx, nginx.urls(path)
        self.ports = {}
        for n in range(tenants):
            name, own = f"city-{os.urandom(6).hex()}", urls[n * subscribers : (n + 1) * subscribers]
            system.driver.add_tenant(name, own)
            self.ports[name] = [urlsplit(url).port for url in own]

    def publish(self, count, per_second=None):
        driver, tenants = self.system.driver, list(islice(cycle(self.ports), max(len(self.ports), round(count))))
        requests = [driver.event(tenant, session(500)) for tenant in tenants]
        self.answers, self.load = post_all(driver.url, requests, per_second)
        self.events = list(zip(tenants, map(driver.event_id, requests, self.answers), strict=True))

    def arrivals(self):
        """Wait until every event has reached each of its endpoints. Gives the time of each first arrival."""
        missing = {f"{event}@{port}" for tenant, event in self.events for port in self.ports[tenant]}
        assert len(missing) == sum(len(self.ports[tenant]) for tenant, _ in self.events), "events share an id"
        arrived = {}
        while missing:
            for at, name in self.nginx.arrivals(len(missing), seconds=120 + len(missing) / 20):
                if name in missing:
                    missing.remove(name)
                    arrived[name] = at
                else:
                    self.system.repeats += 1
        self.system.note_memory()
        self._wait_for_log(*self.events[-1])
        return arrived

    def warm_up(self):
        self.publish(200)
        self.arrivals()
        self.system.analyze()

    def _wait_for_log(self, tenant, event):
        def is_logged():
            time.sleep(0.3)
            return self.system.driver.successes(tenant, event) >= len(self.ports[tenant])

        wait_for(is_logged, 120, "the last event's attempts in the log")


def end_to_end(subscribers, events, system, nginx, scale):
    """From the first request to the last arrival."""
    run = Run(system, nginx, subscribers)
    with system.sending():
        run.warm_up()
        run.publish(events * scale)
        last_arrival = max(run.arrivals().values())
    start, last_answer = run.answers[0].sent_at, max(answer.answered_at for answer in run.answers)
    return len(run.events) / (last_arrival - start), len(run.events) / (last_answer - start), run.load


def backlog(endpoints, path, system, nginx, scale):
    """10,000 deliveries, ten to an event, published while no sender runs. From the first arrival to the last."""
    run = Run(system, nginx, 10, endpoints // 10, path)
    run.publish(1000 * scale)
    system.analyze()
    system.note_memory()
    assert not nginx.further_arrivals(), "another sender is running"
    with system.sending():
        times = run.arrivals().values()
    return ((len(times) - 1) / (max(times) - min(times)),)


def latency(system, nginx, scale):
    """From the start of the request to the arrival, in milliseconds."""
    run = Run(system, nginx, 1)
    with system.sending():
        run.warm_up()
        run.publish(2000 * scale, per_second=200)
        arrived = {name.partition("@")[0]: at for name, at in run.arrivals().items()}
    pairs = zip(run.events, run.answers, strict=True)
    delays = [(arrived[event] - answer.sent_at) * 1000 for (_, event), answer in pairs]
    return percentile(delays, 50), percentile(delays, 99)


_EVENTS = "{:,.0f} events/s; accepted at {:,.0f}/s, which took the load generator {:.0%} of a core"
_DELIVERIES = "{:,.0f} deliveries/s"
CASES = [
    ("Published until arrived, 1 subscriber", partial(end_to_end, 1, 5000), _EVENTS),
    ("Published until arrived, 10 subscribers", partial(end_to_end, 10, 1000), _EVENTS),
    ("200 events a second", latency, "p50 {:,.0f} ms, p99 {:,.0f} ms"),
    ("Backlog to 10 endpoints", partial(backlog, 10, "fast"), _DELIVERIES),
    ("Backlog to 100 endpoints that answer after 100 ms", partial(backlog, 100, "slow"), _DELIVERIES),
    ("Backlog to 1,000 endpoints", partial(backlog, MOST_ENDPOINTS, "fast"), _DELIVERIES),
]

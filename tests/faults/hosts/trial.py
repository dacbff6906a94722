"""Publish without a pause while one fault follows another; then count what arrived."""

import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from tests.faults import promises
from tests.faults.hosts.faults import FAULTS, Scene
from tests.faults.hosts.network import Network
from tests.faults.hosts.site import Site
from tests.faults.vendors import BATCH_SIZES, CITIES, Vendor
from tests.support.processes import wait_for

PUBLISHERS = 8
MEGABYTES_PER_PROCESS = 250
GIVE_UP_SECONDS = 180
# What a host would write that trusted its own clock, which is two minutes ahead.
_TOO_FAR_AHEAD = """
    SELECT (SELECT count(*) FROM webhooks_delivery WHERE failures = 0 AND next_attempt_at > now() + interval '60 s')
         + (SELECT count(*) FROM webhooks_endpointstate WHERE leased_until > now() + interval '60 s')
"""


@dataclass
class Trial:
    events: int
    """At least. Publishing goes on until the last fault is over."""
    events_per_second: int
    faults: list[str]
    fault_seconds: float
    seed: int
    workers: int = 1
    skips_waits: bool = False
    environment: dict = field(default_factory=dict)

    def run(self, folder):
        """The figures, and the counts of broken promises."""
        network, disk = Network(folder), 384 + self.events // 80
        with Site(network, workers=self.workers, disk_megabytes=disk, environment=self.environment) as site:
            memory = site.enter_context(_PeakMemory())
            site.start_database()
            vendors = [Vendor(site.commands, slug, site.urls, self.seed, *site.receivers_at) for slug in CITIES]
            site.start_services()
            for vendor in vendors:
                site.enter_context(vendor).subscribe()
            started = time.monotonic()
            with _Load(vendors, self.events_per_second, self.seed) as load:
                episodes = list(self._inflict_all(site, vendors, load))
            promises.wait_for_deliveries(vendors, skips_waits=self.skips_waits)
            broken = promises.broken(vendors)
        broken[f"kinds of process above {MEGABYTES_PER_PROCESS} MB"] = sum(
            peak > MEGABYTES_PER_PROCESS for peak in memory.peaks.values()
        )
        broken["due times and leases by a host's own clock"] = sum(one.times_too_far_ahead for one in episodes)
        outages = [(episode.start, episode.end) for episode in episodes]
        return promises.figures(vendors) | {
            "repeats without a fault nearby": promises.unexplained_repeats(vendors, outages),
            "seconds until work resumed": [(episode.fault, episode.resumed_after) for episode in episodes],
            "longest time from a 201 to the first request": round(max(promises.waits_for_a_first_request(vendors)), 1),
            "packets dropped": network.packets_dropped,
            "services started again": dict(site.services.restarts),
            "largest process, in MB": dict(memory.peaks),
            "seconds": round(time.monotonic() - started),
        }, broken

    def _inflict_all(self, site, vendors, load):
        random = Random(self.seed)
        _wait_for_work(vendors, since=time.time())
        for number, name in enumerate(self.faults, 1):
            load.wait_until(self.events * number / (len(self.faults) + 1))
            episode = self._inflict(name, Scene(site, vendors, random), vendors)
            print(f"{load.offered:>7,} events, {name}: work resumed after {episode.resumed_after} s", file=sys.stderr)
            yield episode
        load.wait_until(self.events)

    def _inflict(self, name, scene, vendors):
        fault, start = FAULTS[name], time.time()
        with fault.inflict(scene):
            if fault.is_survived:
                resumed_at = _wait_for_work(vendors, since=time.time() + promises.IN_FLIGHT_SECONDS)
            if fault.lasts:
                time.sleep(max(0, start + self.fault_seconds - time.time()))
        recovered_at = _wait_for_work(vendors, since=time.time())
        for url in scene.site.urls:
            wait_for(lambda url=url: vendors[0].call("GET", "me", url=url), GIVE_UP_SECONDS, url)
        seconds = round((resumed_at if fault.is_survived else recovered_at) - start, 1)
        return _Episode(name, start, time.time(), seconds, scene.site.primary.ask(_TOO_FAR_AHEAD, "stadttor"))


@dataclass
class _Episode:
    fault: str
    start: float
    end: float
    resumed_after: float
    times_too_far_ahead: int


def _wait_for_work(vendors, since):
    """The time by which each city has got a 201 and each receiver has accepted an event, after `since`."""
    wait_for(lambda: all(min(one.last_worked.values()) > since for one in vendors), GIVE_UP_SECONDS, "work to resume")
    return time.time()


class _Load(ThreadPoolExecutor):
    """Publishers that together offer events at a steady rate, and do not catch up on what an outage has cost."""

    def __init__(self, vendors, events_per_second, seed):
        super().__init__(PUBLISHERS)
        self._vendors, self._rate, self._random = vendors, events_per_second, Random(seed)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self.offered = self._next_at = 0
        self._publishers = [self.submit(self._publish) for _ in range(PUBLISHERS)]

    def __exit__(self, *error):
        self._stopping.set()
        for publisher in self._publishers:
            publisher.result()
        self.shutdown()

    def wait_until(self, count):
        wait_for(lambda: self.offered >= count, GIVE_UP_SECONDS + 10 * count / self._rate, f"{count:.0f} events")

    def _publish(self):
        while not self._stopping.is_set():
            with self._lock:
                time.sleep(max(0, self._next_at - time.monotonic()))
                vendor, size = self._random.choice(self._vendors), self._random.choice(BATCH_SIZES)
                numbers = range(self.offered, self.offered + size)
                self.offered, self._next_at = numbers.stop, time.monotonic() + size / self._rate
            vendor.publish(numbers)


class _PeakMemory(threading.Thread):
    """The kernel's high-water mark of each process's resident memory, shared pages included, read every second."""

    def __enter__(self):
        self.peaks, self._stopping = Counter(), threading.Event()
        self.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self.join()

    def run(self):
        while not self._stopping.wait(1):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError):
                    kinds = {process.name(), *process.cmdline()} & {"web", "worker", "postgres"}
                    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                    for kind in kinds if peak else ():
                        self.peaks[kind] = max(self.peaks[kind], round(int(peak[1]) * 1024 / 10**6))

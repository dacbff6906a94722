"""The faults. Each is in force inside its `with` block, and has ended after it."""

import signal
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from tests.support.processes import wait_for


class Scene:
    """Picks what a fault hits. Of the workers that is the one that has sent last, so that it holds leases."""

    def __init__(self, site, vendors, random):
        self.site, self.network, self.random = site, site.network, random
        self.web = random.choice(site.webs)
        self.worker = next(host for host in site.workers if host.address == vendors[0].last_sender)

    def processes_on(self, host):
        return self.site.services.members(host.name)

    def one_of(self, processes):
        return [self.random.choice(processes)]


def _processes_of(database):
    parent = psutil.Process(database.server.pid)
    return [parent, *parent.children()]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def _frozen(processes):
    _signal(processes, signal.SIGSTOP)
    yield
    _signal(processes, signal.SIGCONT)


def _frozen_send_loop(scene):
    return _frozen([max(scene.processes_on(scene.worker), key=psutil.Process.num_threads)])


@contextmanager
def _killed(scene, host):
    scene.site.services.kill_one(host.name, scene.random)
    yield


@contextmanager
def _clocks_jump(scene):
    for host in (*scene.site.webs, *scene.site.workers):
        host.set_clock(-host.seconds_ahead)
    time.sleep(1)  # until libfaketime has read it
    yield


@contextmanager
def _crashed(database):
    database.crash()
    yield
    database.start()


@contextmanager
def _disk_full(scene):
    """PostgreSQL stops if its log finds no room. It is started again, as a service manager would."""
    database, refusal = scene.site.primary, "No space left on device"
    earlier = database.log.read_text().count(refusal)
    with database.host.disk_full():
        wait_for(lambda: database.log.read_text().count(refusal) > earlier, 120, "PostgreSQL to run out of room")
        yield
    wait_for(
        lambda: database.answers() or (database.server.poll() is not None and database.launch()), 120, "PostgreSQL"
    )


@contextmanager
def _promotion(scene):
    """The primary's host vanishes without a word. Only when work has resumed does it come back, as the new standby."""
    site, old = scene.site, scene.site.primary
    with scene.network.cut(old.host, *(host for host in scene.network.hosts if host is not old.host)):
        old.__exit__()
        site.primary = site.standby
        site.primary.promote()
        yield
    site.add_standby(old.host)


class Fault(NamedTuple):
    inflict: Callable
    is_survived: bool
    """Work must resume while the fault lasts. The others take away something that all work needs."""
    lasts: bool = True


FAULTS = {
    "web process killed": Fault(lambda s: _killed(s, s.web), True, lasts=False),
    "worker process killed": Fault(lambda s: _killed(s, s.worker), True, lasts=False),
    "primary crashed": Fault(lambda s: _crashed(s.site.primary), False, lasts=False),
    "web process frozen": Fault(lambda s: _frozen(s.one_of(s.processes_on(s.web))), True),
    "web host frozen": Fault(lambda s: _frozen(s.processes_on(s.web)), True),
    "worker process frozen": Fault(lambda s: _frozen(s.one_of(s.processes_on(s.worker))), True),
    "send loop frozen": Fault(_frozen_send_loop, True),
    "worker host frozen": Fault(lambda s: _frozen(s.processes_on(s.worker)), True),
    "database process frozen": Fault(lambda s: _frozen(s.one_of(_processes_of(s.site.primary))), False),
    "primary frozen": Fault(lambda s: _frozen(_processes_of(s.site.primary)), False),
    "standby frozen": Fault(lambda s: _frozen(_processes_of(s.site.standby)), False),
    "web cut from vendors": Fault(lambda s: s.network.cut(s.web, s.network.outside), True),
    "web cut from primary": Fault(lambda s: s.network.cut(s.web, s.site.primary.host), True),
    "worker cut from primary": Fault(lambda s: s.network.cut(s.worker, s.site.primary.host), True),
    "worker cut from receivers": Fault(lambda s: s.network.cut(s.worker, s.network.outside), False),
    "standby cut from primary": Fault(lambda s: s.network.cut(s.site.standby.host, s.site.primary.host), False),
    "clocks jump": Fault(_clocks_jump, True, lasts=False),
    "disk full": Fault(_disk_full, False),
    "promotion": Fault(_promotion, True, lasts=False),
}

"""Keeping a process's threads on one core. Only Linux offers that.

Python runs one thread at a time anyway, and passing the turn between cores is slow. The kernel then no longer moves
the process away from a crowded core, so a watcher does.
"""

import fcntl
import os
import random
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 1
_IDLE = 0.02
_CLEARLY_LESS = 0.25
"""Both are shares of a core."""

_allowed: list[int] = []
"""Empty unless the process keeps to one of them."""
_core = 0


class Numbers:
    """Consecutive ones for the processes that are forked from here on. A replacement gets the one that became free."""

    def __init__(self) -> None:
        self._first = random.randrange(2**16)  # by chance, so that the servers on one host spread over its cores
        self._file: int | None = None
        with suppress(AttributeError, OSError):  # not on Linux, or not allowed
            self._file = os.memfd_create("numbers")

    def take(self) -> int:
        """This process locks one byte of the shared file, until it ends."""
        if self._file is None:
            return os.getpid()
        number = self._first
        while True:
            with suppress(BlockingIOError):
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
                return number
            number += 1


@contextmanager
def on_one_core(number: int) -> Iterator[None]:
    """Processes with consecutive numbers start on different cores."""
    if not hasattr(os, "sched_setaffinity") or not Path("/proc/stat").exists():
        yield
        return
    _allowed[:] = sorted(os.sched_getaffinity(0))
    _move_to(_allowed[number % len(_allowed)])
    ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=[ended], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        _confine_all_threads(_allowed)
        _allowed.clear()


@contextmanager
def on_any_core() -> Iterator[None]:
    """Free this thread for work that may run beside Python for long, such as hashing a password."""
    _confine(0, _allowed)
    try:
        yield
    finally:
        _confine(0, [_core] if _allowed else [])


def better_core(present: int, own_use: float, use: Mapping[int, float]) -> int:
    """One that other processes use clearly less, or else the present one. `use` is by all processes."""
    by_others = use.get(present, 0) - own_use
    quieter = [core for core, share in use.items() if share <= by_others - _CLEARLY_LESS]
    return min(quieter, key=use.__getitem__, default=present)


def _watch(ended: threading.Event) -> None:
    idle_before: dict[int, float] = {}
    began_at, own_before = time.monotonic(), time.process_time()
    # The pauses vary, or two processes on one core would both leave it for the same other one, again and again.
    while not ended.wait(_SECONDS_BETWEEN_LOOKS * random.uniform(0.5, 1.5)):
        now, own = time.monotonic(), time.process_time()
        own_use = (own - own_before) / (now - began_at)
        idle = _idle_seconds() if own_use > _IDLE else {}
        use = {core: 1 - (idle[core] - idle_before[core]) / (now - began_at) for core in idle.keys() & idle_before}
        if (core := better_core(_core, own_use, use)) != _core and random.getrandbits(1):
            _move_to(core)
        idle_before, began_at, own_before = idle, now, own


def _idle_seconds() -> dict[int, float]:
    """Of each allowed core, since the machine started."""
    try:
        lines = Path("/proc/stat").read_text().splitlines()
    except OSError:  # such as too many open files, which must not end the watcher
        return {}
    ticks = {name: numbers for name, *numbers in map(str.split, lines)}
    idle_and_waiting = {core: ticks[f"cpu{core}"][3:5] for core in _allowed if f"cpu{core}" in ticks}
    return {core: sum(map(int, both)) / os.sysconf("SC_CLK_TCK") for core, both in idle_and_waiting.items()}


def _move_to(core: int) -> None:
    global _core
    _core = core
    _confine_all_threads([core])


def _confine_all_threads(cores: Collection[int]) -> None:
    with suppress(OSError):  # too many open files
        for thread in Path("/proc/self/task").iterdir():
            _confine(int(thread.name), cores)


def _confine(thread: int, cores: Collection[int]) -> None:
    if cores:
        with suppress(OSError):  # the thread has ended, or the operator has taken the core away
            os.sched_setaffinity(thread, cores)

"""`stadttor web`: granian, forked from a process that has loaded everything."""

import gc
import multiprocessing
import os
import signal
from contextlib import ExitStack
from typing import Any

import uvloop
from django.conf import settings
from django.db import connections
from granian import Granian, loops
from granian.constants import HTTPModes, Interfaces, Loops
from granian.log import LogLevels

from project.serving.address import Address
from tenants.runtime.cores import Numbers, on_one_core
from tenants.runtime.processes import (
    DEFAULT_WORKERS,
    end_with_parent,
    pass_on_one_stop_signal,
)

_MAX_CONNECTIONS = 1024


class Loop(uvloop.Loop):
    def add_signal_handler(self, sig: int, callback: Any, *args: Any) -> None:  # type: ignore[override]
        """As an ordinary handler, where `pass_on_one_stop_signal` finds it."""
        signal.signal(sig, lambda *_details: callback(*args))


def run_web(address: Address, workers: int = DEFAULT_WORKERS) -> None:
    from project.serving.gateway import Gateway
    from project.wsgi import application  # This loads the routes too, before the fork, so the workers share them.

    gc.freeze()  # the views are loaded now too, and stay
    parent, numbers, for_good = os.getpid(), Numbers(), ExitStack()

    def load(_target: str) -> Any:
        pass_on_one_stop_signal()
        end_with_parent(parent, signal.SIGKILL)
        for_good.enter_context(on_one_core(numbers.take()))
        return Gateway(application)

    pass_on_one_stop_signal()
    connections.close_all()
    loops.register(Loops.uvloop)(Loop)
    multiprocessing.set_start_method("fork", force=True)
    Granian(
        "project.wsgi:application",
        *address,
        interface=Interfaces.RSGI,
        loop=Loops.uvloop,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        backpressure=_MAX_CONNECTIONS,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=20,
        log_level=LogLevels.warning,
        log_dictconfig=settings.LOGGING | {"loggers": {"_granian": {"level": "WARNING"}}},
    ).serve(target_loader=load)

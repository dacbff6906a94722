"""`stadttor web`: granian, forked from a process that has loaded everything."""

import gc
import multiprocessing
import os
import signal
from typing import Any

from django.conf import settings
from django.db import connections
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from project.serving.address import Address
from tenants.runtime.processes import (
    DEFAULT_WORKERS,
    end_with_parent,
    pass_on_one_stop_signal,
)

THREADS = 4
"""Per web process. Each holds a database connection."""
_MAX_CONNECTIONS = 1024


def run_web(address: Address, workers: int = DEFAULT_WORKERS) -> None:
    from project.wsgi import application  # This loads the routes too, before the fork, so the workers share them.

    gc.freeze()  # the views are loaded now too, and stay
    parent = os.getpid()

    def load(_target: str) -> Any:
        pass_on_one_stop_signal()
        end_with_parent(parent, signal.SIGKILL)
        return application

    pass_on_one_stop_signal()
    connections.close_all()
    multiprocessing.set_start_method("fork", force=True)
    Granian(
        "project.wsgi:application",
        *address,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        blocking_threads=THREADS,
        blocking_threads_idle_timeout=600,
        backpressure=_MAX_CONNECTIONS,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=20,
        log_level=LogLevels.warning,
        log_dictconfig=settings.LOGGING | {"loggers": {"_granian": {"level": "WARNING"}}},
    ).serve(target_loader=load)

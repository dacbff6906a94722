"""`stadttor web`: granian, forked from a process that has loaded everything."""

import gc
import multiprocessing
import os
import signal
from typing import Any

from django.conf import settings
from django.core.cache import close_caches
from django.core.handlers.base import reset_urlconf
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, connections, reset_queries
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

    _skip_idle_housekeeping()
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


def _skip_idle_housekeeping() -> None:
    """A tenth of a key check. No query is logged and no cache is remote; the rest is done as each request starts."""
    request_started.disconnect(reset_queries)
    request_finished.disconnect(reset_urlconf)
    request_finished.disconnect(close_caches)
    request_finished.disconnect(close_old_connections)

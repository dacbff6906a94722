"""`stadttor serve`: web and worker side by side."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

from project.serving.address import Address, is_listening
from project.serving.web import run_web
from tenants.runtime.processes import (
    DEFAULT_WORKERS,
    defer_stop_signals_in_children,
    end_with_parent,
    on_stop_signal,
)
from webhooks.worker.cluster import run_cluster

logger = logging.getLogger(__name__)

_RESTART_PAUSE = 1

Part = Callable[[], object]


def serve(address: Address, others: Mapping[str, Part], *, ready: Part) -> None:
    """Run web and worker, and any `others`, until told to stop. Whichever ends is started again."""
    parts = {"web": lambda: run_web(address), "worker": lambda: run_cluster(DEFAULT_WORKERS), **others}
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    defer_stop_signals_in_children()
    connections.close_all()
    running = {name: _start(part) for name, part in parts.items()}
    while running["web"].is_alive() and not is_listening(address) and not stopping.wait(0.02):
        pass
    ready()
    while not stopping.is_set():
        wait([process.sentinel for process in running.values()], timeout=0.5)
        for name, process in running.items():
            if not process.is_alive() and not stopping.wait(_RESTART_PAUSE):
                logger.error("The %s process ended with code %s and is started again", name, process.exitcode)
                running[name] = _start(parts[name])
    for process in running.values():
        process.terminate()
    for process in running.values():
        process.join()


def _start(part: Part) -> BaseProcess:
    parent = os.getpid()

    def run() -> None:
        on_stop_signal(sys.exit)  # until the part sets its own handlers
        end_with_parent(parent, signal.SIGTERM)
        part()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process

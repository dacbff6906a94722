"""The web server, and the supervisor that runs it beside a worker."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connections
from django.urls import get_resolver
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from tenants.processes import (
    DEFAULT_WORKERS,
    defer_stop_signals_in_children,
    end_with_parent,
    on_stop_signal,
    pass_on_one_stop_signal,
)
from webhooks.dispatch.cluster import run_cluster

logger = logging.getLogger(__name__)

THREADS = 4
"""Per web process. Each holds a database connection."""
_MAX_CONNECTIONS = 1024
_RESTART_PAUSE = 1

Part = Callable[[], object]


class Address(NamedTuple):
    host: str
    port: int

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


def add_bind_argument(parser: CommandParser) -> None:
    parser.add_argument(
        "--bind", type=_address, default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
    )


def claim(address: Address) -> None:
    """Refuse a port that is in use: granian would share it with another server without a word."""
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server(address, family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CommandError(f"Cannot listen on {address.url}: {reason}. Choose another address with --bind.") from error
    if not settings.STADTTOR_BASE_URL:  # links in mail lead to this server
        settings.STADTTOR_BASE_URL = address.url
        settings.ALLOWED_HOSTS.append(address.host)


def run_web(address: Address, workers: int = DEFAULT_WORKERS) -> None:
    from project.wsgi import application

    for urlconf in (settings.ROOT_URLCONF, settings.STADTTOR_API_URLCONF):
        get_resolver(urlconf).url_patterns  # noqa: B018  # loaded before the fork, so that the workers share it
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


def serve(address: Address, others: Mapping[str, Part], *, ready: Part) -> None:
    """Run web and worker, and any `others`, until told to stop. Whichever ends is started again."""
    parts = {"web": lambda: run_web(address), "worker": lambda: run_cluster(DEFAULT_WORKERS), **others}
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    defer_stop_signals_in_children()
    connections.close_all()
    running = {name: _start(part) for name, part in parts.items()}
    while running["web"].is_alive() and not _is_listening(address) and not stopping.wait(0.02):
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


def _is_listening(address: Address) -> bool:
    try:
        socket.create_connection(address, timeout=1).close()
    except OSError:
        return False
    return True


def _start(part: Part) -> BaseProcess:
    parent = os.getpid()

    def run() -> None:
        on_stop_signal(sys.exit)  # until the part sets its own handlers
        end_with_parent(parent, signal.SIGTERM)
        part()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def _address(text: str) -> Address:
    host, _colon, port = text.rpartition(":")
    try:
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return Address(str(socket.getaddrinfo(host.strip("[]"), None, family)[0][4][0]), int(port))
    except (ValueError, OSError):
        raise ArgumentTypeError(f"{text!r} is not an address such as 127.0.0.1:8000") from None

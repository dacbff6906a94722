"""A send loop as a django-q2 task, and how it shares the machine's processors."""

import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.utils import timezone
from django_q.signing import SignedPackage

from tenants.runtime.cores import on_one_core
from webhooks.dispatch.loop import run_send_loop

_NO_TIMEOUT = 10**8
NICENESS = 5
"""Of the loop for failing endpoints. Any lower priority, and a busy machine could make its requests time out."""


def loop_task(core: int, *, failing: bool) -> str:
    task = {
        "id": uuid.uuid4().hex,
        "name": "send loop",
        "func": _send_to_failing if failing else _send,
        "args": (core,),
        "kwargs": {},
        "started": timezone.now(),
        "timeout": _NO_TIMEOUT,
        "ack_failure": True,
    }
    package: str = SignedPackage.dumps(task)
    return package


def _send(core: int) -> None:
    with on_one_core(core):
        run_send_loop()


def _send_to_failing(core: int) -> None:
    """On a thread of its own, since a priority cannot be raised again and this process goes on to other tasks."""
    connection.close()  # that thread has its own
    with on_one_core(core), ThreadPoolExecutor(1) as thread:
        thread.submit(_send_nicely).result()


def _send_nicely() -> None:
    if sys.platform == "linux":  # where it holds for this thread and those that it starts, not for the process
        os.nice(NICENESS)
    try:
        run_send_loop(failing=True)
    finally:
        connection.close()

"""A send loop that runs as in a worker, but in the test's process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection

from webhooks.dispatch import loop
from webhooks.dispatch.lifecycle import stop


@contextmanager
def running_loop():
    def run():
        try:
            loop.run_send_loop(linger=60)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(run)
        try:
            yield
        finally:
            stop.set()
            ended.result()
            stop.renew()

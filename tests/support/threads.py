"""Work on other threads, each with a database connection of its own. Needs `transactional_db`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection, transaction


def in_parallel(work, count):
    """Start `work(0)` to `work(count - 1)` at the same moment, and return their results."""
    together = threading.Barrier(count)

    def run(number):
        try:
            together.wait()
            return work(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


@contextmanager
def uncommitted(work):
    """Do `work()` in another connection's transaction, which commits when the block ends."""
    done, may_commit = threading.Event(), threading.Event()

    def run():
        try:
            with transaction.atomic():
                work()
                done.set()
                may_commit.wait()
        finally:
            done.set()
            connection.close()

    with ThreadPoolExecutor(1) as threads:
        result = threads.submit(run)
        done.wait()
        try:
            yield
        finally:
            may_commit.set()
        result.result()

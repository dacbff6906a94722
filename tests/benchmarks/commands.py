"""The commands whose work grows with the data, apart from the import."""

import time
from functools import partial

from tests.support.processes import wait_for

SIZES = (1_000, 10_000)


def _compare(bench, measure):
    for database in bench.databases:
        seconds = bench.medians(**{str(size): partial(measure, database, size) for size in SIZES})
        bench.report(database, "{:.1f} and {:.1f} s".format(*seconds.values()))


def listen(bench):
    """`listen --after start`, until it has printed 1,000 and 10,000 events; start-up included."""

    def measure(database, size):
        with bench.installation(database) as product:
            key = product.call("product.add_city", "city", [])
            product.call("product.add_events", "city", size, 500)
            url, start = product.listen("web").url, time.perf_counter()
            log = product.start("listen", "--url", url, "--after", "start", STADTTOR_API_KEY=key).log
            wait_for(lambda: log.read_bytes().count(b'"session.started"') == size, what="the events")
            return time.perf_counter() - start

    _compare(bench, measure)


def rotate_encryption_key(bench):
    """`rotateencryptionkey` with 1,000 and 10,000 bookings, each with a name and a number; start-up included."""

    def measure(database, size):
        with bench.installation(database) as product:
            product.json("createcity", "city")
            product.call("growth.add_history", size)
            start = time.perf_counter()
            assert product.json("rotateencryptionkey")["reencrypted"]
            return time.perf_counter() - start

    _compare(bench, measure)


BENCHMARKS = [listen, rotate_encryption_key]

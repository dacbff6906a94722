"""From the call of `publish()` to the arrival, over HTTPS."""

import time
from functools import partial

from tests.benchmarks.harness import cpu_seconds, percentile
from tests.benchmarks.nginx import Nginx


def delays(product, nginx, count, interval):
    """p50 and p99 in milliseconds."""
    nginx.forget()
    called = product.call("product.publish_at_intervals", "healthy", count, interval)
    arrived = {}
    while not called.keys() <= arrived.keys():
        arrived |= {name: at for at, name in nginx.arrivals(1, seconds=60)}
    found = [(arrived[name] - at) * 1000 for name, at in called.items()]
    return percentile(found, 50), percentile(found, 99)


def report(bench, case, measure):
    p50, p99 = bench.medians(run=measure)["run"]
    bench.report(case, f"p50 {p50:.0f} ms, p99 {p99:.0f} ms")


def arrival(bench):
    """One endpoint. Idle means that each event finds no drain running."""
    with Nginx(bench.folder, 1) as nginx:
        for database in bench.databases:
            with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
                product.call("product.add_city", "healthy", nginx.urls("fast"))
                worker = product.start("worker")
                time.sleep(10)
                before = cpu_seconds(worker)
                time.sleep(20)
                bench.report(f"Idle worker, {database}", f"{(cpu_seconds(worker) - before) / 20:.2%} of a core")
                report(bench, f"Idle, {database}", partial(delays, product, nginx, 9, 2.37))
                report(bench, f"200 events a second, {database}", partial(delays, product, nginx, 2000, 1 / 200))


def neighbour(bench):
    """20 events a second for a healthy city, beside another with a million deliveries to 50 hanging endpoints."""
    with Nginx(bench.folder, 51) as nginx:
        for database in bench.databases:
            with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
                product.call("product.add_backlog", nginx.urls("hang")[1:], 1, 1_000_000, 500)
                product.call("product.add_city", "healthy", nginx.urls("fast")[:1])

                def from_the_start(product=product):
                    worker = product.start("worker")
                    time.sleep(2)
                    try:
                        return delays(product, nginx, 300, 1 / 20)
                    finally:
                        worker.terminate()
                        worker.wait()

                report(bench, database, from_the_start)


BENCHMARKS = [arrival, neighbour]

"""How fast one endpoint's backlog drains with an order, with batches, and with both."""

import os
from functools import partial

from tests.benchmarks.nginx import Nginx
from tests.support.processes import wait_for

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
"""Below 1 for a quick trial of the benchmark itself."""

CASES = {
    "ordered": (20_000, {"ordered": True}),
    "batches of 100": (200_000, {"batch_size": 100}),
    "ordered, batches of 100": (200_000, {"ordered": True, "batch_size": 100}),
}


def events_per_second(bench, nginx, database, events, options):
    """No event has a feed position at the start, so an ordered endpoint's figure includes assigning them."""
    events = int(events * SCALE)
    with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
        product.call("options_steps.add_backlog", nginx.urls("fast")[0], options, events)
        nginx.forget()
        product.start("worker")
        arrivals = nginx.arrivals(events // options.get("batch_size", 1))
        wait_for(lambda: product.call("product.statuses") == {"succeeded": events}, what="the log")
        arrivals += nginx.further_arrivals()  # a batch need not be full
        times = [at for at, _id in arrivals]
        return events * (1 - 1 / len(times)) / (max(times) - min(times))


def one_endpoint(bench):
    """Events of 500 bytes a second to one endpoint, over HTTPS."""
    with Nginx(bench.folder, 1) as nginx:
        for database in bench.databases:
            runs = {name: partial(events_per_second, bench, nginx, database, *case) for name, case in CASES.items()}
            for name, rate in bench.medians(**runs).items():
                bench.report(f"{name}, {database}", f"{rate:,.0f}/s")


BENCHMARKS = [one_endpoint]

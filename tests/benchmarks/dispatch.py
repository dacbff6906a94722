"""How fast a backlog drains."""

from functools import partial

from tests.benchmarks import baseline
from tests.benchmarks.harness import largest_megabytes
from tests.benchmarks.nginx import Nginx
from tests.benchmarks.peer.installation import peers
from tests.support.processes import wait_for

# Celery's pool, its size, and the number of workers: the best of those that docs/performance.md lists.
FAST_POOL = ("threads", 4, 2)
SLOW_POOL = ("threads", 32, 2)


def drain(product, nginx, path="fast", deliveries=20_000, size=500, cities=1, urls=None):
    product.environment["STADTTOR_CA_BUNDLE"] = nginx.ca_bundle
    product.call("product.add_backlog", urls or nginx.urls(path), cities, deliveries, size)
    nginx.forget()
    product.start("worker")
    rate = nginx.rate(deliveries)
    wait_for(lambda: product.call("product.statuses") == {"succeeded": deliveries}, what="the log")
    return rate


def product_rate(bench, nginx, database, path="fast", **shape):
    with bench.installation(database) as product:
        return drain(product, nginx, path, **shape)


def peer_rate(bench, nginx, pool, path, deliveries):
    kind, size, workers = pool
    with peers(bench) as peer:
        urls = nginx.plain_urls(path)
        peer.call("peer.steps.add_endpoints", urls)
        peer.call("peer.steps.time_publish", deliveries // len(urls), 400)  # its envelope is larger
        nginx.forget()
        celery = ["celery", "-A", "tests.benchmarks.peer.settings", "worker", "-P", kind, "-c", str(size)]
        for n in range(workers):
            peer.start_module(*celery, "-n", f"w{n}", "--without-gossip", "--without-mingle", "--without-heartbeat")
        return nginx.rate(deliveries)


def compare(bench, endpoints, path, pool, peer_deliveries):
    with Nginx(bench.folder, endpoints) as nginx:
        ours = {database: partial(product_rate, bench, nginx, database, path) for database in bench.databases}
        rates = bench.medians(**ours, peer=partial(peer_rate, bench, nginx, pool, path, peer_deliveries))
    bench.report("django-webhook2, HTTP, {2} x {0} of {1}".format(*pool), f"{rates['peer']:,.0f}/s")
    for name in ours:
        bench.report(f"Stadttor, HTTPS, {name}", f"{rates[name]:,.0f}/s, {rates[name] / rates['peer']:.1f} times")


def backlog(bench):
    """20,000 deliveries of 500 bytes to 10 endpoints."""
    compare(bench, 10, "fast", FAST_POOL, 20_000)


def slow_receivers(bench):
    """100 endpoints that answer after 100 ms."""
    compare(bench, 100, "slow", SLOW_POOL, 5_000)


def many_endpoints(bench):
    """20,000 deliveries to 1,000 endpoints in 200 cities, against the same to 10, over HTTPS."""
    with Nginx(bench.folder, 1000) as nginx:
        for database in bench.databases:
            run = partial(product_rate, bench, nginx, database)
            rates = bench.medians(few=partial(run, urls=nginx.urls("fast")[:10]), many=partial(run, cities=200))
            bench.report(
                database, "{many:,.0f} and {few:,.0f}/s, {0:.0%}".format(rates["many"] / rates["few"], **rates)
            )


def shapes(bench):
    """Other shapes of a backlog, over HTTPS."""
    with Nginx(bench.folder, 10) as nginx:
        cases = {
            "20,000 to 1 endpoint": {"urls": nginx.urls("fast")[:1]},
            "10,000 bodies of 50 KB to 10 endpoints": {"size": 50_000, "deliveries": 10_000},
        }
        for database in bench.databases:
            runs = {name: partial(product_rate, bench, nginx, database, **case) for name, case in cases.items()}
            for name, rate in bench.medians(**runs).items():
                bench.report(f"{name}, {database}", f"{rate:,.0f}/s")


def beside_release(bench):
    """20,000 deliveries of 500 bytes over HTTPS, beside version 1.0.0."""
    cases = {
        "10 endpoints": (10, {}),
        "100 endpoints that answer after 100 ms": (100, {"path": "slow"}),
        "1,000 endpoints in 200 cities": (1000, {"cities": 200}),
    }
    for case, (endpoints, shape) in cases.items():
        with Nginx(bench.folder, endpoints) as nginx:
            baseline.side_by_side(bench, [case], lambda product, shape=shape: [drain(product, nginx, **shape)])


def memory(bench):
    """The worker's largest process while a million deliveries drain; one run."""

    def run(nginx, database):
        with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
            product.call("product.add_backlog", nginx.urls("fast"), 1, 1_000_000, 500)
            worker, sizes = product.start("worker"), []
            nginx.arrivals(1_000_000, meanwhile=lambda: sizes.append(largest_megabytes(worker)))
            return sizes[len(sizes) // 10], sizes[-1], max(sizes)

    with Nginx(bench.folder, 10) as nginx:
        for database in bench.databases:
            bench.report(
                database, "{:.0f} MB after a tenth, {:.0f} at the end, {:.0f} at most".format(*run(nginx, database))
            )


BENCHMARKS = [backlog, slow_receivers, many_endpoints, shapes, beside_release, memory]

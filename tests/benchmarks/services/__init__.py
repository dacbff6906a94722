"""Stadttor beside the webhook services, each through its HTTP API, with the same load and the same receiver.

A service is measured if its API is running, and skipped otherwise. For NAME in SVIX, CONVOY and OUTPOST:

    BENCH_NAME_URL       the address of its API
    BENCH_NAME_KEY       a key for it; `drivers.py` says which kind
    BENCH_NAME_DATABASE  the URL of its PostgreSQL database, on this machine
    BENCH_NAME_SENDER    a command that runs the part that sends, until it is stopped. No other sender may run, or no
                         backlog could build up. SSL_CERT_FILE gives it the root of the receiver's certificate.
    BENCH_NAME_PIDS      its other processes, such as the API and Redis, separated by commas. Their children count too.
"""

import os
from functools import partial

from tests.benchmarks.nginx import Nginx
from tests.benchmarks.services import cases, drivers
from tests.benchmarks.services.system import System
from tests.support.processes import Processes


def stadttor(bench):
    """`stadttor web` and `stadttor worker`, with their defaults."""
    with _receiver(bench) as nginx:
        for database in bench.databases:
            with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
                key = product.json("issueoperatorkey", "Benchmark")["key"]
                web = product.listen("web")
                driver, database_url = drivers.Stadttor(web.url, key), product.environment.get("DATABASE_URL")
                _measure(bench, nginx, System(driver, product, [web.pid], database_url), database)


def svix(bench):
    """The Svix server at BENCH_SVIX_URL."""
    _measure_peer(bench, drivers.Svix)


def convoy(bench):
    """Convoy at BENCH_CONVOY_URL."""
    _measure_peer(bench, drivers.Convoy)


def outpost(bench):
    """Hookdeck Outpost at BENCH_OUTPOST_URL."""
    _measure_peer(bench, drivers.Outpost)


def _measure_peer(bench, driver):
    prefix = f"BENCH_{driver.__name__.upper()}"
    if f"{prefix}_URL" not in os.environ:
        bench.report("Skipped", f"{prefix}_URL is not set")
        return
    names = ("URL", "KEY", "DATABASE", "SENDER", "PIDS")
    url, key, database_url, sender, pids = (os.environ[f"{prefix}_{name}"] for name in names)
    with _receiver(bench) as nginx:
        processes = Processes(bench.folder, SSL_CERT_FILE=nginx.ca_bundle)
        processes.command = ("sh", "-c", f"exec {sender}")
        system = System(driver(url, key), processes, list(map(int, pids.split(","))), database_url)
        _measure(bench, nginx, system, "postgresql")


def _receiver(bench):
    return Nginx(bench.folder, cases.MOST_ENDPOINTS, logged="$http_webhook_id@$server_port")


def _measure(bench, nginx, system, database):
    for name, case, figures in cases.CASES:
        result = bench.medians(run=partial(case, system, nginx, bench.scale))["run"]
        bench.report(f"{name}, {database}", figures.format(*result))
    memory = system.most_memory
    parts = ", ".join(f"{program} {megabytes:,.0f}" for program, megabytes in memory.most_common() if megabytes >= 1)
    bench.report(f"Most memory, {database}", f"{memory.total():,.0f} MB: {parts}")
    bench.report(f"Deliveries that arrived more than once, {database}", f"{system.repeats:,}")


BENCHMARKS = [stadttor, svix, convoy, outpost]

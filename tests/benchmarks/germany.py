"""All of Germany in one installation, beside one with 100 cities and one with a single customer. PostgreSQL only."""

import os
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

import psutil
import psycopg
import requests

from tests.benchmarks.harness import family
from tests.benchmarks.latency import delays
from tests.benchmarks.nginx import Nginx
from tests.support.processes import wait_for

PARTS = os.environ.get("BENCH_PARTS", "idle,sending,pages").split(",")
"""`pages` times the operator's pages and the recurring jobs, with 100 cities and with all."""
CITIES, FEW_CITIES = 11_000, 100
IDLE_SECONDS = 60
BACKLOG = 20_000
TOKEN = "benchmark-" * 4


@contextmanager
def installed(bench, nginx, cities):
    """With that many cities beside two healthy ones: "healthy" has one endpoint, and "busy" has ten."""
    environment = {"STADTTOR_CA_BUNDLE": nginx.ca_bundle, "STADTTOR_METRICS_TOKEN": TOKEN}
    with bench.installation("postgresql", **environment) as product:
        product.call("product.add_city", "healthy", nginx.urls("fast")[:1])
        product.call("product.add_city", "busy", nginx.urls("fast")[:10])
        if cities:
            urls = {path: nginx.urls(path)[-1] for path in ("fast", "failing", "hang")}
            product.call("germany_rows.add_cities", cities, urls)
            ask(product, "CHECKPOINT")  # or writing all that out would count as idle work
        yield product


def ask(product, statement):
    with psycopg.connect(product.environment["DATABASE_URL"], autocommit=True) as session:
        result = session.execute(statement)
        return result.fetchone()[0] if result.description else None


def start_worker(product):
    """Returns once every recurring job has had its first run."""
    worker = product.start("worker")
    work = "SELECT (SELECT count(*) FROM django_q_schedule WHERE next_run < now()) + count(*) FROM django_q_ormq"
    wait_for(lambda: time.sleep(1) or not ask(product, work), 180, "the first jobs")
    return worker


def processor_seconds(process):
    """Those of its children too, whether they still run or not."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def report_processor_use(bench, case, seconds, processes):
    before = {name: processor_seconds(process) for name, process in processes.items()}
    time.sleep(seconds)
    shares = {name: (processor_seconds(process) - before[name]) / seconds for name, process in processes.items()}
    parts = ", ".join(f"{name} {share:.2%}" for name, share in shares.items())
    bench.report(case, f"{sum(shares.values()):.2%} of a core: {parts}")


def postgresql(product):
    """The server's first process. It must run on this machine."""
    return psutil.Process(ask(product, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")).parent()


def open_requests(nginx):
    """To the port of the endpoints that hang."""
    connections = psutil.Process(nginx.process.pid).net_connections()
    return sum(one.status == psutil.CONN_ESTABLISHED and one.laddr.port == nginx.ports[-1] for one in connections)


def start_hanging(product, nginx):
    """For ten minutes. Returns once the first requests have timed out, and the next are open."""
    count = product.call("germany_steps.start_hanging", 60)
    time.sleep(11)
    wait_for(lambda: time.sleep(0.2) or open_requests(nginx) >= 0.95 * count, 60, "the hanging requests")


def sending(bench, product, nginx):
    """p50 and p99 at 200 events a second, and deliveries a second from a backlog."""

    def run():
        p50, p99 = delays(product, nginx, 1000, 1 / 200)
        nginx.forget()
        product.call("germany_steps.add_backlog_at_once", "busy", BACKLOG // 10)
        return p50, p99, nginx.rate(BACKLOG)

    return bench.medians(run=run)["run"]


def report_sending(bench, alone, among):
    for case, one, other in zip(("p50, ms", "p99, ms", "deliveries a second"), alone, among, strict=True):
        bench.report(f"A healthy city's {case}", f"{one:,.1f} alone, {other:,.1f} among all: {other / one:.2f} times")


def report_pages(bench, webs):
    """`webs` has the address of the small and the large installation. They take turns."""
    probes = {path: (path, {"Authorization": f"Bearer {TOKEN}"}) for path in ("/metrics", "/readyz")}
    pages = {product: product.call("germany_steps.addresses") | probes for product in webs}
    spans = {product: defaultdict(list) for product in webs}
    with requests.Session() as session:
        session.trust_env = False
        for name in next(iter(pages.values())):
            for product in [*webs] * (2 * bench.runs + 1):
                path, headers = pages[product][name]
                start = time.perf_counter()
                response = session.get(webs[product] + path, headers=headers, allow_redirects=False, timeout=60)
                spans[product][name].append((time.perf_counter() - start) * 1000)
                assert response.status_code == 200, (name, response.status_code)
    for product in webs:
        spans[product] |= product.call("growth.time_jobs", 2 * bench.runs + 1)
    few, many = ({name: statistics.median(times) for name, times in found.items()} for found in spans.values())
    for name in sorted(few, key=lambda name: few[name] / many[name]):
        bench.report(name, f"{few[name]:,.1f} and {many[name]:,.1f} ms, {many[name] / few[name]:.1f} times")


def installation(bench):
    """11,000 cities, 50,000 keys and 30,000 endpoints, of which 20,000 wait for a retry and 500 hang."""
    with Nginx(bench.folder, 11) as nginx:
        if "sending" in PARTS:
            with installed(bench, nginx, 0) as product:
                start_worker(product)
                alone = sending(bench, product, nginx)
        with installed(bench, nginx, round(CITIES * bench.scale)) as large:
            processes = {"web": large.listen("web"), "worker": start_worker(large), "PostgreSQL": postgresql(large)}
            if "idle" in PARTS:
                time.sleep(5)  # a send loop lingers
                report_processor_use(bench, "Idle", IDLE_SECONDS, processes)
            start_hanging(large, nginx)
            report_processor_use(bench, f"With {open_requests(nginx)} requests that hang", 10, processes)
            if "sending" in PARTS:
                report_sending(bench, alone, sending(bench, large, nginx))
            if "pages" in PARTS:
                with installed(bench, nginx, FEW_CITIES) as small:
                    start_worker(small)
                    small.call("germany_steps.start_hanging", 60)
                    report_pages(bench, {small: small.listen("web").url, large: processes["web"].url})


BENCHMARKS = [installation]

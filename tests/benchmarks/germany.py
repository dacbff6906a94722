"""All of Germany in one installation, beside one with 100 cities and one with a single customer. PostgreSQL only."""

import os
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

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
START_SECONDS, TIMEOUT_SECONDS = 4, 10
"""How long a worker gets to start, and how long it lets a request hang."""
EVENTS_THAT_HANG = 60
BACKLOG = 20_000
TOKEN = "benchmark-" * 4


@contextmanager
def installed(bench, nginx, others, cities):
    """With that many cities beside two healthy ones: "healthy" has one endpoint, and "busy" has ten.

    The other cities' receiver is `others`, so that the healthy ones' receiver does not have to make their handshakes.
    """
    roots = bench.folder / "both-authorities.pem"
    roots.write_text("".join(Path(one.ca_bundle).read_text() for one in (nginx, others)))
    environment = {"STADTTOR_CA_BUNDLE": str(roots), "STADTTOR_METRICS_TOKEN": TOKEN}
    with bench.installation("postgresql", **environment) as product:
        product.call("product.add_city", "healthy", nginx.urls("fast")[:1])
        product.call("product.add_city", "busy", nginx.urls("fast")[:10])
        if cities:
            urls = {path: others.urls(path)[0] for path in ("fast", "failing", "hang")}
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


@contextmanager
def working(product):
    worker = start_worker(product)
    yield worker
    worker.terminate()
    worker.wait()


def processor_seconds(process):
    """Those of its children too, whether they still run or not."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def processor_shares(processes, seconds):
    before = {name: processor_seconds(process) for name, process in processes.items()}
    time.sleep(seconds)
    return {name: (processor_seconds(process) - before[name]) / seconds for name, process in processes.items()}


def report_shares(bench, case, shares):
    parts = ", ".join(f"{name} {share:.2%}" for name, share in shares.items())
    bench.report(case, f"{sum(shares.values()):.2%} of a core: {parts}")


def report_idle(bench, product, processes):
    """Two plain minutes. Then a minute for each rarer interval, in which its jobs are made due.

    What such a minute takes beyond a plain one is spread over the interval, which gives the mean of a whole hour.
    """
    time.sleep(5)  # a send loop lingers
    plain = processor_shares(processes, 120)
    report_shares(bench, "Idle, with the jobs of every minute", plain)
    mean = dict(plain)
    for minutes in ask(product, "SELECT array_agg(DISTINCT minutes) FROM django_q_schedule WHERE minutes > 1"):
        ask(product, f"UPDATE django_q_schedule SET next_run = now() WHERE minutes = {minutes}")
        shares = processor_shares(processes, 60)
        report_shares(bench, f"A minute with the jobs of every {minutes} minutes", shares)
        assert ask(product, f"SELECT min(next_run) > now() FROM django_q_schedule WHERE minutes = {minutes}")
        for name, share in shares.items():
            mean[name] += max(share - plain[name], 0) / minutes
    report_shares(bench, "Idle, with all jobs", mean)


def postgresql(product):
    """The server's first process. It must run on this machine."""
    return psutil.Process(ask(product, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")).parent()


def open_requests(nginx):
    connections = psutil.Process(nginx.process.pid).net_connections()
    return sum(one.status == psutil.CONN_ESTABLISHED and one.laddr.port == nginx.ports[0] for one in connections)


@contextmanager
def hanging(product, nginx):
    """A worker whose hanging requests time out evenly, so that any few seconds are like any others."""
    count = product.call("germany_steps.spread_hanging", START_SECONDS, TIMEOUT_SECONDS)
    all_open_at = time.monotonic() + START_SECONDS + TIMEOUT_SECONDS
    with working(product) as worker:
        time.sleep(max(all_open_at - time.monotonic(), 0))
        wait_for(lambda: time.sleep(0.2) or open_requests(nginx) >= 0.95 * count, 60, "the hanging requests")
        yield worker


def sending(product, nginx):
    """p50 and p99 at 200 events a second, and deliveries a second from a backlog."""
    delays(product, nginx, 100, 1 / 200)  # the worker is new
    p50, p99 = delays(product, nginx, 1000, 1 / 200)
    nginx.forget()
    product.call("germany_steps.add_backlog_at_once", "busy", BACKLOG // 10)
    return p50, p99, nginx.rate(BACKLOG)


def report_sending(bench, nginx, others, single, large):
    """They take turns, since a machine's speed drifts. Each has a worker only during its turn.

    "Next to all" is the single customer's own installation while the large one works. They share only the machine.
    """
    alone, places = [], {"among all": [], "next to all": []}
    for _ in range(turns(bench)):
        with working(single):
            alone.append(sending(single, nginx))
        with hanging(large, others):
            places["among all"].append(sending(large, nginx))
            with working(single):
                places["next to all"].append(sending(single, nginx))
    for n, case in enumerate(("p50, ms", "p99, ms", "deliveries a second")):
        for place, found in places.items():
            one, other = (statistics.median(turn[n] for turn in side) for side in (alone, found))
            ratios = ", ".join(f"{second[n] / first[n]:.2f}" for first, second in zip(alone, found, strict=True))
            result = f"{one:,.1f} alone, {other:,.1f} {place}: {other / one:.2f} times; turn by turn {ratios}"
            bench.report(f"A healthy city's {case}", result)


def turns(bench):
    return 2 * bench.runs + 1


def report_pages(bench, webs):
    """`webs` has the address of the small and the large installation. They take turns."""
    probes = {path: (path, {"Authorization": f"Bearer {TOKEN}"}) for path in ("/metrics", "/readyz")}
    for product in webs:
        product.call("germany_steps.queue_a_page_of_mail")
        ask(product, "VACUUM")  # as autovacuum does in time
    pages = {product: product.call("germany_steps.addresses") | probes for product in webs}
    spans = {product: defaultdict(list) for product in webs}
    with requests.Session() as session:
        session.trust_env = False
        for name in next(iter(pages.values())):
            for product in [*webs] * turns(bench):
                path, headers = pages[product][name]
                start = time.perf_counter()
                response = session.get(webs[product] + path, headers=headers, allow_redirects=False, timeout=60)
                spans[product][name].append((time.perf_counter() - start) * 1000)
                assert response.status_code == 200, (name, response.status_code)
    for product in [*webs] * turns(bench):
        for name, times in product.call("growth.time_jobs", 3).items():
            spans[product][name] += times
    few, many = ({name: statistics.median(times) for name, times in found.items()} for found in spans.values())
    for name in sorted(few, key=lambda name: few[name] / many[name]):
        bench.report(name, f"{few[name]:,.2f} and {many[name]:,.2f} ms, {many[name] / few[name]:.1f} times")


def installation(bench):
    """11,000 cities, 50,000 keys and 30,000 endpoints, of which 20,000 wait for a retry and 500 hang."""
    with (
        Nginx(bench.folder, 10) as nginx,
        Nginx(mkdtemp(dir=bench.folder), 1) as others,
        installed(bench, nginx, others, round(CITIES * bench.scale)) as large,
    ):
        web, database = large.listen("web"), postgresql(large)
        with working(large) as worker:  # the jobs' first runs have mail to write
            if "idle" in PARTS:
                report_idle(bench, large, {"web": web, "worker": worker, "PostgreSQL": database})
        large.call("germany_steps.start_hanging", EVENTS_THAT_HANG)
        with hanging(large, others) as worker:
            shares = processor_shares({"web": web, "worker": worker, "PostgreSQL": database}, TIMEOUT_SECONDS)
            report_shares(bench, f"With {open_requests(others)} requests that hang", shares)
            if "pages" in PARTS:
                with installed(bench, nginx, others, FEW_CITIES) as small:
                    small.call("germany_steps.start_hanging", EVENTS_THAT_HANG)
                    start_worker(small)
                    report_pages(bench, {small: small.listen("web").url, large: web.url})
        large.kill(web)
        if "sending" in PARTS:
            with installed(bench, nginx, others, 0) as single:
                report_sending(bench, nginx, others, single, large)


BENCHMARKS = [installation]

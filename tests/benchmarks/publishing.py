"""Publishing, in Python and over HTTP. No worker runs."""

from functools import partial

from tests.benchmarks.payloads import session
from tests.benchmarks.peer.installation import peers
from tests.benchmarks.wrk import requests_per_second

URL = "http://127.0.0.1:9/never-called"


def in_python(bench):
    """`publish()` with 500 bytes, each call committed on its own."""

    def ours(database, subscribers, size=500):
        with bench.installation(database) as product:
            product.call("product.add_city", "city", [URL] * subscribers)
            return product.call("product.time_publish", "city", 10_000 // max(subscribers, 5), size)

    def theirs():
        with peers(bench) as peer:
            peer.call("peer.steps.add_endpoints", [URL] * 10)
            return peer.call("peer.steps.time_publish", 500, 400)

    rates = bench.medians(theirs=theirs, **{database: partial(ours, database, 10) for database in bench.databases})
    bench.report("django-webhook2, 10 subscribers", f"{rates['theirs']:,.0f}/s")
    for database in bench.databases:
        rate, statements = rates[database]
        bench.report(
            f"10 subscribers, {database}", f"{rate:,.0f}/s, {rate / rates['theirs']:.1f} times; {statements} statements"
        )
        cases = {"1 subscriber": (1,), "100 subscribers": (100,), "10 subscribers, 50 KB": (10, 50_000)}
        for name, (rate, statements) in bench.medians(
            **{n: partial(ours, database, *c) for n, c in cases.items()}
        ).items():
            bench.report(f"{name}, {database}", f"{rate:,.0f}/s; {statements} statements")


def over_http(bench):
    """`POST events` against `POST events/batch` with 500 events, one subscriber."""

    def events(count):
        return [{"type": "session.started", "data": session(500)} for _ in range(count)]

    def rate(database, path, bodies, connections):
        with bench.installation(database) as product:
            key = product.call("product.add_city", "city", [URL])
            url = f"{product.listen('web').url}/api/v1/{path}"
            return requests_per_second(bench.folder, url, f"Bearer {key}", bodies=bodies, connections=connections)

    for database in bench.databases:
        rates = bench.medians(
            single=partial(rate, database, "events", events(1000), 16),
            batch=partial(rate, database, "events/batch", [{"events": events(500)} for _ in range(4)], 8),
        )
        single, batch = rates["single"], rates["batch"] * 500
        bench.report(database, f"{single:,.0f} and {batch:,.0f} events/s, {batch / single:.1f} times")


BENCHMARKS = [in_python, over_http]

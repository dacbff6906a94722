"""Publishing, in Python and over HTTP. No worker runs."""

import os
from functools import partial

from tests.benchmarks.payloads import session
from tests.benchmarks.peer.installation import peers
from tests.benchmarks.services.load import Request, post_all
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


def ways(bench):
    """`POST events` on 32 connections, as different publishers call it. Each city has one subscriber."""

    def request(keys, number, *, size=500, once="", operator_key=""):
        name, body = os.urandom(16).hex(), {"type": "session.started", "data": session(size)}
        header = f"Idempotency-Key: {name}\r\n" if once == "header" else ""
        body |= {"external_id": name} if once == "field" else {}
        if operator_key:
            events = [body | {"city": f"city-{number % len(keys)}"}]
            return Request("/api/operator/v1/events", operator_key, {"events": events}, header)
        return Request("/api/v1/events", keys[number % len(keys)], body, header)

    def rate(url, keys, count, **options):
        answers, _load = post_all(url, [request(keys, number, **options) for number in range(count)])
        return count / (max(answer.answered_at for answer in answers) - answers[0].sent_at)

    for database in bench.databases:
        with bench.installation(database) as product:
            keys, url = product.call("product.add_cities", 100, [URL]), product.listen("web").url
            as_operator = partial(
                rate, url, keys, 3000, operator_key=product.json("issueoperatorkey", "Backend")["key"]
            )
            rate(url, keys, 500)
            cases = {
                "One city": partial(rate, url, keys[:1], 5000),
                "100 cities": partial(rate, url, keys, 5000),
                "With external_id": partial(rate, url, keys[:1], 5000, once="field"),
                "With Idempotency-Key": partial(rate, url, keys[:1], 5000, once="header"),
                "50 KB": partial(rate, url, keys[:1], 1000, size=50_000),
                "The operator's, for 100 cities": as_operator,
                "The operator's, with Idempotency-Key": partial(as_operator, once="header"),
            }
            for name, result in bench.medians(**cases).items():
                bench.report(f"{name}, {database}", f"{result:,.0f}/s")


BENCHMARKS = [in_python, over_http, ways]

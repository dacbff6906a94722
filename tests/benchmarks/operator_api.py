"""The operator API. No worker runs."""

import json
import statistics
import time

import requests

from tests.benchmarks.payloads import session as session_data

CITIES = 500
ROUNDS = 3


def seconds_for(session, url, batches):
    bodies = [json.dumps({"events": batch}).encode() for batch in batches]
    start = time.perf_counter()
    for body in bodies:
        session.post(url, body).raise_for_status()
    return time.perf_counter() - start


def many_cities(bench):
    """`POST events` with one event of 500 bytes for each of 500 cities, in one call and in 500 over one connection."""

    def run(database):
        with bench.installation(database) as product, requests.Session() as session:
            product.call("product.add_backlog", ["http://127.0.0.1:9/never-called"] * CITIES, CITIES, 0, 500)
            session.headers["Authorization"] = f"Bearer {product.json('issueoperatorkey', 'Backend')['key']}"
            session.trust_env = False  # or the client's search for proxies would count against the single calls
            url = f"{product.listen('web').url}/api/operator/v1/events"
            times = []
            for _ in range(ROUNDS + 1):  # the first warms the server up
                events = [
                    {"city": f"city-{n}", "type": "session.started", "data": session_data(500)} for n in range(CITIES)
                ]
                times.append((seconds_for(session, url, [events]), seconds_for(session, url, [[e] for e in events])))
            assert product.call("product.statuses") == {"pending": 2 * (ROUNDS + 1) * CITIES}
            return tuple(map(statistics.median, zip(*times[1:], strict=True)))

    for database in bench.databases:
        together, singly = bench.medians(both=lambda database=database: run(database))["both"]
        bench.report(database, f"{together * 1000:,.0f} and {singly * 1000:,.0f} ms, {singly / together:.1f} times")


BENCHMARKS = [many_cities]

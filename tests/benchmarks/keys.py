"""The key check."""

from functools import partial

from tests.benchmarks.peer.installation import peers
from tests.benchmarks.wrk import requests_per_second
from tests.support.processes import free_port, is_listening, wait_for


def key_check(bench):
    """`GET me`, with last use and rate limit, against a bare DRF view behind djangorestframework-api-key."""

    def ours(database):
        with bench.installation(database) as product:
            key = product.call("product.add_city", "city", [])
            return requests_per_second(
                bench.folder, f"{product.listen('web').url}/api/v1/me", f"Bearer {key}", connections=32
            )

    def theirs(threads):
        with peers(bench) as peer:
            key, port = peer.call("peer.steps.add_key"), free_port()
            peer.start_module(  # through the product's own hand-over to granian
                *("granian", "--interface", "wsgi", "--http", "1", "--port", str(port), "--workers", "2"),
                *("--blocking-threads", str(threads), "project.wsgi:application"),
            )
            wait_for(lambda: is_listening(port), what="granian")
            return requests_per_second(
                bench.folder, f"http://127.0.0.1:{port}/api/v1/me", f"Api-Key {key}", connections=32
            )

    others = {f"{threads} threads": partial(theirs, threads) for threads in (1, 4)}
    rates = bench.medians(**others, **{database: partial(ours, database) for database in bench.databases})
    for name in others:
        bench.report(f"djangorestframework-api-key, {name}", f"{rates[name]:,.0f}/s")
    for name in bench.databases:
        bench.report(
            f"Stadttor, {name}", f"{rates[name]:,.0f}/s, {rates[name] / max(map(rates.get, others)):.1f} times"
        )


BENCHMARKS = [key_check]

"""The key check."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tests.benchmarks.peer.installation import peers
from tests.benchmarks.wrk import requests_per_second
from tests.support.processes import free_port, is_listening, wait_for

KEYS = 100


def key_check(bench):
    """`GET me` with 100 keys in turn, against a bare DRF view behind djangorestframework-api-key."""

    def load(base, scheme, keys):
        url, authorizations = f"{base}/api/v1/me", [f"{scheme} {key}" for key in keys]
        return partial(requests_per_second, bench.folder, url, *authorizations, seconds=3, connections=32)

    def ours(product):
        keys = product.call("product.add_keys", KEYS)
        return load(product.listen("web").url, "Bearer", keys)

    def theirs(peer, threads):
        keys, port = peer.call("peer.steps.add_keys", KEYS), free_port()
        peer.start_module(
            *("granian", "--interface", "wsgi", "--http", "1", "--port", str(port), "--workers", "2"),
            *("--blocking-threads", str(threads), "tests.benchmarks.peer.wsgi:application"),
        )
        wait_for(lambda: is_listening(port), what="granian")
        return load(f"http://127.0.0.1:{port}", "Api-Key", keys)

    # All servers stay up and take many short turns, since a shared machine's speed drifts within a minute.
    with ExitStack() as stack:
        others = {f"{n} threads": theirs(stack.enter_context(peers(bench)), n) for n in (1, 4)}
        own = {database: ours(stack.enter_context(bench.installation(database))) for database in bench.databases}
        rates = replace(bench, runs=3 * bench.runs).medians(**others, **own)
    for name in others:
        bench.report(f"djangorestframework-api-key, {name}", f"{rates[name]:,.0f}/s")
    for name in own:
        bench.report(
            f"Stadttor, {name}", f"{rates[name]:,.0f}/s, {rates[name] / max(map(rates.get, others)):.2f} times"
        )


BENCHMARKS = [key_check]

"""The key check."""

import base64
import hashlib
import json
import os
import random
import uuid
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import cycle

import psutil

from tests.benchmarks.peer.installation import peers
from tests.benchmarks.wrk import requests_per_second
from tests.support.processes import free_port, is_listening, wait_for

KEYS = 1000
ROUTES = {"GET me": "me", "GET auth": "auth?mode=live&scope=read:charging"}

_FOREIGN_FORMATS = [
    lambda: random.randbytes(20).hex(),
    lambda: str(uuid.UUID(bytes=random.randbytes(16), version=4)),
    lambda: f"{random.randbytes(4).hex()}.{random.randbytes(16).hex()}",
    lambda: base64.b64encode(random.randbytes(64)).decode(),
    lambda: ".".join(base64.urlsafe_b64encode(random.randbytes(size)).decode() for size in (27, 180, 33)),
]


def add_keys(product):
    """Ten to a city, with the default rate limit. Half are issued here, and half come through `importdata`."""
    issued = product.call("product.add_keys", KEYS // 2)
    imported = [random.choice(_FOREIGN_FORMATS)() for _ in issued]
    with (file := product.folder / "keys.jsonl").open("w") as output:
        output.writelines(f"{json.dumps(line)}\n" for line in _import_lines(imported))
    product.json("importdata", str(file))
    return random.sample(issued + imported, KEYS)


def _import_lines(keys):
    """Every second key is given as its hash, and every fifth is limited to ten networks."""
    for number, key in enumerate(keys):
        city = f"imported-{number // 10}"
        if number % 10 == 0:
            yield {"object": "city", "slug": city, "name": city}
            yield {"object": "application", "city": city, "name": "Vendor"}
        line = {"object": "api_key", "city": city, "application": "Vendor", "scopes": ["read:charging"]}
        line |= {"sha256": hashlib.sha256(key.encode()).hexdigest()} if number % 2 else {"key": key, "livemode": True}
        if number % 5 == 0:
            line["allowed_networks"] = [*(f"10.{number // 5}.{n}.0/24" for n in range(9)), "127.0.0.0/8"]
        yield line


def pin_workers(server):
    """Each to a core of its own, as `stadttor web` does it."""

    def workers():
        found = [child for child in psutil.Process(server.pid).children() if child.num_threads() > 1]
        return len(found) == 2 and found

    for worker, core in zip(wait_for(workers, what="granian's workers"), cycle(sorted(os.sched_getaffinity(0)))):
        for thread in worker.threads():
            os.sched_setaffinity(thread.id, [core])


def key_check(bench):
    """`GET me` and `GET auth` with 1,000 keys in turn, against a bare DRF view behind djangorestframework-api-key."""

    def load(url, scheme, keys):
        authorizations = [f"{scheme} {key}" for key in keys]
        return partial(requests_per_second, bench.folder, url, *authorizations, seconds=3, connections=32)

    def theirs(peer):
        keys = peer.call("peer.steps.add_keys", KEYS)
        for threads, is_pinned in ((1, False), (4, False), (1, True), (4, True)):
            port = free_port()
            server = peer.start_module(
                *("granian", "--interface", "wsgi", "--http", "1", "--port", str(port), "--workers", "2"),
                *("--blocking-threads", str(threads), "tests.benchmarks.peer.wsgi:application"),
            )
            wait_for(partial(is_listening, port), what="granian")
            if is_pinned:
                pin_workers(server)
            name = f"{threads} threads{' on one core' * is_pinned}"
            yield name, load(f"http://127.0.0.1:{port}/api/v1/me", "Api-Key", keys)

    # All servers stay up and take many short turns, since a shared machine's speed drifts within a minute.
    with ExitStack() as stack:
        others, own = dict(theirs(stack.enter_context(peers(bench)))), {}
        for database in bench.databases:
            product = stack.enter_context(bench.installation(database))
            keys, api = add_keys(product), f"{product.listen('web').url}/api/v1"
            own |= {f"{name}, {database}": load(f"{api}/{path}", "Bearer", keys) for name, path in ROUTES.items()}
        rates = replace(bench, runs=3 * bench.runs).medians(**others, **own)
    for name in others:
        bench.report(f"djangorestframework-api-key, {name}", f"{rates[name]:,.0f}/s")
    for name in own:
        bench.report(name, f"{rates[name]:,.0f}/s, {rates[name] / max(map(rates.get, others)):.2f} times")


BENCHMARKS = [key_check]

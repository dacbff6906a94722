"""The key check for another service."""

from functools import partial

from tests.benchmarks.keys import KEYS
from tests.benchmarks.wrk import requests_per_second


def auth(bench):
    """`GET auth` with a scope against `GET me`, with 100 keys in turn."""
    for database in bench.databases:
        with bench.installation(database) as product:
            keys = [f"Bearer {key}" for key in product.call("product.add_keys", KEYS)]
            api = f"{product.listen('web').url}/api/v1"

            def load(path, api=api, keys=keys):
                return partial(requests_per_second, bench.folder, f"{api}/{path}", *keys, seconds=3, connections=32)

            rates = bench.medians(me=load("me"), auth=load("auth?mode=live&scope=read:charging"))
        bench.report(f"GET auth, {database}", f"{rates['auth']:,.0f}/s, {rates['auth'] / rates['me']:.0%} of GET me")


BENCHMARKS = [auth]

"""That the quick key check is no cache: a key that is revoked under load fails on its very next request."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import requests

from tests.benchmarks.keys import ROUTES, add_keys
from tests.benchmarks.wrk import under_load

REVOKED = 25
CONNECTIONS = 8
"""So that each of the web processes is asked."""


def revocation(bench):
    """While wrk uses all 1,000 keys, the operator API revokes one at a time. It is tried just before and just after."""
    for database in bench.databases:
        with bench.installation(database) as product, ThreadPoolExecutor(CONNECTIONS) as pool:
            keys, base = add_keys(product), product.listen("web").url
            operator = product.json("issueoperatorkey", "Backend")["key"]
            for name, path in ROUTES.items():
                with under_load(bench.folder, url := f"{base}/api/v1/{path}", *(f"Bearer {key}" for key in keys)):
                    after = _revoke([keys.pop() for _ in range(REVOKED)], base, url, operator, pool)
                assert after.keys() == {401}, after
                bench.report(f"{name}, {database}", f"{after[401]} of {after.total()} next requests got 401")


def _revoke(keys, base, url, operator, pool):
    """The statuses of the first request on each connection after each revocation."""
    sessions, after = [requests.Session() for _ in range(CONNECTIONS)], Counter()
    for session in sessions:
        session.trust_env = False

    def send(session, method, address, key):
        return session.request(method, address, headers={"Authorization": f"Bearer {key}"}, timeout=60)

    def statuses(key):
        return list(pool.map(lambda session: send(session, "GET", url, key).status_code, sessions))

    for key in keys:
        owner = send(sessions[0], "GET", f"{base}/api/v1/auth", key).headers
        route = f"{base}/api/operator/v1/cities/{owner['Stadttor-City']}/api_keys/{owner['Stadttor-Key-Id']}/revoke"
        assert max(statuses(key)) < 300
        send(sessions[0], "POST", route, operator).raise_for_status()
        after.update(statuses(key))
    return after


BENCHMARKS = [revocation]

"""Every admin page, API list and command, in a small city and in a large one."""

import statistics
import time

import requests

from tests.benchmarks.transit import CALLS, generated_feed, import_into

SIZES = (1_000, 1_000_000)
COMMANDS = {
    "createcity": ["createcity", "another"],
    "listcities": ["listcities"],
    "updatecity": ["updatecity", "city", "--api"],
    "issuekey": ["issuekey", "city", "Another"],
    "listkeys": ["listkeys", "city"],
}


def milliseconds(call, times):
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        spans.append((time.perf_counter() - start) * 1000)
    return statistics.median(spans)


def measure(bench, database, size):
    with bench.installation(database) as product, requests.Session() as session:
        session.trust_env = False
        import_into(product, generated_feed(bench.folder, max(100, size // CALLS))[0])
        product.call("growth.add_history", size)
        base, pages = product.listen("web", "--workers", "1").url, {}
        for name, (path, headers) in product.call("growth.addresses").items():

            def fetch(path=path, headers=headers):
                session.get(base + path, headers=headers, allow_redirects=False, timeout=10).raise_for_status()

            fetch()
            pages[name] = milliseconds(fetch, bench.runs + 2)
        return pages, {n: milliseconds(lambda c=c: product.json(*c), bench.runs) for n, c in COMMANDS.items()}


def pages(bench):
    """With 1,000 and with a million each of events, deliveries, audit entries, past bookings and stop times."""
    for database in bench.databases:
        (small, small_commands), (large, large_commands) = (measure(bench, database, size) for size in SIZES)
        names = sorted(small.keys() & large.keys(), key=large.get, reverse=True)
        medians = (statistics.median(times.values()) for times in (small, large))
        bench.report(f"Median of {len(names)} addresses, {database}", "{:.0f} and {:.0f} ms".format(*medians))
        for name in names:  # the slowest, the dashboard, and all that miss the target
            if name in (names[0], "admin  index") or large[name] > 2 * small[name]:
                bench.report(f"{name}, {database}", f"{small[name]:.0f} and {large[name]:.0f} ms")
        slowest = (max(times.values()) for times in (small_commands, large_commands))
        bench.report(f"Slowest command, {database}", "{:.0f} and {:.0f} ms".format(*slowest))


BENCHMARKS = [pages]

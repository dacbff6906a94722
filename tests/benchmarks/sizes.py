"""Every admin page, API list, change, recurring job and command, in a small city and in a large one."""

import re
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager

import requests

from tests.benchmarks.changes import make_changes
from tests.benchmarks.transit import CALLS, generated_feed, import_into
from tests.support.identity_provider import FakeProvider

SMALL, LARGE = 1_000, 1_000_000
BREADTH = 90
"""An application may have 100 endpoints."""
KINDS = ("page", "change", "operator page", "operator change", "sign-in", "job", "command")


class City:
    """A running installation, and the milliseconds of all that was timed in it."""

    def __init__(self, product, session, provider):
        self.product, self.session, self.provider = product, session, provider
        self.base = product.listen("web", "--workers", "1").url
        self.spans = defaultdict(list)

    @contextmanager
    def timing(self, name):
        start = time.perf_counter()
        yield
        self.spans[name].append((time.perf_counter() - start) * 1000)

    def request(self, name, method, path, session=None, **options):
        with self.timing(name):
            response = (session or self.session).request(
                method, self.base + path, allow_redirects=False, timeout=60, **options
            )
        assert response.ok, (name, response.text)
        return response

    def command(self, *arguments):
        with self.timing(f"command {arguments[0]}"):
            return self.product.json(*arguments)

    def run_commands(self):
        self.command("createcity", f"another-{len(self.spans['command createcity'])}")
        self.command("listcities")
        self.command("updatecity", "city", "--api")
        self.command("revokekey", self.command("issuekey", "city", "Another")["id"])
        self.command("listkeys", "city")
        self.command("issueoperatorkey", "Another")


@contextmanager
def grown(bench, database, size, breadth):
    with bench.installation(database) as product, requests.Session() as session, FakeProvider() as provider:
        session.trust_env = False
        import_into(product, generated_feed(bench.folder, max(100, size // CALLS))[0])
        product.call("growth.add_history", size)
        product.call("breadth.add", breadth)
        yield City(product, session, provider)


def measure(bench, database):
    """The two sizes take turns. Gives their medians by name."""
    size = int(LARGE * bench.scale)
    with grown(bench, database, SMALL, 0) as small, grown(bench, database, size, BREADTH) as large:
        pages = {city: city.product.call("growth.addresses") for city in (small, large)}
        for name in sorted(pages[small].keys() & pages[large].keys()):
            for city in (small, large) * (2 * bench.runs + 1):
                path, headers = pages[city][name]
                city.request(name, "GET", path, headers=headers)
        rounds = bench.runs + 2  # the first warms up, and must not be the median
        things = {city: city.product.call("growth.things_to_change", rounds, city.provider.metadata) for city in pages}
        for city in (small, large) * rounds:
            make_changes(city, things[city])
        for city in (small, large) * bench.runs:
            city.run_commands()
        for city in (small, large):
            city.spans.update(city.product.call("growth.time_jobs", bench.runs))
        return {name: [statistics.median(city.spans[name]) for city in (small, large)] for name in small.spans}


def pages(bench):
    """With 1,000 and with a million each of events, deliveries, audit entries, sign-ins, past bookings and stop times.

    The large city also has 90 more applications, endpoints, members and invitations, and 180 more keys.
    """
    for database in bench.databases:
        times = measure(bench, database)
        for kind in KINDS:
            names = sorted((name for name in times if name.startswith(kind)), key=lambda name: -times[name][1])
            medians = map(statistics.median, zip(*map(times.get, names), strict=True))
            bench.report(f"Median of {len(names)} {kind}s, {database}", "{:.1f} and {:.1f} ms".format(*medians))
            for name in names:  # the slowest, the dashboard, the largest inputs, and all that grow
                is_wanted = name in (names[0], "page admin  index") or re.search("largest input|erasures", name)
                if is_wanted or times[name][1] > 2 * times[name][0]:
                    bench.report(f"{name}, {database}", "{:.1f} and {:.1f} ms".format(*times[name]))


BENCHMARKS = [pages]

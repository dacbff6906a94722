"""Every admin page, API list, change, recurring job and command, in a small city and in a large one."""

import statistics
import time
from collections import defaultdict
from contextlib import contextmanager

import requests

from tests.benchmarks.changes import make_changes
from tests.benchmarks.transit import CALLS, generated_feed, import_into

SIZES = (1_000, 1_000_000)


class City:
    """A running installation, and the milliseconds of all that was timed in it."""

    def __init__(self, product, session):
        self.product, self.session = product, session
        self.base = product.listen("web", "--workers", "1").url
        self.spans = defaultdict(list)

    @contextmanager
    def timing(self, name):
        start = time.perf_counter()
        yield
        self.spans[name].append((time.perf_counter() - start) * 1000)

    def request(self, name, method, path, **options):
        with self.timing(name):
            response = self.session.request(method, self.base + path, allow_redirects=False, timeout=60, **options)
        response.raise_for_status()
        return response

    def command(self, *arguments):
        with self.timing(f"command {arguments[0]}"):
            return self.product.json(*arguments)

    def run_commands(self):
        self.command("createcity", "another")
        self.command("listcities")
        self.command("updatecity", "city", "--api")
        self.command("revokekey", self.command("issuekey", "city", "Another")["id"])
        self.command("listkeys", "city")


@contextmanager
def grown(bench, database, size):
    with bench.installation(database) as product, requests.Session() as session:
        session.trust_env = False
        import_into(product, generated_feed(bench.folder, max(100, size // CALLS))[0])
        product.call("growth.add_history", size)
        yield City(product, session)


def measure(bench, database):
    """The two sizes take turns. Gives their medians by name."""
    with grown(bench, database, SIZES[0]) as small, grown(bench, database, SIZES[1]) as large:
        pages = {city: city.product.call("growth.addresses") for city in (small, large)}
        for name in sorted(pages[small].keys() & pages[large].keys()):
            for city in (small, large) * (2 * bench.runs + 1):
                path, headers = pages[city][name]
                city.request(name, "GET", path, headers=headers)
        things = {city: city.product.call("growth.things_to_change") for city in (small, large)}
        for city in (small, large) * bench.runs:
            make_changes(city, things[city])
            city.run_commands()
        for city in (small, large):
            city.spans.update(city.product.call("growth.time_jobs", bench.runs))
        return {name: [statistics.median(city.spans[name]) for city in (small, large)] for name in small.spans}


def pages(bench):
    """With 1,000 and with a million each of events, deliveries, audit entries, past bookings and stop times."""
    for database in bench.databases:
        times = measure(bench, database)
        for kind in ("page", "change", "job", "command"):
            names = sorted((name for name in times if name.startswith(kind)), key=lambda name: -times[name][1])
            medians = map(statistics.median, zip(*map(times.get, names), strict=True))
            bench.report(f"Median of {len(names)} {kind}s, {database}", "{:.1f} and {:.1f} ms".format(*medians))
            for name in names:  # the slowest, the dashboard, and all that miss the target
                if name in (names[0], "page admin  index") or times[name][1] > 2 * times[name][0]:
                    bench.report(f"{name}, {database}", "{:.1f} and {:.1f} ms".format(*times[name]))


BENCHMARKS = [pages]

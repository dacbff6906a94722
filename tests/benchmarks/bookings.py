"""The on-demand bus with many coming bookings: the preview, applying a timetable, and the day list."""

import html
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import requests

from tests.benchmarks.transit import generated_feed, import_into
from tests.support.receiver import Receiver

BOOKINGS = 20_000
CHANGES = {
    "no booking changes": {"prefix": "", "minutes": 0},
    "every trip has a new id": {"prefix": "new-", "minutes": 0},
    "every trip has a new id and leaves 5 minutes later": {"prefix": "new-", "minutes": 5},
}


def changed_feed(source, prefix, minutes):
    def later(found):
        return "{:02}:{:02}:00".format(*divmod(int(found[1]) * 60 + int(found[2]) + minutes, 60))

    path = source.with_name(f"{prefix}{minutes}.zip")
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            if name == "trips.txt":
                text = text.replace(",daily,", f",daily,{prefix}")
            elif name == "stop_times.txt":
                text = re.sub(r"(\d\d):(\d\d):00", later, re.sub(r"\n(?=\d)", f"\n{prefix}", text))
            new.writestr(name, text)
    return path


def _session(**headers):
    session = requests.Session()
    session.trust_env = False
    session.headers.update(headers)
    return session


def _longest_booking(base, other, applying):
    """Another city books and cancels, ten times a second, until the timetable is applied."""
    longest = 0
    with _session(Authorization=other["bearer"]) as session:
        while not applying.done():
            booking = session.post(f"{base}/api/v1/bookings", json=other["ride"], timeout=60)
            booking.raise_for_status()
            cancellation = session.post(f"{base}/api/v1/bookings/{booking.json()['id']}/cancel", timeout=60)
            cancellation.raise_for_status()
            longest = max(longest, booking.elapsed.total_seconds(), cancellation.elapsed.total_seconds())
            time.sleep(0.1)
    return longest


def _measure(bench, database, feed, changed):
    with bench.installation(database) as product, _session() as session, ThreadPoolExecutor(1) as threads:
        import_into(product, feed)
        with Receiver() as receiver:  # no worker runs, so the deliveries are only queued
            made = product.call("passengers.prepare", BOOKINGS, str(changed), f"http://127.0.0.1:{receiver.port}/")
        base = product.listen("web").url
        session.cookies.update(made["cookies"])

        def page(address):
            response = session.get(base + address, timeout=60, allow_redirects=False)
            assert response.status_code == 200, address
            return response

        page(made["day_list"])  # warms the process up
        shown = [page(made["day_list"]), page(f"{made['day_list']}&whole"), page(made["search"]), page(made["apply"])]
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', shown[-1].text)
        form = {name: html.unescape(value) for name, value in hidden}
        applying = threads.submit(session.post, base + made["apply"], form, timeout=120, allow_redirects=False)
        longest = _longest_booking(base, made["other"], applying)
        assert applying.result().status_code == 302
        return *(response.elapsed.total_seconds() for response in [*shown, applying.result()]), longest


def timetable_change(bench):
    """20,000 coming bookings over ten days, on a generated feed of 10,000 trips, with one webhook endpoint."""
    feed, _stops = generated_feed(bench.folder, 10_000)
    feeds = {case: changed_feed(feed, **change) for case, change in CHANGES.items()}
    for database in bench.databases:
        results = bench.medians(**{case: partial(_measure, bench, database, feed, feeds[case]) for case in feeds})
        for case, (*_pages, preview, apply, other) in results.items():
            figures = f"preview {preview:.2f} s, applying {apply:.2f} s, another city's slowest request {other:.2f} s"
            bench.report(f"{case.capitalize()}, {database}", figures)
        pages = ["Day list, first page", "Day list, all 2,000 bookings", "Search for a name that nobody has"]
        for name, seconds in zip(pages, next(iter(results.values())), strict=False):
            bench.report(f"{name}, {database}", f"{seconds:.2f} s")


BENCHMARKS = [timetable_change]

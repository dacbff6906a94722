"""Exporting, importing and deleting a city with a long history."""

import os
import time

import requests

from tests.benchmarks.harness import percentile
from tests.benchmarks.payloads import session as session_data

DELIVERIES = 1_000_000


def watch(process, api):
    """Seconds and peak megabytes of a command, and the p99 in milliseconds of another city's publishing meanwhile."""
    start, waits = time.monotonic(), []
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        waits.append(api())
        time.sleep(0.05)
    assert ended[1] == 0, process.log.read_text()
    return time.monotonic() - start, ended[2].ru_maxrss / 1000, percentile(waits, 99) * 1000


def publisher(url, token):
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {token}"

    def publish():
        response = session.post(f"{url}/api/v1/events", json={"type": "session.started", "data": session_data(500)})
        response.raise_for_status()
        return response.elapsed.total_seconds()

    return publish


def moving(bench):
    """A city with a million deliveries to ten endpoints, while another city publishes 20 events a second."""
    urls = [f"http://127.0.0.1:9/never-called-{n}" for n in range(10)]
    for database in bench.databases:
        with bench.installation(database) as product:
            product.call("product.add_backlog", urls, 1, int(DELIVERIES * bench.scale), 500)
            token = product.call("product.add_city", "healthy", urls[:1])
            api = publisher(product.listen("web").url, token)
            bench.report(f"Alone, {database}", f"p99 {percentile([api() for _ in range(200)][20:], 99) * 1000:.0f} ms")
            product.json("updatecity", "city-0", "--no-active")
            file = str(product.folder / "city.zip")
            for command in (
                ["exportcity", "city-0", file, "--with-secrets"],
                ["deletecity", "city-0", "--confirm", "city-0"],
            ):
                seconds, megabytes, p99 = watch(product.start(*command), api)
                bench.report(
                    f"{command[0]}, {database}", f"{seconds:.0f} s, {megabytes:.0f} MB; other city p99 {p99:.0f} ms"
                )
            seconds, megabytes, _ = watch(product.start("importcity", file), lambda: 0)
            bench.report(f"importcity, {database}", f"{seconds:.0f} s, {megabytes:.0f} MB")


BENCHMARKS = [moving]

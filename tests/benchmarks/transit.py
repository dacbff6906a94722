"""The on-demand bus: importing, exporting, and the busiest routes."""

import os
import random
import subprocess
import time
import zipfile
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import quote, urlencode

import requests

from tests.benchmarks import baseline
from tests.benchmarks.harness import PEER_PYTHON
from tests.benchmarks.wrk import requests_per_second
from tests.support.processes import ROOT

RNV = ROOT.parent / "shared" / "gtfs" / "rnv.zip"
CALLS = 20
PYGTFS = "import pygtfs, sys; pygtfs.append_feed(pygtfs.Schedule(sys.argv[1]), sys.argv[2])"


def measured(command, environment=None):
    """Seconds and peak megabytes of a whole process, start-up included."""
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _pid, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def generated_feed(folder, trips):
    """A network that grows with its trips: for each hundred of them, an on-demand line of its own stops."""
    lines = range(trips // 100)
    stops = [random.sample(range(len(lines) * CALLS), CALLS) for _ in lines]
    starts = [random.randrange(5 * 60, 22 * 60) for _ in range(trips)]
    files = {
        "agency": ["agency_name,agency_url,agency_timezone", "Bus,https://bus.example,Europe/Berlin"],
        "stops": ["stop_id,stop_name,stop_lat,stop_lon", *(f"{n},Stop {n},50,9" for n in range(len(lines) * CALLS))],
        "routes": ["route_id,route_short_name,route_type", *(f"{n},{n},715" for n in lines)],
        "calendar": [
            "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date",
            "daily,1,1,1,1,1,1,1,20200101,29991231",
        ],
        "trips": ["route_id,service_id,trip_id", *(f"{n // 100},daily,{n}" for n in range(trips))],
    }
    path = folder / f"generated-{trips}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, rows in files.items():
            archive.writestr(f"{name}.txt", "\n".join(rows))
        with archive.open("stop_times.txt", "w") as file:
            file.write(b"trip_id,stop_sequence,stop_id,arrival_time,departure_time\n")
            for trip, start in enumerate(starts):
                for n, stop in enumerate(stops[trip // 100]):
                    at = "{:02}:{:02}:00".format(*divmod(start + 2 * n, 60))
                    file.write(f"{trip},{n},{stop},{at},{at}\n".encode())
    return path, stops


def import_into(product, path):
    product.json("createcity", "city", "--rate-limit", "10000000")
    return measured([*product.command, "importgtfs", "city", str(path)], product.environment)


def time_import(bench, database, path):
    with bench.installation(database) as product:
        return import_into(product, path)


def real_feed(bench):
    """`importgtfs` of rnv.zip (245,430 stop times) against pygtfs on SQLite, each as a whole process."""
    if not RNV.exists():
        bench.report("Skipped", "needs ../shared/gtfs/rnv.zip")
        return

    def theirs():
        return measured([PEER_PYTHON, "-c", PYGTFS, str(bench.folder / f"{time.time_ns()}.db"), str(RNV)])

    results = bench.medians(pygtfs=theirs, **{name: partial(time_import, bench, name, RNV) for name in bench.databases})
    for name, (seconds, megabytes) in results.items():
        gain = "" if name == "pygtfs" else f", {results['pygtfs'][0] / seconds:.1f} times as fast"
        bench.report(name, f"{seconds:.2f} s, {megabytes:.0f} MB{gain}")
    with bench.installation(bench.databases[0]) as product:
        product.json("createcity", "city")
        idle = bench.medians(start=partial(measured, [*product.command, "listcities"], product.environment))
    bench.report("Of that, starting any `stadttor` command", "{:.2f} s, {:.0f} MB".format(*idle["start"]))


def scaling(bench):
    """`importgtfs` of a generated feed, and of one with ten times the rows."""
    feeds = {trips: generated_feed(bench.folder, trips)[0] for trips in (10_000, 100_000)}
    for database in bench.databases:
        runs = {f"{trips * CALLS:,}": partial(time_import, bench, database, path) for trips, path in feeds.items()}
        for rows, (seconds, megabytes) in bench.medians(**runs).items():
            bench.report(f"{rows} stop times, {database}", f"{seconds:.2f} s, {megabytes:.0f} MB")


def _serve(product):
    """The API's address, and the header of a key that may read the timetable and book."""
    key = product.json("issuekey", "city", "App", "--scope", "read:schedule", "--scope", "write:bookings")["key"]
    return f"{product.listen('web').url}/api/v1", f"Bearer {key}"


def _get(url, bearer):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers={"Authorization": bearer}, timeout=60)


def _coming_days(count):
    return [str(datetime.now(UTC).date() + timedelta(days=n)) for n in range(2, 2 + count)]


def routes(bench):
    """On a generated feed of 200,000 stop times: downloading the export, then requests a second."""
    path, stops = generated_feed(bench.folder, 10_000)
    (day,) = _coming_days(1)
    reads = {
        "50 trips of a day": f"trips?date={day}",
        "50 trips of a day and stop": f"trips?date={day}&stop={stops[0][0]}",
    }

    def run(database):
        with bench.installation(database) as product:
            import_into(product, path)
            base, bearer = _serve(product)
            _warm_up, export = (_get(f"{base}/{route}", bearer) for route in ("stops", "feed/gtfs.zip"))
            export.raise_for_status()
            rates = [requests_per_second(bench.folder, f"{base}/{route}", bearer) for route in reads.values()]
            return export.elapsed.total_seconds(), *rates

    for database, (export, *rates) in bench.medians(**{name: partial(run, name) for name in bench.databases}).items():
        bench.report(f"Export, {database}", f"{export:.2f} s")
        for name, rate in zip(reads, rates, strict=True):
            bench.report(f"{name}, {database}", f"{rate:,.0f}/s")


def _compare_rides(bench, trips):
    """Asks for one ride, and books 10,000 different ones in turn."""
    path, stops = generated_feed(bench.folder, trips)
    rides = [
        {"trip": str(trip), "date": day, "from_stop": str(stops[trip // 100][2]), "to_stop": str(stops[trip // 100][9])}
        for day in _coming_days(max(10, 10_000 // trips))
        for trip in range(trips)
    ]
    rides = random.sample(rides, 10_000)
    query = dict(rides[0])
    route = f"trips/{quote(query.pop('trip'), safe='')}/availability?{urlencode(query)}"
    bookings = [ride | {"phone": "0151 12345678"} for ride in rides]

    def measure(product):
        import_into(product, path)
        base, bearer = _serve(product)
        _get(f"{base}/{route}", bearer).raise_for_status()
        yield requests_per_second(bench.folder, f"{base}/{route}", bearer)
        yield requests_per_second(bench.folder, f"{base}/bookings", bearer, bodies=bookings)

    baseline.side_by_side(bench, ["Availability", "Booking"], measure)


def rides(bench):
    """Availability and booking on a generated feed of 200,000 stop times, in requests a second."""
    _compare_rides(bench, 10_000)


def small_feed_rides(bench):
    """Availability and booking on a generated feed of 2,000 stop times, in requests a second."""
    _compare_rides(bench, 100)


BENCHMARKS = [real_feed, scaling, routes, rides, small_feed_rides]

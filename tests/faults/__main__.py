"""`make faults`: the full trial, on several hosts. Exits non-zero if a promise is broken."""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from random import Random

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.faults.hosts import sandbox  # noqa: E402
from tests.faults.hosts.faults import FAULTS  # noqa: E402
from tests.faults.trial import Trial  # noqa: E402
from tests.support.postgres import Cluster  # noqa: E402
from tests.support.processes import Processes  # noqa: E402

EVENTS_PER_KILL = 1600
EVENTS_PER_FAULT = 2500
EVENTS_PER_SECOND = 100
FAULT_SECONDS = 25  # longer than a lease, and than every limit on a wait for the database
PROMISED_SECONDS = 60


def on_one_host(events, seed):
    kinds = ["worker", "web", "database", "worker", "web", "worker"]
    faults = [kinds[number % len(kinds)] for number in range(events // EVENTS_PER_KILL)]
    Random(seed).shuffle(faults)
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster() as database,
        redirect_stdout(StringIO()) as logs,
        Processes(folder, DATABASE_URL=database.url) as processes,
    ):
        figures, broken = Trial(events, faults, seed, workers=2).run(processes, database)
    broken["repeated later than a minute"] = int(figures["longest time to a repeat, in seconds"] > PROMISED_SECONDS)
    if any(broken.values()):
        print(logs.getvalue())
    return figures, broken


def on_several_hosts(events, seed, faults):
    if missing := sandbox.what_is_missing():
        sys.exit(f"Not run: {missing}. ARGS=--one-host needs only PostgreSQL's server programs.")
    if not faults:
        kinds = Random(seed).sample(list(FAULTS), len(FAULTS))
        faults = [kinds[number % len(kinds)] for number in range(events // EVENTS_PER_FAULT)]
    figures, broken = sandbox.run_trial(
        900 + events / 10 + 180 * len(faults),
        events=events,
        events_per_second=EVENTS_PER_SECOND,
        faults=faults,
        fault_seconds=FAULT_SECONDS,
        seed=seed,
        workers=2,
    )
    broken["repeated without a fault nearby"] = figures.pop("repeats without a fault nearby")
    broken["resumed later than a minute"] = sum(
        seconds > PROMISED_SECONDS for _fault, seconds in figures["seconds until work resumed"]
    )
    return figures, broken


parser = argparse.ArgumentParser(prog="make faults", description=__doc__)
parser.add_argument("--events", type=int, default=50_000)
parser.add_argument("--seed", type=int, default=1)
form = parser.add_mutually_exclusive_group()
form.add_argument("--fault", action="append", choices=FAULTS, help="only this fault; may be repeated")
form.add_argument("--one-host", action="store_true", help="only kills and crashes, on loopback; needs no root")
options = parser.parse_args()

signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))  # so that the folders are removed
print(f"{options.events:,} events. This takes some minutes.", flush=True)
if options.one_host:
    figures, broken = on_one_host(options.events, options.seed)
else:
    figures, broken = on_several_hosts(options.events, options.seed, options.fault)
for name, value in (figures | broken).items():
    print(f"{name}: {value}")
sys.exit(any(broken.values()))

"""`make faults`: the full trial, on a PostgreSQL of its own. Exits non-zero if a promise is broken."""

import argparse
import os
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from random import Random

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.faults.trial import Trial  # noqa: E402
from tests.support.postgres import Cluster  # noqa: E402
from tests.support.processes import Processes  # noqa: E402

EVENTS_PER_FAULT = 1600
LONGEST_TIME_TO_A_REPEAT = 60

parser = argparse.ArgumentParser(prog="make faults", description=__doc__)
parser.add_argument("--events", type=int, default=50_000)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

kinds = ["worker", "web", "database", "worker", "web", "worker"]
faults = [kinds[number % len(kinds)] for number in range(options.events // EVENTS_PER_FAULT)]
Random(options.seed).shuffle(faults)
print(f"{options.events:,} events and {len(faults)} faults. This takes some minutes.", flush=True)
with (
    tempfile.TemporaryDirectory() as folder,
    Cluster() as database,
    redirect_stdout(StringIO()) as logs,
    Processes(folder, DATABASE_URL=database.url) as processes,
):
    figures, broken = Trial(options.events, faults, options.seed, workers=2).run(processes, database)

broken["repeated later than a minute"] = int(figures["longest time to a repeat, in seconds"] > LONGEST_TIME_TO_A_REPEAT)
if any(broken.values()):
    print(logs.getvalue())
for name, value in (figures | broken).items():
    print(f"{name}: {value}")
sys.exit(any(broken.values()))

"""Version 1.0.0, to measure today's code beside it.

    with bench.installation("postgresql", kind=baseline.Release) as product:

`side_by_side` does that for each database, and reports both figures.
"""

import compileall
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from tests.benchmarks.harness import Installation
from tests.support.processes import ROOT

COMMIT = "1142994"


@cache
def _unpacked():
    """The commit's files, in a folder that is removed when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="stadttor-release-")
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive, check=True)
    compileall.compile_dir(folder.name, quiet=1)
    return folder


def is_available():
    """A shallow clone or a source archive lacks the commit."""
    return subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True).returncode == 0


class Release(Installation):
    """Runs that commit's code on today's libraries. `call` runs the steps of that commit's benchmarks."""

    def __init__(self, folder, **environment):
        self.root = Path(_unpacked().name)
        self.command = (sys.executable, str(self.root / "manage.py"))
        super().__init__(folder, PYTHONPATH=str(self.root), **environment)


def side_by_side(bench, cases, measure, unit="/s"):
    """`measure(product)` gets a new installation, and returns one number for each of the cases."""

    def run(database, kind):
        with bench.installation(database, kind) as product:
            return tuple(measure(product))

    kinds = {"now": Installation} | ({"then": Release} if is_available() else {})
    for database in bench.databases:
        results = bench.medians(**{name: partial(run, database, kind) for name, kind in kinds.items()})
        for case, now, *then in zip(cases, *results.values(), strict=True):
            before = f"{_figure(then[0])}{unit}, ratio {now / then[0]:.2f}" if then else "not in this clone"
            bench.report(f"{case}, {database}", f"{_figure(now)}{unit}; commit {COMMIT}: {before}")


def _figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"

"""What the benchmarks share: fresh installations, alternating runs, and the report."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg

from tests.support.processes import ROOT, Processes

PEER_PYTHON = os.environ.get("PEER_PYTHON", str(ROOT / ".venv-peers" / "bin" / "python"))


class Installation(Processes):
    """A set-up of the product, or of the peers, with a database of its own."""

    python = sys.executable
    root = ROOT

    def begin(self, function, *arguments):
        """Start `module.function(*arguments)` in a process of this installation."""
        return subprocess.Popen(
            [self.python, "-m", "tests.benchmarks.inside", function, json.dumps(arguments), str(random.random())],
            env={"DJANGO_SETTINGS_MODULE": "project.settings", **self.environment},
            cwd=self.root,
            stdout=subprocess.PIPE,
        )

    def call(self, function, *arguments):
        return result_of(self.begin(function, *arguments))


def result_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0, process.args
    return json.loads(output.splitlines()[-1])


@dataclass
class Bench:
    folder: Path
    runs: int
    databases: list[str]
    scale: float = 1

    @contextmanager
    def installation(self, database, kind=Installation, **environment):
        """`database` is "postgresql" or "sqlite"."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder, _database(database) as url:
            installation = kind(folder, **url, **environment)
            try:
                yield installation
            finally:
                for process in installation.started:
                    installation.kill(process)

    def medians(self, **contenders):
        """Run each contender in turn, several times over. Each returns a number, or a tuple of them."""
        results = {name: [] for name in contenders}
        for _ in range(self.runs):
            for name, run in contenders.items():
                results[name].append(run())
        return {
            name: tuple(map(statistics.median, zip(*found, strict=True)))
            if isinstance(found[0], tuple | list)
            else statistics.median(found)
            for name, found in results.items()
        }

    def report(self, case, result):
        print(f"| {case} | {result} |", flush=True)


@contextmanager
def _database(database):
    if database == "sqlite":
        yield {}
        return
    server, name = os.environ["DATABASE_URL"], f"bench_{os.urandom(6).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield {"DATABASE_URL": urlsplit(server)._replace(path=f"/{name}").geturl()}
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in family(process))


def largest_megabytes(process):
    return max(member.memory_info().rss for member in family(process)) / 1e6


def percentile(values, percent):
    return sorted(values)[min(len(values) - 1, len(values) * percent // 100)]

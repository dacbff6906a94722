"""`make bench`. Prints one Markdown table per benchmark; docs/performance.md describes the method."""

import argparse
import compileall
import random
import tempfile
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness import Bench
from tests.support.processes import ROOT

MODULES = [
    "dispatch",
    "options",
    "latency",
    "germany",
    "publishing",
    "operator_api",
    "services",
    "keys",
    "sizes",
    "commands",
    "portability",
    "importing",
    "checking",
    "clients",
    "transit",
    "bookings",
]


def main():
    benchmarks = {
        f"{module}.{function.__name__}": function
        for module in MODULES
        for function in import_module(f"tests.benchmarks.{module}").BENCHMARKS
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"beginnings of: {', '.join(benchmarks)}")
    parser.add_argument("--runs", type=int, default=3, help="alternating runs, of which the median counts")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    parser.add_argument("--database", choices=["postgresql", "sqlite"], help="default: both")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large sizes of most benchmarks")
    options = parser.parse_args()
    print(f"Seed {options.seed}, median of {options.runs} runs.")
    random.seed(options.seed)
    for package in ("tenants", "apikeys", "webhooks", "project"):  # as pip has done for the peers
        compileall.compile_dir(ROOT / package, quiet=1)
    for name, benchmark in benchmarks.items():
        if name.startswith(tuple(options.names or [""])):
            print(f"\n### {name}\n\n{benchmark.__doc__}\n\n| Case | Result |\n|---|---|", flush=True)
            with tempfile.TemporaryDirectory(prefix="stadttor-bench-") as folder:
                databases = [options.database] if options.database else ["postgresql", "sqlite"]
                benchmark(Bench(Path(folder), options.runs, databases, options.scale))


main()

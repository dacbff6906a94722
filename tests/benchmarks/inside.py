"""Runs one function of a benchmark module with Django set up, and prints its result as JSON."""

import json
import random
import sys
from importlib import import_module

import django

path, arguments, seed = sys.argv[1:]
random.seed(seed)
django.setup()
module, _, function = path.rpartition(".")
print(json.dumps(getattr(import_module(f"tests.benchmarks.{module}"), function)(*json.loads(arguments))))

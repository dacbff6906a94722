"""Installations that start from nothing, for tests that must not use the test database."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from tests.support.processes import Processes


@contextmanager
def new_installation(folder):
    """`Processes` on an empty data folder and, if the tests run on PostgreSQL, on an empty database."""
    server = os.environ.get("DATABASE_URL", "")
    if not server.startswith("postgres"):
        with Processes(folder) as processes:
            yield processes
        return
    name = f"test_stadttor_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with Processes(folder, DATABASE_URL=urlsplit(server)._replace(path=f"/{name}").geturl()) as processes:
                yield processes
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def refusal_of(result):
    """The one line with which a command failed."""
    assert (result.returncode != 0, result.stdout, result.stderr.count("\n")) == (True, "", 1), result.stderr
    return result.stderr

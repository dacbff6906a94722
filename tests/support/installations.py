"""Installations that start from nothing, for tests that must not use the test database."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest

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


@contextmanager
def as_new_role(folder, attributes="", owns_database=True):
    """`Processes` on an empty PostgreSQL database, as a role of its own with a password."""
    name, server = f"test_stadttor_{uuid.uuid4().hex}", urlsplit(os.environ["DATABASE_URL"])
    login = server._replace(netloc=f"{name}:{name}@{server.netloc.rpartition('@')[2]}", path=f"/{name}")
    with psycopg.connect(server.geturl(), autocommit=True) as admin:
        if admin.info.parameter_status("is_superuser") != "on":
            pytest.skip("creating roles needs a superuser in DATABASE_URL")
        try:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' {attributes}")
            admin.execute(f"CREATE DATABASE {name} OWNER {name if owns_database else admin.info.user}")
            with Processes(folder, DATABASE_URL=login.geturl()) as processes:
                yield processes
        finally:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE IF EXISTS {name}")


def through(url, port):
    """The same database and login, at another port on loopback."""
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{port}").geturl()


def refusal_of(result):
    """The one line with which a command failed."""
    assert (result.returncode != 0, result.stdout, result.stderr.count("\n")) == (True, "", 1), result.stderr
    return result.stderr

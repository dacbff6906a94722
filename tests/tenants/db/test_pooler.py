"""Behind a real PgBouncer."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
import requests

from tests.support.installations import refusal_of, through
from tests.support.processes import Processes, free_port, is_listening, wait_for
from tests.support.threads import in_parallel
from tests.support.webhooks import SESSION, make_endpoint, statuses_of

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
pytestmark = [pytest.mark.postgresql, pytest.mark.skipif(not PGBOUNCER, reason="needs pgbouncer")]


@contextmanager
def behind_pgbouncer(processes, **settings):
    """The processes connect through it. Gives its URL."""
    direct, port = processes.environment["DATABASE_URL"], free_port()
    server = urlsplit(direct)
    login = f"user={server.username}" + (f" password={server.password}" if server.password else "")
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    lines = ["[databases]", f"* = host={server.hostname} port={server.port or 5432} {login}", "[pgbouncer]"]
    lines += [f"{name} = {value}" for name, value in settings.items()]
    (processes.folder / "pgbouncer.ini").write_text("\n".join(lines))
    with Processes(processes.folder) as pooler:
        pooler.command = [PGBOUNCER, *(["--user=nobody"] if os.geteuid() == 0 else [])]  # it refuses to run as root
        pooler.start("pgbouncer.ini")
        wait_for(lambda: is_listening(port), what="PgBouncer")
        processes.environment["DATABASE_URL"] = through(direct, port)
        yield processes.environment["DATABASE_URL"]


@pytest.mark.parametrize(
    "settings",
    [{"pool_mode": "transaction"}, {"pool_mode": "transaction", "server_round_robin": 1}, {"pool_mode": "statement"}],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_a_pooler_that_shares_sessions_is_refused_before_any_is_changed(installation, settings):
    with behind_pgbouncer(installation, **settings) as url:

        def session_settings(_number):
            with psycopg.connect(url, autocommit=True) as client:
                sql = "SELECT current_setting('role'), current_setting('lock_timeout') FROM pg_sleep(0.2)"
                return client.execute(sql).fetchone()

        before = in_parallel(session_settings, 3)  # so that the pool has several sessions to choose from

        assert "pool_mode = session" in refusal_of(installation.run("worker"))
        assert in_parallel(session_settings, 3) == before


def test_in_session_mode_everything_works_and_cities_stay_apart(processes, city, other_city, vendor, receiver):
    make_endpoint(city, receiver.url)
    seen = f"""
from django.db import connection
from tenants.context import city_context
with city_context("{city.id}"):
    print(connection.cursor().execute("SELECT slug FROM tenants_municipality").fetchall())
"""
    with behind_pgbouncer(processes, pool_mode="session") as url:
        web = processes.listen("web", "--workers", "1")
        processes.start("worker", "--workers", "1")

        def publish(_number):
            event, key = {"type": "session.started", "data": SESSION}, {"Authorization": f"Bearer {vendor.token}"}
            return [requests.post(f"{web.url}/v1/events", json=event, headers=key).status_code for _ in range(5)]

        assert in_parallel(publish, 4) == [[201] * 5] * 4
        wait_for(lambda: statuses_of(city) == ["succeeded"] * 20, 90, "the deliveries")
        assert processes.run("shell", "--no-imports", "-c", seen).stdout == "[('astadt',)]\n"

        # The session that the shell has just left is used again, and remembers its city as an empty text.
        with psycopg.connect(url) as client, pytest.raises(psycopg.Error, match="has not said which cities"):
            client.execute("SET ROLE pg_database_owner; SELECT * FROM tenants_municipality")

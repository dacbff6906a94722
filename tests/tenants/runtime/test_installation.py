"""Which database a command accepts, and which commands may change it."""

import os
import shutil
import sqlite3

import pytest
import trustme
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from project import environment
from tenants.isolation import policies
from tenants.runtime import installation
from tests.support.installations import refusal_of
from tests.support.postgres import Cluster
from tests.support.processes import Processes


def test_only_commands_that_replace_the_running_version_upgrade_existing_data(installation):
    installation.json("createcity", "astadt")
    assert installation.run("migrate", "sessions", "zero").returncode == 0

    assert "stadttor migrate" in refusal_of(installation.run("listkeys", "astadt"))
    assert installation.run("migrate", "--check").returncode == 1

    installation.listen("web", "--workers", "1")
    assert installation.json("listkeys", "astadt") == {"data": []}


def test_other_policies_are_an_upgrade_too(db):
    installation.prepare()
    policies.remove_triggers()

    with pytest.raises(ImproperlyConfigured, match="not yet upgraded"):
        installation.prepare()
    installation.prepare(upgrade=True)
    assert policies.are_current()


def test_a_newer_schema_is_refused(processes):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("webhooks", "9000_of_a_later_version")
    try:
        for command in ("listcities", "worker", "migrate"):
            assert "webhooks.9000_of_a_later_version" in refusal_of(processes.run(command))
    finally:
        recorder.record_unapplied("webhooks", "9000_of_a_later_version")


def test_migrations_of_an_app_that_is_not_in_use_are_no_newer_schema(db):
    MigrationRecorder(connection).record_applied("bikes", "0001_initial")

    assert not installation.migrations_pending()


def test_nothing_is_migrated_under_the_wrong_secrets(processes):
    processes.json("listcities")

    assert "STADTTOR_SECRET_KEY" in refusal_of(processes.run("migrate", STADTTOR_SECRET_KEY="another"))


def test_an_old_sqlite_is_refused_with_the_version_needed(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(ImproperlyConfigured, match=r"needs SQLite 3\.35"):
        environment.sqlite(tmp_path / "stadttor.sqlite3")


@pytest.mark.postgresql
@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv")
def test_tls_to_postgresql_works_with_a_home_that_may_not_be_read(tmp_path):
    authority, home = trustme.CA(), tmp_path / "home"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    home.mkdir(mode=0)  # as under systemd's ProtectHome
    is_encrypted = "from django.db import connection as c; c.connect(); print(c.connection.pgconn.ssl_in_use)"

    with Cluster(certificate=authority.issue_cert("127.0.0.1")) as cluster, Processes(tmp_path) as processes:
        if os.geteuid() == 0:
            processes.command = ("setpriv", "--bounding-set=-dac_override,-dac_read_search", *processes.command)
        for query in ("", f"?sslmode=verify-full&sslrootcert={tmp_path}/ca.pem"):
            url = cluster.url + query
            result = processes.run("shell", "--no-imports", "-c", is_encrypted, DATABASE_URL=url, HOME=str(home))
            assert result.stdout == "True\n", result.stderr

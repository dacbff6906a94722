"""A primary and its synchronous standby, both named in DATABASE_URL."""

from contextlib import closing

import pytest
import requests
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from project import environment
from tenants.db.limits import cause_of
from tests.support.postgres import Cluster, find_programs
from tests.support.processes import Processes, free_port, wait_for
from tests.support.webhooks import SESSION, VENDOR_SCOPES

needs_servers = pytest.mark.skipif(not find_programs(), reason="needs PostgreSQL's server programs")


def url_of(*ports):
    return f"postgres://postgres@{','.join(f'127.0.0.1:{port}' for port in ports)}/postgres"


@pytest.fixture
def pair():
    with Cluster() as primary, Cluster(primary=primary) as standby:
        primary.wait_for_standby()
        yield primary, standby


@pytest.fixture
def connect(django_db_blocker):
    """A new connection of the product's, to any URL."""

    def connected(url):
        database = ConnectionHandler({"default": environment.database(url)})["default"]
        database.ensure_connection()
        return closing(database)

    with django_db_blocker.unblock():
        yield connected


def port_reached(connect, url):
    with connect(url) as database:
        return database.connection.info.port


@pytest.mark.parametrize(
    ("servers", "host", "port"),
    [
        ("one,two", "one,two", "5432,5432"),
        ("one,two:5433", "one,two", "5432,5433"),
        ("one:5433,two,three:5434", "one,two,three", "5433,5432,5434"),
        ("[::1],[fd00::2]:5433", "::1,fd00::2", "5432,5433"),
    ],
)
def test_each_server_keeps_its_own_port(servers, host, port):
    config = environment.database(f"postgres://me:a,b%40c@{servers}/name?sslmode=require")

    assert (config["HOST"], config["PORT"], config["PASSWORD"], config["NAME"]) == (host, port, "a,b@c", "name")
    assert config["OPTIONS"]["sslmode"] == "require"


@pytest.mark.parametrize("servers", ["one,", "one,two:x"])
def test_a_list_of_servers_with_a_mistake_is_refused(servers):
    with pytest.raises(ValueError, match="each server"):
        environment.database(f"postgres://me@{servers}/name")


@needs_servers
def test_a_standby_is_passed_over_until_it_is_promoted(pair, connect):
    primary, standby = pair
    url = url_of(standby.port, primary.port)
    assert port_reached(connect, url) == primary.port

    primary.crash()
    standby.promote()

    assert port_reached(connect, url) == standby.port


@needs_servers
def test_a_process_stays_with_the_new_primary_when_the_old_one_returns(pair, connect):
    old, new = pair
    url = url_of(old.port, new.port)
    old.crash()
    new.promote()
    assert port_reached(connect, url) == new.port

    old.start()

    assert port_reached(connect, url) == new.port


@needs_servers
def test_the_log_says_what_is_wrong_with_each_server(pair, connect):
    gone = free_port()

    with pytest.raises(OperationalError) as raised:
        connect(url_of(gone, pair[1].port))

    assert "Connection refused" in cause_of(raised.value)
    assert "read-only" in cause_of(raised.value)


@needs_servers
def test_a_repeat_is_not_confirmed_from_a_commit_that_the_standby_lacks(pair, tmp_path):
    """A crash ends a commit's wait for the standby, and the restart shows its rows."""
    primary, standby = pair
    event = {"type": "session.started", "data": SESSION}
    with Processes(tmp_path, DATABASE_URL=url_of(primary.port, standby.port)) as processes:
        processes.json("createcity", "astadt")
        key = processes.json("issuekey", "astadt", "Vendor", *(f"--scope={scope}" for scope in VENDOR_SCOPES))["key"]
        web = processes.listen("web", "--workers", "1", STADTTOR_DATABASE_TIMEOUT="3")

        def publish(name):
            headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": name}
            return requests.post(f"{web.url}/v1/events", json=event, headers=headers, timeout=90).status_code

        wait_for(lambda: publish("reserves some quota") == 201, 90, "the API")
        standby.crash()
        assert publish("the standby lacks it") == 503
        primary.crash()
        primary.start()
        assert primary.ask("SELECT count(*) FROM webhooks_event") == 2

        assert publish("the standby lacks it") == 503

        standby.start()
        wait_for(lambda: publish("the standby lacks it") == 201, 90, "the API")
        primary.crash()
        standby.promote()
        assert standby.ask("SELECT count(*) FROM webhooks_event") == 2


@needs_servers
def test_a_backup_can_be_taken_while_the_standby_is_away(pair, tmp_path):
    primary, standby = pair
    with Processes(tmp_path, DATABASE_URL=url_of(standby.port, primary.port)) as processes:
        processes.json("createcity", "astadt")
        standby.crash()

        result = processes.run("backup", "dump", PGOPTIONS="-c synchronous_commit=local")

    assert result.returncode == 0, result.stderr
    assert (tmp_path / "dump").read_bytes().startswith(b"PGDMP")

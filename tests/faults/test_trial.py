"""The short form of `make faults`."""

import pytest
from django.db import connection

from tests.faults.hosts import sandbox
from tests.faults.trial import Trial
from tests.support.postgres import Cluster, find_programs
from tests.support.processes import Processes


def assert_promises_kept(figures, broken, events):
    assert {name: count for name, count in broken.items() if count} == {}
    assert figures["events that got a 201"] == figures["events that arrived"] == events
    assert figures["events that the ordered endpoints got"] == events
    assert figures["receivers"].keys() >= {"answered 500", "reset"}


def test_without_a_fault_no_event_is_repeated(installation):
    figures, broken = Trial(300, [], seed=1, skips_waits=True).run(installation)

    assert_promises_kept(figures, broken, 300)
    assert figures["repeats"] == 0


def test_kills_and_a_database_crash_lose_nothing(tmp_path):
    trial = Trial(600, ["worker", "web", "worker"], seed=1, skips_waits=True)
    if connection.vendor == "sqlite":
        with Processes(tmp_path) as processes:
            assert_promises_kept(*trial.run(processes), 600)
        return
    if not find_programs():
        pytest.skip("needs PostgreSQL's server programs, to crash a server of its own")
    trial.faults.insert(0, "database")

    with Cluster() as database, Processes(tmp_path, DATABASE_URL=database.url) as processes:
        assert_promises_kept(*trial.run(processes, database), 600)

    assert trial.answers_without_database == {(503, "UNAVAILABLE")}


def test_several_hosts_lose_nothing_to_freezes_dropped_packets_clocks_a_full_disk_and_a_promotion():
    if missing := sandbox.what_is_missing():
        pytest.skip(missing)
    faults = ["clocks jump", "send loop frozen", "web cut from primary", "disk full", "promotion"]

    figures, broken = sandbox.run_trial(
        900,
        events=300,
        events_per_second=40,
        faults=faults,
        fault_seconds=5,
        seed=1,
        skips_waits=True,
        environment={"STADTTOR_DATABASE_TIMEOUT": "3"},
    )

    assert {name: count for name, count in broken.items() if count} == {}
    assert figures["events that got a 201"] == figures["events that arrived"] >= 300
    assert [fault for fault, _seconds in figures["seconds until work resumed"]] == faults
    assert figures["API answers"]["503"] > 0
    assert figures["packets dropped"] > 0
    assert figures["largest process, in MB"].keys() == {"web", "worker", "postgres"}

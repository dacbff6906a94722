"""The commands as an operator runs them: real processes, on a new and empty data folder."""

import os
import stat
import uuid

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from apikeys.models import Application
from tenants.context import all_cities
from tenants.models import Municipality
from tests.support.installations import refusal_of
from tests.support.threads import in_parallel


def test_from_an_empty_folder_to_a_revoked_key(installation):
    city_id, run = str(uuid.uuid4()), installation.json
    arguments = ("createcity", "goerlitz", "--name", "Görlitz", "--id", city_id, "--rate-limit", "20")

    assert run(*arguments) == run(*arguments) == {"id": city_id, "slug": "goerlitz"}
    issued = run("issuekey", "goerlitz", "Vendor", "--scope", "write:webhooks", "--test", "--expires", "2099-12-31")
    assert issued["key"].startswith(f"st_test_{issued['id']}_")
    assert installation.run("revokekey", issued["id"]).returncode == 0
    assert installation.run("updatecity", "goerlitz", "--no-active", "--no-api").returncode == 0

    [key], [city] = run("listkeys", "goerlitz")["data"], run("listcities")["data"]
    assert key.pop("revoked_at")
    assert key == {
        "id": issued["id"],
        "application": "Vendor",
        "livemode": False,
        "scopes": ["read:webhooks", "write:webhooks"],
        "status": "revoked",
        "expires_at": "2099-12-31T22:59:59.999Z",
        "last_used_at": None,
    }
    assert (city["name"], city["active"], city["api"], city["rate_limit"]) == ("Görlitz", False, False, 20)
    assert "no city 'nowhere'" in refusal_of(installation.run("listkeys", "nowhere", "--json"))
    assert "--expires" in refusal_of(installation.run("issuekey", "goerlitz", "Vendor", "--expires", "soon"))


def test_parallel_first_starts_agree_and_keep_their_files_private(installation):
    results = in_parallel(lambda _number: installation.json("createcity", "astadt"), 4)

    assert results == [results[0]] * 4
    folder = installation.folder / "data"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert modes.keys() >= {"secret_key", "encryption_keys"}
    assert (set(modes.values()), stat.S_IMODE(folder.stat().st_mode)) == ({0o600}, 0o700)


@pytest.mark.parametrize("variable", ["STADTTOR_SECRET_KEY", "STADTTOR_ENCRYPTION_KEYS"])
def test_a_process_with_another_secret_refuses_to_start(processes, variable):
    processes.json("listcities")

    assert variable in refusal_of(processes.run("worker", **{variable: Fernet.generate_key().decode()}))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("STADTTOR_ALLOWED_NETWORKS", "10.0.0.0/33"),
        ("STADTTOR_BASE_URL", "api.example.org"),
        ("STADTTOR_CA_BUNDLE", os.devnull),
        ("STADTTOR_DATA_DIR", os.devnull),
        ("STADTTOR_ENCRYPTION_KEYS", "too short"),
        ("DATABASE_URL", "mysql://127.0.0.1/x"),
    ],
)
def test_an_unusable_setting_is_named(installation, variable, value):
    assert variable in refusal_of(installation.run("listcities", **{variable: value}))


def test_the_deployment_check_is_clean_with_an_https_address(installation):
    result = installation.run("check", "--deploy", "--fail-level", "WARNING", STADTTOR_BASE_URL="https://api.example")

    assert (result.returncode, result.stderr) == (0, "")
    assert "no issues (0 silenced)" in result.stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("createcity Grün", "slug"),
        ("createcity bedorf --timezone Europe/Görlitz", "time zone"),
        ("createcity bedorf --rate-limit 0", "rate_limit"),
        ("createcity bedorf --id {city.id}", "already exists"),
        ("createcity astadt --name Other", "exists with name"),
        ("createcity bedorf --name M\udcfcnchen", "not UTF-8"),
        ("updatecity astadt", "what to change"),
        ("issuekey astadt Vendor --scope read:all", "Unknown scope"),
        ("issuekey astadt Vendor --scope read:bookings:pii", "agreement"),
        ("issuekey astadt Vendor --expires 2020-01-01", "future"),
        ("revokekey 0123456789abcdef", "no key"),
    ],
)
def test_a_bad_argument_gets_one_line_with_the_cause_and_changes_nothing(city, command, cause):
    with pytest.raises(CommandError, match=cause) as refusal:
        call_command(*command.format(city=city).split())

    assert "\n" not in str(refusal.value)
    with all_cities():
        assert (Municipality.objects.count(), Application.objects.count()) == (1, 0)


def test_a_blank_is_no_agreement(city):
    with pytest.raises(CommandError, match="agreement"):
        call_command("issuekey", "astadt", "Vendor", "--scope", "read:bookings:pii", "--agreement", " ")


def test_parallel_repeats_of_createcity_make_one_city(transactional_db, other_city, monkeypatch):
    monkeypatch.setattr("tenants.runtime.installation.prepare", lambda upgrade: None)  # it would space them out

    assert len(set(in_parallel(lambda _number: call_command("createcity", "astadt", "--json"), 6))) == 1


def test_updatecity_leaves_the_other_cities_of_the_plan_alone(city, other_city):
    call_command("updatecity", "astadt", "--no-api")

    with all_cities():
        assert {one.slug: one.has_api for one in Municipality.objects.all()} == {"astadt": False, "bedorf": True}

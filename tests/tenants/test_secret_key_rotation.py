"""`stadttor rotatesecretkey`. The guide's steps for the variable are run in `tests/docs/test_deployment_guide.py`."""

import json
import shutil
import stat

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from project.transit.bookings import phone_digests, privacy
from project.transit.models import Booking
from tenants.context import city_context
from tenants.encryption import digests
from tenants.runtime import installation
from tests.support.factories import ACTOR
from tests.support.rows import fill
from tests.support.webhooks import SESSION

NUMBER = "0151 12345678"  # the one that `fill` books with


@pytest.fixture
def start_with(db, settings):
    def start(key, old=""):
        settings.SECRET_KEY, settings.STADTTOR_OLD_SECRET_KEY, settings.STADTTOR_SECRET_KEY_FILE = key, old, None
        installation.check_secrets()

    start("old")
    return start


def rotate():
    return json.loads(call_command("rotatesecretkey", "--json"))["recomputed"]


def bookings_found(city):
    with city_context(city):
        return privacy.same_passenger(privacy.find_passenger(NUMBER)).count()


def test_passengers_are_found_at_every_step(start_with, city, other_city, monkeypatch):
    monkeypatch.setattr(phone_digests, "BATCH", 2)
    fill(city, "alpha")
    fill(other_city, "bravo")
    with pytest.raises(CommandError, match="STADTTOR_OLD_SECRET_KEY"):
        rotate()

    start_with("new", "old")
    fill(city, "charlie")
    assert (bookings_found(city), bookings_found(other_city)) == (2, 1)
    for only in ("old", "new"):
        with pytest.raises(ImproperlyConfigured, match="STADTTOR_SECRET_KEY"):
            start_with(only)

    start_with("new", "old")
    assert [rotate(), rotate()] == [2, 0]
    start_with("new")
    assert (bookings_found(city), bookings_found(other_city)) == (2, 1)
    with pytest.raises(ImproperlyConfigured):
        start_with("old")


def test_an_erased_number_gets_no_digest(start_with, in_city):
    fill(in_city, "alpha")
    start_with("new", "old")
    privacy.erase_passenger(privacy.find_passenger(NUMBER), actor=ACTOR)

    assert (rotate(), Booking.objects.get().phone_digest) == (0, "")


def test_a_request_from_before_is_still_known_as_a_repeat(start_with, vendor):
    def post(state):
        event = {"type": "session.started", "data": {**SESSION, "state": state}}
        return vendor.post("events", event, idempotency_key="once")

    first = post("a").json()["id"]
    start_with("new", "old")
    rotate()

    assert (post("a").json()["id"], post("b").status_code) == (first, 409)


def test_the_old_key_signs_nobody_in(start_with, administrator):
    assert "login" not in administrator.get("/admin/", follow=True).request["PATH_INFO"]

    start_with("new", "old")

    assert "login" in administrator.get("/admin/", follow=True).request["PATH_INFO"]


def test_rotating_the_encryption_key_meanwhile_does_not_release_the_old_secret_key(start_with):
    start_with("new", "old")
    installation.release_older_keys()

    with pytest.raises(ImproperlyConfigured):
        start_with("new")


def test_a_running_process_follows_the_generated_file(processes, city, settings, tmp_path):
    folder = shutil.copytree(settings.STADTTOR_DATA_DIR, tmp_path / "copy", ignore=shutil.ignore_patterns("*sqlite*"))
    file = settings.STADTTOR_SECRET_KEY_FILE = folder / "secret_key"
    processes.environment["STADTTOR_DATA_DIR"] = str(folder)
    fill(city, "alpha")

    assert processes.json("rotatesecretkey") == {"recomputed": 1, "restart_needed": True}

    new, old = digests.secret_keys()
    assert (old, stat.S_IMODE(file.stat().st_mode), bookings_found(city)) == (settings.SECRET_KEY, 0o600, 1)
    assert processes.run("listcities", STADTTOR_SECRET_KEY=new).returncode == 0

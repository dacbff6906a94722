"""`stadttor rotateencryptionkey`."""

import json
import re
import shutil
import stat

import pytest
import standardwebhooks
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection

from tenants.context import all_cities, city_context
from tenants.encryption import keys, rotation
from tenants.runtime import installation
from tests.support.factories import ACTOR
from tests.support.processes import wait_for
from tests.support.rows import fill
from tests.support.threads import uncommitted
from tests.support.webhooks import make_endpoint, publish_in, statuses_of
from webhooks.endpoints.editing import rotate_secret
from webhooks.models import Endpoint

OLD, NEW = (Fernet.generate_key().decode() for _ in range(2))
URL = "http://127.0.0.1/hook"  # only saved


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(rotation, "BATCH", 2)
    monkeypatch.setattr(rotation, "_PAUSE_SECONDS", 0)


@pytest.fixture
def start_with(db, settings):
    def start(*given):
        settings.STADTTOR_ENCRYPTION_KEYS = given
        installation.check_secrets()

    start(OLD)
    return start


def rotate():
    return json.loads(call_command("rotateencryptionkey", "--json"))["reencrypted"]


def plain_values():
    with all_cities():
        return [
            list(model._base_manager.order_by("pk").values_list(field, flat=True))
            for model, field in rotation.encrypted_columns()
        ]


def tokens_anywhere():
    """Found by their look, in every table, so that a column which the command overlooks shows."""
    with all_cities(), connection.cursor() as cursor:
        rows = [
            row
            for table in connection.introspection.table_names()
            for row in cursor.execute(f"SELECT * FROM {table}").fetchall()
        ]
    return re.findall(r"gAAAAA[\w=-]+", repr(rows))


def test_the_documented_steps_move_everything_to_the_new_key(start_with, city, other_city):
    fill(city, "alpha")
    fill(other_city, "bravo")
    before, count = plain_values(), len(tokens_anywhere())
    with pytest.raises(CommandError, match="only one key"):
        rotate()

    start_with(OLD, NEW)
    start_with(NEW, OLD)
    assert [rotate(), rotate()] == [count - 1, 0]  # the check value is replaced, not rewritten
    start_with(NEW)

    assert plain_values() == before
    assert len([Fernet(NEW).decrypt(token) for token in tokens_anywhere()]) == count > 5
    with pytest.raises(ImproperlyConfigured):
        start_with(OLD)


def test_after_an_interruption_both_keys_are_needed_and_a_repeat_finishes(start_with, city, monkeypatch):
    for _ in range(5):
        make_endpoint(city, URL)
    before = plain_values()
    start_with(NEW, OLD)

    def interrupt(_seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("tenants.db.locks.let_others_write", interrupt)
        with pytest.raises(KeyboardInterrupt):
            rotate()

    for key in (OLD, NEW):
        with pytest.raises(ImproperlyConfigured, match="lacks a key"):
            start_with(key)
    start_with(NEW, OLD)
    assert (rotate(), plain_values()) == (8, before)  # of five URLs and five secrets, one batch was done


def test_a_change_between_finding_and_rewriting_is_kept(start_with, in_city, monkeypatch):
    endpoint, rewrite = make_endpoint(in_city, URL), rotation._rewrite
    start_with(NEW, OLD)

    def change_first(*batch):
        Endpoint.objects.update(secret="changed")
        return rewrite(*batch)

    monkeypatch.setattr(rotation, "_rewrite", change_first)
    rotate()

    assert Endpoint.objects.get(pk=endpoint.pk).secret == "changed"


@pytest.mark.postgresql
def test_a_locked_row_is_neither_overwritten_nor_forgotten(transactional_db, start_with, city):
    endpoint = make_endpoint(city, URL)

    def change():
        with city_context(city):
            rotate_secret(endpoint, actor=ACTOR)

    with uncommitted(change):
        start_with(NEW, OLD)
        with pytest.raises(CommandError, match="still under an older key"):
            rotate()
    assert rotate() == 3

    start_with(NEW)
    with city_context(city):
        assert Endpoint.objects.get().secret == endpoint.revealed_secret


def test_a_running_worker_follows_the_key_file(processes, city, receiver, settings, tmp_path):
    folder = shutil.copytree(settings.STADTTOR_DATA_DIR, tmp_path / "copy", ignore=shutil.ignore_patterns("*sqlite*"))
    file = settings.STADTTOR_ENCRYPTION_KEYS = folder / "encryption_keys"
    processes.environment["STADTTOR_DATA_DIR"] = str(folder)
    [old], secret = keys(), make_endpoint(city, receiver.url).secret
    processes.start("worker", "--workers", "1")
    publish_in(city)
    wait_for(lambda: statuses_of(city) == ["succeeded"], 90)

    assert processes.json("rotateencryptionkey") == {"reencrypted": 2}

    new, kept = file.read_text().split()
    assert (kept, stat.S_IMODE(file.stat().st_mode)) == (old, 0o600)
    assert {Fernet(new).decrypt(token).decode() for token in tokens_anywhere()} == {"stadttor", receiver.url, secret}
    publish_in(city)
    request = receiver.wait_for(2)[-1]
    standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))

"""A token in an endpoint's URL is stored nowhere in plain text, even if the receiver repeats it."""

import io
import zipfile
from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.db import connection
from django.utils import timezone

from tenants.context import all_cities, city_context
from tenants.encryption import keys
from tenants.encryption.rotation import reencrypt_all
from tenants.models import QueuedMail
from tenants.portability.exporting import export_city
from tests.support.factories import ACTOR
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, log_of, publish_in, send_at, send_due
from webhooks.dispatch import recording
from webhooks.endpoints.health import review_failing_endpoints

TOKEN = "t0ken-in-the-url"


def echo(handler):
    answer(404, f"Cannot POST {handler.path}".encode())(handler)


def tables_with(text):
    with all_cities(), connection.cursor() as cursor:
        tables = {model._meta.db_table for model in apps.get_models()}
        return {table for table in tables if text in repr(cursor.execute(f"SELECT * FROM {table}").fetchall())}


def answers_of(vendor, endpoint):
    return [attempt["response_excerpt"] for attempt in log_of(vendor, endpoint)[0]["attempts"]]


@pytest.fixture
def endpoint(city, administrator, vendor, receivers):
    """Made, called, moved, called again, and reported by mail."""
    url = f"{receivers(echo).url}/{TOKEN}"
    made = vendor.post("webhook_endpoints", {"url": url, "description": "Findable"}, idempotency_key="one").json()
    path = f"webhook_endpoints/{made['id']}"
    publish_in(city)
    send_due()
    moved = vendor.patch(path, {"url": f"{url}?again"}).json()
    send_at(timezone.now() + timedelta(hours=2))
    review_failing_endpoints()
    return {**moved, "path": path}


def test_no_table_holds_the_token(vendor, endpoint):
    with all_cities():
        assert QueuedMail.objects.exists()
    assert {"webhooks_endpoint", "tenants_auditentry"} <= tables_with("Findable")
    assert tables_with(TOKEN) == set()
    assert vendor.get(endpoint["path"]).json()["url"].endswith(f"/{TOKEN}?again")
    assert answers_of(vendor, endpoint) == [f"Cannot POST /hook/{TOKEN}", f"Cannot POST /hook/{TOKEN}?again"]


@pytest.mark.parametrize("with_secrets", [False, True])
def test_only_an_export_with_secrets_holds_it(city, endpoint, with_secrets):
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export_city(city, with_secrets=with_secrets, actor=ACTOR))))

    found = {name.split(".")[1] for name in archive.namelist() if TOKEN.encode() in archive.read(name)}

    assert found == ({"endpoint", "revision", "delivery"} if with_secrets else set())


def test_a_deleted_endpoint_keeps_only_its_server(city, vendor, endpoint):
    vendor.delete(endpoint["path"])

    with city_context(city):
        assert deliveries_of(city)[0].endpoint.url == endpoint["url"].partition("/hook")[0]


@pytest.mark.parametrize("during_an_attempt", [False, True])
def test_url_and_answers_outlive_the_old_encryption_key(vendor, endpoint, settings, monkeypatch, during_an_attempt):
    new, record = Fernet.generate_key().decode(), recording.record
    both = [new, *keys()]

    def rotate():
        settings.STADTTOR_ENCRYPTION_KEYS = both
        reencrypt_all()

    def rotate_and_record(*arguments, **options):
        rotate()
        return record(*arguments, **options)

    if during_an_attempt:
        monkeypatch.setattr(recording, "record", rotate_and_record)
        send_at(timezone.now() + timedelta(hours=4))
    else:
        rotate()
    settings.STADTTOR_ENCRYPTION_KEYS = [new]

    assert vendor.get(endpoint["path"]).json()["url"] == endpoint["url"]
    assert [TOKEN in text for text in answers_of(vendor, endpoint)] == [True] * (2 + during_an_attempt)

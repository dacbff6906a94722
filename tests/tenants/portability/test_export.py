import io
import json
import zipfile

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from apikeys.models import ApiKey
from tenants.context import city_context
from tenants.models import AuditEntry
from tenants.portability.exporting import export_city
from tenants.portability.tables import city_tables
from tests.support.factories import ACTOR, make_application
from tests.support.rows import personal
from tests.support.threads import in_parallel
from tests.tenants.portability.conftest import remove
from webhooks.models import Endpoint


def text_in(source):
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def secrets_of(city):
    with city_context(city):
        return [*Endpoint.objects.values_list("secret", flat=True), *ApiKey.objects.values_list("digest", flat=True)]


def test_it_has_every_row_of_the_city_and_nothing_of_another(filled, city, export):
    files = text_in(export(city))

    with city_context(city):
        counts = {table.label: table.model.objects.count() for table in city_tables() if table.model.is_exported}
    assert {label: files[f"tables/{label}.jsonl"].count("\n") for label in counts} == counts
    assert {label: entry["rows"] for label, entry in json.loads(files["manifest.json"])["tables"].items()} == counts
    assert [secret for secret in secrets_of(city) if secret not in str(files)] == []
    assert ("theirmark" in str(files), "md5$" in str(files), "/account/invitation/" in str(files)) == (False,) * 3


def test_an_administrator_downloads_it_without_secrets_and_a_viewer_does_not(filled, city, administrator, viewer):
    url = f"/admin/tenants/municipality/{city.pk}/download/"

    files = text_in(io.BytesIO(administrator.post(url).getvalue()))

    assert [secret for secret in secrets_of(city) if secret in str(files)] == []
    assert personal("ourmark") in files["tables/transit.booking.jsonl"]
    assert viewer.post(url).status_code == 403
    with city_context(city):
        assert AuditEntry.objects.get(action="city.exported").actor == administrator.user.email


@pytest.mark.django_db(transaction=True)
def test_it_shows_one_moment_and_lets_others_write_meanwhile(city):
    pieces = export_city(city, with_secrets=False, actor=ACTOR)
    first = next(pieces)

    in_parallel(lambda _n: make_application(city, "Latecomer"), 1)

    assert "Latecomer" not in str(text_in(io.BytesIO(first + b"".join(pieces))))


@pytest.mark.parametrize("action", [lambda city: export_city(city, with_secrets=False, actor=ACTOR), remove])
def test_a_table_of_a_product_that_is_switched_off_is_named(city, other_city, action):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE bikes_bike (municipality_id uuid)")
        cursor.execute("INSERT INTO bikes_bike VALUES (%s)", [city.pk.hex])

    assert action(other_city)
    with pytest.raises(ValidationError, match="bikes_bike"):
        action(city)

import pytest

from tenants.cities import update_city
from tenants.portability.deletion import delete_city
from tenants.portability.exporting import export_city
from tests.support.factories import ACTOR


@pytest.fixture
def export(tmp_path):
    def export(city, with_secrets=True):
        path = tmp_path / f"{city.slug}.zip"
        path.write_bytes(b"".join(export_city(city, with_secrets=with_secrets, actor=ACTOR)))
        return path

    return export


def remove(city):
    return delete_city(update_city(city, actor=ACTOR, is_active=False), actor=ACTOR)

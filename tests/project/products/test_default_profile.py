"""STADTTOR_DEFAULT_PROFILE holds for a new endpoint, whoever makes it."""

import json

import pytest
from django.core.management import call_command

from tenants.context import city_context
from tests.support.admin import entries_of, reloaded
from tests.support.operator_api import make_operator_api
from tests.support.webhooks import make_endpoint, subscribe
from webhooks.models import Endpoint

URL = "https://127.0.0.1/in"
ADD = "/admin/webhooks/endpoint/add/"


@pytest.mark.parametrize("profile", ["simple", "cloudevents"])
def test_every_way_to_make_an_endpoint_takes_it(city, administrator, vendor, settings, tmp_path, profile):
    settings.STADTTOR_DEFAULT_PROFILE = profile
    line = {"object": "webhook_endpoint", "city": city.slug, "url": f"{URL}/import", "secret": "an old secret"}
    (tmp_path / "data.jsonl").write_text(json.dumps(line | {"events": ["session.*"]}))

    make_endpoint(city, f"{URL}/python")
    subscribe(vendor, f"{URL}/api")
    make_operator_api().made(f"cities/{city.slug}/webhook_endpoints", {"url": f"{URL}/operator"})
    administrator.post(ADD, entries_of(administrator.get(ADD)) | {"url": f"{URL}/admin", "events": "*"})
    call_command("importdata", tmp_path / "data.jsonl")

    with city_context(city):
        found = {endpoint.url.rpartition("/")[2]: endpoint.profile for endpoint in Endpoint.objects.all()}
    assert found == dict.fromkeys(["python", "api", "operator", "admin", "import"], profile)


def test_a_named_profile_and_an_existing_endpoint_stay(city, administrator, vendor, settings):
    older = make_endpoint(city, URL)
    settings.STADTTOR_DEFAULT_PROFILE = "simple"
    page = f"/admin/webhooks/endpoint/{older.pk}/edit/"

    assert administrator.post(page, entries_of(administrator.get(page))).status_code == 302

    assert reloaded(older).profile == subscribe(vendor, URL, profile="timestamped")["profile"] == "timestamped"

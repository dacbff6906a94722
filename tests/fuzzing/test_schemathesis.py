"""schemathesis against a running server. For a longer run: FUZZ_EXAMPLES=200 FUZZ_SEED=2 pytest -s tests/fuzzing"""

import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import requests

from apikeys import scopes
from tenants.context import city_context
from tests.support.factories import make_api, make_application, make_city, make_key
from tests.support.operator_api import make_operator_api
from tests.support.processes import ROOT
from tests.support.rows import fill
from tests.support.webhooks import SESSION, log_of, subscribe
from webhooks.models import Endpoint

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
LOOPBACK = "http://127.0.0.1:9/hook"


def known_objects(api):
    """By route: values for the fields of these names."""
    # The newest key is the one that gets revoked, and it must not be the caller's.
    make_key(api.key.municipality_id, application=api.key.application)
    endpoint = subscribe(api, LOOPBACK)
    event = {"type": "session.started", "data": SESSION}
    api.post("events", event)
    [delivery] = log_of(api, endpoint)
    ride = {name: api.get("bookings").json()["data"][0][name] for name in ("trip", "date", "from_stop", "to_stop")}
    booking = api.post("bookings", {**ride, "phone": "0151 12345678"}).json()
    return {
        **{name: {"id": api.get(name).json()["data"][0]["id"]} for name in ("api_keys", "stops", "lines", "vehicles")},
        "webhook_endpoints": {"id": endpoint["id"], "delivery_id": delivery["id"], "url": LOOPBACK},
        "events": {**event, "events": [event], "id": delivery["event_id"], "endpoint": endpoint["id"]},
        "trips": {**ride, "id": ride["trip"]},
        "bookings": {**ride, "id": booking["id"], "phone": "0151 12345678"},
    }


def test_no_500_and_no_answer_outside_the_schema(processes, tmp_path):
    city = make_city("astadt", rate_limit_override=1_000_000)
    fill(city, "marker")
    api = make_api(city, *scopes.registry, application=make_application(city, "Fuzzer", agreement_reference="AVV 1"))

    fuzz(api, known_objects(api), processes, tmp_path)

    assert_endpoints_were_made_on_loopback_only(city)


def test_the_same_for_the_operator_api(processes, tmp_path):
    city, api = make_city("astadt"), make_operator_api()
    fill(city, "marker")
    in_city = {
        name: {"id": api.listed(f"cities/astadt/{name}")[-1]["id"]}
        for name in ("applications", "api_keys", "webhook_endpoints", "members", "invitations")
    }
    application = {"application": in_city["applications"]["id"], "scopes": ["read:charging"]}
    endpoint = f"cities/astadt/webhook_endpoints/{in_city['webhook_endpoints']['id']}"
    in_city["webhook_endpoints"] |= {"delivery_id": api.listed(f"{endpoint}/deliveries")[0]["id"], "url": LOOPBACK}
    in_city["webhook_endpoints"] |= application
    in_city["api_keys"] |= application
    events = {"events": [{"city": "astadt", "type": "session.started", "data": SESSION}]}
    known = {**in_city, "cities": {"slug": "astadt", "active": True}, "events": events}

    fuzz(api, known, processes, tmp_path)

    assert_endpoints_were_made_on_loopback_only(city)


def fuzz(api, known, processes, tmp_path):
    base = f"{processes.listen().url}{api.base}"
    description = requests.get(f"{base}/openapi.json").text.replace("https://example.org/webhooks", LOOPBACK)
    (tmp_path / "openapi.json").write_text(description)
    examples = os.environ.get("FUZZ_EXAMPLES")
    options = {
        "url": base,
        "header": f"Authorization: Bearer {api.token}",
        "checks": ",".join(CHECKS),
        "phases": "examples,coverage,fuzzing,stateful" if examples else "examples,fuzzing",
        "max-examples": examples or 8,
        "seed": os.environ.get("FUZZ_SEED", 1),
        "generation-database": "none",
        "max-redirects": 0,
        "suppress-health-check": "all",
    }
    hooks = {"SCHEMATHESIS_HOOKS": "tests.fuzzing.hooks", "KNOWN_OBJECTS": json.dumps(known)}

    result = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", *(f"--{k}={v}" for k, v in options.items())],
        env={**os.environ, **hooks, "PYTHONPATH": str(ROOT)},
        cwd=tmp_path,
    )

    assert result.returncode == 0


def assert_endpoints_were_made_on_loopback_only(city):
    with city_context(city):
        urls = list(Endpoint.objects.values_list("url", flat=True))
    assert len(urls) > 2, "no generated request got through"
    assert {urlsplit(url).hostname for url in urls} == {"127.0.0.1"}

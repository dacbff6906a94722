"""The guide's commands, from SQLite to the database that the tests run on, under other secrets."""

import pytest
import requests
from standardwebhooks import Webhook

from tests.support.installations import refusal_of
from tests.support.processes import Processes, wait_for

SCOPES = ["--scope", "write:webhooks", "--scope", "read:charging", "--scope", "write:charging"]
FIND_BY_PHONE = """
from project.transit.bookings import phones
from project.transit.models import Booking
from tenants.cities import find_city
from tenants.context import city_context
with city_context(find_city("altstadt")):
    print(Booking.objects.filter(phone_digest=phones.digest("+4915112345678")).count())
"""
BOOK_A_RIDE = """
from tenants.cities import find_city
from tenants.context import city_context
from tests.support.rows import FILLERS
with city_context(city := find_city("altstadt")):
    {filler.__name__: filler for filler in FILLERS}["bus"](city, "mark")
"""


@pytest.fixture
def old(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("old")) as processes:
        yield processes


def test_a_city_moves_with_its_keys_secrets_waiting_deliveries_and_cursors(old, installation, receiver, tmp_path):
    file = str(tmp_path / "altstadt.zip")
    old.json("createcity", "altstadt", "--plan", "Large", "--admin-email", "amt@altstadt.example")
    assert old.run("shell", "-c", BOOK_A_RIDE).returncode == 0
    api = requests.Session()
    api.headers["Authorization"] = f"Bearer {old.json('issuekey', 'altstadt', 'Billing', *SCOPES)['key']}"
    base = f"{old.listen('web', '--workers', '1').url}/api/v1"
    endpoint = api.post(f"{base}/webhook_endpoints", json={"url": receiver.url}).json()
    event = {"type": "session.started", "data": {"id": "ses_1", "object": "session"}}
    first = api.post(f"{base}/events", json=event).json()
    cursor = api.get(f"{base}/events").json()["data"][-1]["id"]
    second = api.post(f"{base}/events", json=event).json()

    old.json("updatecity", "altstadt", "--no-active")
    old.json("exportcity", "altstadt", file, "--with-secrets")
    imported = installation.json("importcity", file, "--activate")
    old.json("deletecity", "altstadt", "--confirm", "altstadt")

    base = f"{installation.listen('serve').url}/api/v1"
    wait_for(lambda: len(receiver.requests) == 2, 60)
    arrived = {Webhook(endpoint["secret"]).verify(sent.body, dict(sent.headers))["id"] for sent in receiver.requests}
    assert arrived == {first["id"], second["id"]}
    assert [one["id"] for one in api.get(f"{base}/events", params={"after": cursor}).json()["data"]] == [second["id"]]
    assert (imported["plan"], imported["invited"][0].split()[0]) == ("Large", "amt@altstadt.example")
    assert installation.run("shell", "-v0", "-c", FIND_BY_PHONE).stdout == "1\n"
    assert "already exists" in refusal_of(installation.run("importcity", file))
    assert b"Billing" not in b"".join(path.read_bytes() for path in (old.folder / "data").glob("*.sqlite3*"))

"""A city that was imported from another system, and uses credentials, mail and single sign-on, moves on."""

import json
import zipfile

import pytest
import requests
import trustme

from tests.project.importing.lines import APPLICATION, CITY, ENDPOINT, KEY, TOKEN
from tests.support.credentials import Mutual, TokenServer, auth_at, pem_of, root_of
from tests.support.mail_server import MailServer
from tests.support.processes import Processes, wait_for

SET_UP_IN_THE_ADMIN = """
from tenants.accounts import record
from tenants.audit import SYSTEM
from tenants.cities import find_city
from tenants.context import city_context
from tenants.models import IdentityProvider
from webhooks.destinations.people.links import token_for
from webhooks.endpoints import consent, editing
with city_context(find_city("altstadt")):
    mailbox = editing.create_endpoint(url="amt@altstadt.example", kind="mail", language="en", actor=SYSTEM)
    consent.confirm(mailbox, token_for("confirm", mailbox))
    IdentityProvider.objects.create(issuer="https://127.0.0.1/", client_secret="hidden-sso", is_required=True)
    record.in_city("visitor@altstadt.example", "succeeded", "portal", "192.0.2.7")
"""
SHOW_PROVIDER = """
from tenants.context import all_cities
from tenants.models import IdentityProvider
with all_cities():
    print(*IdentityProvider.objects.values_list("client_secret", "is_required").get())
"""


@pytest.fixture
def mail(tmp_path):
    with MailServer(tmp_path) as server:
        yield server


@pytest.fixture
def old(tmp_path_factory, mail):
    with Processes(tmp_path_factory.mktemp("old"), EMAIL_URL=f"smtp://127.0.0.1:{mail.port}") as processes:
        yield processes


class Backend(requests.Session):
    def __init__(self, processes, command, **environment):
        super().__init__()
        self.headers["Authorization"] = f"Bearer {processes.json('issueoperatorkey', 'Backend')['key']}"
        self.root = processes.listen(command, **environment).url
        self.url = f"{self.root}/api/operator/v1"

    def publish(self):
        event = {"city": "altstadt", "type": "session.started", "data": {"id": "ses_1", "object": "session"}}
        return self.post(f"{self.url}/events", json={"events": [{**event, "external_id": "1"}]}).json()["data"][0]["id"]


def test_everything_works_after_the_move_and_nothing_stays_behind(old, installation, receivers, mail, tmp_path):
    authority, tokens = trustme.CA(), TokenServer()
    receiver = receivers(tokens.guard, Mutual(authority))
    options = {
        "url": f"{receiver.url}?hidden-url",
        "auth": auth_at(receivers(tokens).url),
        "client_certificate": pem_of(authority.issue_cert("altstadt.example")),
        "ca_certificate": root_of(authority),
        "template": {"token": "hidden-template", "event": "{{id}}"},
        "filter": {"data.id": {"prefix": "ses_"}},
        "ordered": True,
    }
    lines = [CITY, APPLICATION, {**KEY, "allowed_networks": ["127.0.0.1"]}, ENDPOINT | options]
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    old.json("importdata", tmp_path / "in.jsonl")
    assert old.run("shell", "-c", SET_UP_IN_THE_ADMIN).stderr == ""
    event_id = Backend(old, "web").publish()

    old.json("exportcity", "altstadt", tmp_path / "open.zip")
    old.json("updatecity", "altstadt", "--no-active")
    old.json("exportcity", "altstadt", tmp_path / "all.zip", "--with-secrets")
    installation.json("importcity", tmp_path / "all.zip", "--activate")
    old.json("deletecity", "altstadt", "--confirm", "altstadt")

    new = Backend(installation, "serve", EMAIL_URL=old.environment["EMAIL_URL"])
    wait_for(lambda: receiver.requests and mail.mails, 60)
    assert receiver.requests[0].json == {"token": "hidden-template", "event": event_id}
    assert receiver.requests[0].headers["Authorization"] == f"Bearer {tokens.issued[0]}"
    assert mail.mails[0]["To"] == "amt@altstadt.example"
    assert requests.get(f"{new.root}/api/v1/auth", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 204
    assert new.publish() == event_id
    assert "sign_in.succeeded" in [entry["action"] for entry in new.get(f"{new.url}/audit").json()["data"]]
    assert installation.run("shell", "-v0", "-c", SHOW_PROVIDER).stdout == "hidden-sso False\n"

    with zipfile.ZipFile(tmp_path / "open.zip") as archive:
        shown = b"".join(map(archive.read, archive.namelist()))
    assert [word for word in (b"hidden", b"s3cret", b"PRIVATE KEY", b"Geheim") if word in shown] == []
    left = b"".join(path.read_bytes() for path in (old.folder / "data").glob("*.sqlite3*"))
    assert [word for word in (b"Billing", b"altstadt.example", b"192.0.2.7") if word in left] == []

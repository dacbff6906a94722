"""docs/webhooks.md, run as it is written. Only the ports are changed."""

import json
import shutil
import sys
from contextlib import contextmanager
from uuid import uuid4

import pytest
import requests

from tests.support import guides
from tests.support.processes import Processes, free_port, is_listening, wait_for
from tests.support.webhooks import SESSION, log_of, publish_in, send_due, subscribe
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing
from webhooks.destinations.interface import Message

FILES = guides.files("webhooks.md")
DATA = {**SESSION, "place": "Görlitz, Łódź, 5 €, 🚌", "note": "100% \\n $(x) 'a'\n"}
COMMANDS = {
    "receiver.py": [sys.executable, "receiver.py"],
    "receiver.mjs": ["node", "receiver.mjs"],
    "receiver.sh": ["socat", "TCP-LISTEN:9000,bind=127.0.0.1,reuseaddr,fork", "EXEC:bash receiver.sh"],
}


@contextmanager
def running(name, folder, port, *secrets):
    program, *arguments = [part.replace("9000", str(port)) for part in COMMANDS[name]]
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    (folder / name).write_text(FILES[name].replace("9000", str(port)))
    with Processes(folder, WEBHOOK_SECRETS=" ".join(secrets)) as processes:
        processes.command = [program]
        process = processes.start(*arguments)
        wait_for(lambda: is_listening(port))
        yield process
    wait_for(lambda: not is_listening(port))


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_five_minutes_to_a_verified_webhook(tmp_path):
    server, receiver = str(free_port()), str(free_port())
    steps = "".join(guides.blocks("webhooks.md", "Five minutes to a verified webhook", "sh"))
    steps = steps.replace("sleep 1\n", "until curl -so /dev/null 127.0.0.1:9000; do sleep 0.1; done\n")
    (tmp_path / "receiver.py").write_text(FILES["receiver.py"].replace("9000", receiver))

    with Processes(tmp_path) as processes:
        output = guides.follow(processes, steps.replace(":8000", f":{server}").replace(":9000", f":{receiver}"))

    assert '"type":"webhook.test"' in output
    assert '"type":"session.started"' in output
    assert '"passed"' in output


@pytest.mark.parametrize(
    ("name", "profile"),
    [*((name, "timestamped") for name in COMMANDS), *((name, "simple") for name in [*COMMANDS][:2])],
)
def test_a_receiver_passes_the_check_and_every_step_of_a_rotation(tmp_path, city, vendor, name, profile):
    port = free_port()
    endpoint = subscribe(vendor, f"http://127.0.0.1:{port}/", profile=profile)
    old = endpoint["secret"]

    def is_delivered():
        publish_in(city, data=DATA)
        send_due()
        return log_of(vendor, endpoint)[0]["attempts"][0]["response_status"] == 204

    with running(name, tmp_path, port, old) as receiver:
        assert is_delivered()
        printed = wait_for(lambda: [line for line in receiver.log.read_text().splitlines() if "verified" in line])
        assert json.loads(printed[0].removeprefix("verified"))["data"] == DATA
        assert requests.post(endpoint["url"], b"{}").status_code == 401
        vendor.post(f"{endpoint['path']}/check")
        send_due()
        assert vendor.get(f"{endpoint['path']}/check").json()["status"] == "passed"
        new = vendor.post(f"{endpoint['path']}/rotate_secret").json()["secret"]
        assert is_delivered()
    with running(name, tmp_path, port, new, old):
        assert is_delivered()
        vendor.post(f"{endpoint['path']}/expire_previous_secret")
        assert is_delivered()
    with running(name, tmp_path, port, old):
        assert not is_delivered()


def test_the_vector_is_what_the_sender_makes():
    [block] = guides.blocks("webhooks.md", "Test vector", "text")
    vector = dict(line.split(": ", 1) for line in block.splitlines())
    body, secret = vector.pop("body").encode(), Secret(vector.pop("secret"))
    event = json.loads(body)
    data = json.dumps(event["data"], ensure_ascii=False, separators=(",", ":"))
    message = Message(event["id"], event["type"], True, event["created_at"], uuid4(), data)
    signing = Signing("Stadttor", [secret], int(vector["webhook-timestamp"]))

    headers = {name: value for p in PROFILES.values() for name, value in p.headers(message, body, signing).items()}

    assert PROFILES["timestamped"].body(message) == body
    assert vector.items() <= headers.items()
    assert f"{len(body)} bytes" in guides.page("webhooks.md")

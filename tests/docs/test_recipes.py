"""Other people's libraries judge real deliveries, with the code of docs/recipes.md and the guide's Java receiver."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import datetime

import pytest
import requests

from tests.support import guides
from tests.support.processes import Processes, free_port, is_listening, wait_for
from tests.support.receiver import answer
from tests.support.webhooks import SESSION, log_of, publish_in, send_due, subscribe
from webhooks.destinations.http.profiles import PROFILES

FILES = guides.files("recipes.md") | guides.files("webhooks.md")
DATA = {**SESSION, "place": "Görlitz, Łódź, 5 €, 🚌", "note": "100% \\n 'a'\n"}


def build(folder, steps):
    done = subprocess.run(["sh", "-ec", steps], cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def java_receiver(folder, port):
    if not (shutil.which("javac") and shutil.which("mvn")):
        pytest.skip("needs a JDK and Maven")
    (folder / "Receiver.java").write_text(FILES["Receiver.java"].replace("9000", str(port)))
    fetch, run = guides.blocks("webhooks.md", "Java", "sh")[0].splitlines()
    build(folder, fetch)
    return run.split()


def go_receiver(folder, port):
    version = shutil.which("go") and subprocess.run(["go", "version"], capture_output=True, text=True).stdout
    if not version or int(re.search(r"go1\.(\d+)", version)[1]) < 21:
        pytest.skip("needs Go 1.21 or later")
    (folder / "receiver.go").write_text(FILES["receiver.go"].replace("9000", str(port)))
    build(folder, guides.blocks("recipes.md", "Go", "sh")[0])
    return ["./receiver"]


@contextmanager
def running(command, folder, port, secrets):
    with Processes(folder, WEBHOOK_SECRETS=" ".join(secrets), LC_ALL="C") as processes:
        processes.command = ["env"]
        process = processes.start("--", *command)
        wait_for(lambda: is_listening(port) or process.poll() is not None, 90)
        assert process.poll() is None, process.log.read_text()
        yield process


@pytest.mark.parametrize("prepare", [java_receiver, go_receiver])
def test_the_standard_webhooks_library_accepts_every_kind_of_delivery_and_no_forgery(tmp_path, city, vendor, prepare):
    port = free_port()
    command, url = prepare(tmp_path, port), f"http://127.0.0.1:{port}/"
    kinds = [
        *({"profile": name} for name in PROFILES),
        {"batch_size": 10},
        {"template": {"data": {"a": "{{data.place}}"}}},
    ]
    endpoints = [subscribe(vendor, url, **kind) for kind in kinds]
    secrets = [endpoint["secret"] for endpoint in endpoints]
    # Each of these signs with two secrets from now on, and the receiver knows only one of them.
    vendor.post(f"{endpoints[0]['path']}/rotate_secret")
    secrets[2] = vendor.post(f"{endpoints[2]['path']}/rotate_secret").json()["secret"]
    stranger = subscribe(vendor, url)

    with running(command, tmp_path, port, secrets) as receiver:
        publish_in(city, data=DATA)
        vendor.post(f"{endpoints[0]['path']}/check")
        send_due()
        assert requests.post(url, b"{}").status_code == 401

    statuses = [log_of(vendor, endpoint)[0]["attempts"][0]["response_status"] for endpoint in [*endpoints, stranger]]
    assert statuses == [204] * len(endpoints) + [401]
    assert vendor.get(f"{endpoints[0]['path']}/check").json()["status"] == "passed"
    assert receiver.log.read_text().count(DATA["place"]) == len(endpoints)


@pytest.mark.parametrize(("batch_size", "request_count"), [(1, 3), (10, 1)])
def test_the_cloudevents_sdk_reads_structured_and_batched_deliveries(city, vendor, receiver, batch_size, request_count):
    pytest.importorskip("cloudevents.core", reason="needs the CloudEvents SDK")
    exec(FILES["read_events.py"], recipe := {})
    endpoint = subscribe(vendor, receiver.url, profile="cloudevents", batch_size=batch_size, ordered=True)
    published = [publish_in(city, data=DATA) for _ in range(3)]

    send_due()

    read = [
        event
        for request in receiver.requests
        for event in recipe["read_events"](endpoint["secret"], dict(request.headers), request.body)
    ]
    assert len(receiver.requests) == request_count
    assert [event.get_id() for event in read] == [event.public_id for event in published]
    for event, ours in zip(read, published, strict=True):
        assert (event.get_specversion(), event.get_type(), event.get_data()) == ("1.0", "session.started", DATA)
        assert str(city.id) in event.get_source()
        assert abs(event.get_time() - ours.created_at).total_seconds() < 0.001


def test_the_ngsi_ld_recipe_upserts_well_formed_entities_in_order(city, vendor, receivers):
    broker = receivers(answer(204))
    [text] = guides.blocks("recipes.md", "An NGSI-LD broker", "json")
    subscribe(vendor, **json.loads(text.replace("https://broker.example.org", f"http://127.0.0.1:{broker.port}")))
    for type_name, state in [("online", {"state": "online"}), ("error", {}), ("offline", {"state": "offline"})]:
        publish_in(city, f"device.{type_name}", {"id": "dev_1", "object": "device", **state})

    send_due()

    for request, state in zip(broker.requests, ["online", "offline"], strict=True):
        [entity] = request.json
        observed_at = entity["deviceState"].pop("observedAt")
        assert request.path == "/ngsi-ld/v1/entityOperations/upsert?options=update"
        assert request.headers["Content-Type"] == "application/json"
        assert entity == {
            "id": "urn:ngsi-ld:Device:dev_1",
            "type": "Device",
            "deviceState": {"type": "Property", "value": state},
        }
        assert datetime.strptime(observed_at, "%Y-%m-%dT%H:%M:%S.%f%z")
        assert observed_at.endswith("Z")

"""What /api/docs fills in runs as it is, in a city with the sample timetable."""

import pytest
from django.test import Client

from apikeys import scopes
from project.transit.timetable.sample import install_sample
from tests.support.factories import ACTOR, make_api, make_application, make_key
from tests.support.webhooks import fail
from webhooks.destinations.http import addresses
from webhooks.models import Endpoint


class Reader:
    """Sends each operation with the description's examples, and with the ids of earlier answers."""

    def __init__(self, api):
        self.api, self.document = api, Client().get(f"{api.base}/openapi.json").json()
        paths = self.document["paths"].items()
        self.untried = {one["operationId"]: (path, method, one) for path, ways in paths for method, one in ways.items()}

    def run(self, name, **ids):
        path, method, operation = self.untried.pop(name)
        query = {}
        for parameter in operation.get("parameters", ()):
            value = parameter.get("example", parameter["schema"].get("default"))
            if value is not None:
                (ids if parameter["in"] == "path" else query)[parameter["name"]] = value
        body = None
        if "requestBody" in operation:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            [body] = self.document["components"]["schemas"][schema]["examples"]
        response = self.api.request(method.upper(), path[1:].format(**ids), body, query=query)
        assert response.status_code < 300, (name, response.json())
        return response.json() if response.get("Content-Type") == "application/json" else None


@pytest.fixture
def reader(in_city, monkeypatch):
    monkeypatch.setattr(addresses, "look_up", lambda *_: ["127.0.0.1"])  # the example's host stays unasked
    install_sample(actor=ACTOR)
    application = make_application(in_city, agreement_reference="AVV 7")
    return Reader(make_api(in_city, *scopes.registry, application=application))


def test_every_example_runs_and_has_an_effect(reader, in_city):
    run = reader.run
    endpoint = run("webhook_endpoint_create")
    here = {"id": endpoint["id"]}
    assert run("webhook_endpoint_update", **here) != {name: endpoint[name] for name in endpoint.keys() - {"secret"}}
    event = run("event_create")
    assert run("event_batch")["data"][0]["id"] != event["id"]
    assert run("event_retrieve", id=event["id"])["data"] == event["data"]
    delivery, _other = run("webhook_endpoint_deliveries", **here)["data"]
    run("webhook_endpoint_retry", **here, delivery_id=delivery["id"])

    fail(Endpoint.objects.get())
    run("webhook_endpoint_recover", **here)
    assert Endpoint.objects.get().deliveries.filter(status="pending").count() == 2
    assert run("event_resend", id=event["id"])["data"]
    assert run("webhook_endpoint_rotate_secret", **here)["previous_secret_expires_at"]

    ordered = reader.api.post("webhook_endpoints", {"url": endpoint["url"], "ordered": True}).json()["id"]
    reader.api.post("events", {"type": event["type"], "data": event["data"]})
    fail(Endpoint.objects.get(ordered=True))
    [blocking] = reader.api.get(f"webhook_endpoints/{ordered}/deliveries").json()["data"]
    assert run("webhook_endpoint_skip", id=ordered, delivery_id=blocking["id"])["status"] == "cancelled"

    booking = run("booking_create")
    assert run("trip_availability")["seats"] == 8 - booking["passengers"]
    run("booking_retrieve", id=booking["id"])
    assert run("booking_cancel", id=booking["id"])["status"] == "cancelled"
    run("vehicle_retrieve", id=run("vehicle_list")["data"][0]["id"])
    run("api_key_retrieve", id=reader.api.key.id)
    successor = run("api_key_rotate", id=make_key(in_city, "read:charging").key.id)
    assert run("api_key_revoke", id=successor["id"])["status"] == "revoked"

    for name in sorted(reader.untried, key=lambda name: name.endswith("_delete")):
        answer = run(name, **here)
        assert not name.endswith("_list") or answer["data"], name

"""A city's vendor: it publishes until it gets a 201, and runs receivers that fail, reset and hang."""

import socket
import struct
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from random import Random

import requests

from tests.support.processes import wait_for
from tests.support.receiver import Receiver, answer
from tests.support.webhooks import VENDOR_SCOPES


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()
    handler.close_connection = True


def outwait(handler):
    handler.rfile.read(1)  # until the sender gives up
    handler.close_connection = True


# Per event type, a receiver: what it does wrong, and to which share of first attempts.
TROUBLES = {
    "session.started": ("answered 500", answer(500), 0.05),
    "session.stopped": ("reset", reset, 0.05),
    "session.settled": ("hung", outwait, 0.001),
}


class Vendor(ExitStack):
    def __init__(self, processes, slug, url, seed):
        super().__init__()
        self.slug, self._url, self._seed = slug, url, seed
        processes.json("createcity", slug, "--rate-limit", "1000000")
        key = processes.json("issuekey", slug, "Vendor", *(f"--scope={scope}" for scope in VENDOR_SCOPES))["key"]
        self._headers = {"Authorization": f"Bearer {key}"}
        self.endpoints, self.receivers = [], []
        self.published = set()
        """The ids of the events that got a 201."""
        self.accepted = []
        """The requests that got a 200."""
        self.troubled = {}
        self.answers = Counter()

    def subscribe(self):
        for event_type in TROUBLES:
            self.receivers.append(receiver := self.enter_context(Receiver(self._receive)))
            created = self.insist("POST", "webhook_endpoints", {"url": receiver.url, "events": [event_type]})
            self.endpoints.append(f"webhook_endpoints/{created['id']}")

    def publish(self, numbers):
        types = list(TROUBLES)
        events = [
            {"type": types[n % len(types)], "data": {"id": str(n), "object": "session", "city": self.slug}}
            for n in numbers
        ]
        if len(events) == 1:
            self.published.add(self.insist("POST", "events", events[0])["id"])
        else:
            self.published.update(e["id"] for e in self.insist("POST", "events/batch", {"events": events})["data"])

    def deliveries(self, **query):
        for endpoint in self.endpoints:
            page = {"has_more": True, "next_cursor": None}
            while page["has_more"]:
                page = self.insist("GET", f"{endpoint}/deliveries", limit=500, cursor=page["next_cursor"], **query)
                yield from page["data"]

    def insist(self, method, path, body=None, **query):
        key = uuid.uuid4().hex
        return wait_for(lambda: self.call(method, path, body, key, query), 180, path).json()

    def call(self, method, path, body=None, key=None, query=None):
        """The response, which is true if it is a success. None if there is none."""
        headers = {**self._headers, "Idempotency-Key": key}
        try:
            response = requests.request(
                method, f"{self._url}/{path}", json=body, params=query, headers=headers, timeout=60
            )
        except requests.RequestException:
            response = None
        self.answers[None if response is None else response.status_code] += 1
        if not response:
            time.sleep(0.2)
        return response

    def _receive(self, handler):
        request = handler.received
        name, misbehave, share = TROUBLES[request.json["type"]]
        is_unlucky = Random(f"{self._seed} {request.json['data']['id']}").random() < share
        if is_unlucky and request.event_id not in self.troubled:
            self.troubled[request.event_id] = name
            misbehave(handler)
        else:
            self.accepted.append(request)
            time.sleep(0.05)  # so that a kill meets requests in flight
            answer()(handler)

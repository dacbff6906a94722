"""A city's vendor: it publishes until it gets a 201, and runs receivers that fail, reset and hang."""

import math
import socket
import struct
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from random import Random, choice

import requests

from tests.support.processes import wait_for
from tests.support.receiver import Receiver, answer
from tests.support.webhooks import VENDOR_SCOPES

CITIES = ("astadt", "bedorf")
BATCH_SIZES = [1, 1, 5, 20]
WAITS = (3, 25)
"""Seconds for a connection and for an answer. The latter is above the 20 s after which a silent database gives 503."""
LEFT_OUT_SECONDS = 10
REFUSED_IN_ORDER = (25, 2000)
"""The requests, counted from 1, that the ordered endpoint's receiver refuses."""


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


class _Receiver(Receiver):
    def __init__(self, behaviour, address, certificate):
        self._address = address
        super().__init__(behaviour, certificate)
        self.url = self.url.replace("127.0.0.1", address)

    def server_bind(self):
        self.server_address = (self._address, 0)
        super().server_bind()


class Vendor(ExitStack):
    """Calls the API at any of `urls`, and like a load balancer leaves one out for a while after it has failed."""

    def __init__(self, processes, slug, urls, seed, address="127.0.0.1", certificate=None):
        super().__init__()
        self.slug, self._seed, self._receivers_at = slug, seed, (address, certificate)
        self._failed_at = dict.fromkeys(urls, -math.inf)
        processes.json("createcity", slug, "--rate-limit", "1000000")
        key = processes.json("issuekey", slug, "Vendor", *(f"--scope={scope}" for scope in VENDOR_SCOPES))["key"]
        self._headers = {"Authorization": f"Bearer {key}", "Host": "localhost"}
        self.endpoints, self.receivers = [], {}
        self.in_order = None
        """The receiver of an ordered endpoint, which gets all types in batches."""
        self.published = {}
        """When each event got its 201, by its id."""
        self.last_worked = dict.fromkeys(["API", *TROUBLES], 0)
        """When the API last gave an event a 201, and when each receiver last accepted one."""
        self.last_sender = None
        self.accepted = []
        """The requests that got a 200."""
        self.troubled = {}
        self.answers = Counter()

    def subscribe(self):
        for event_type in TROUBLES:
            self.receivers[event_type] = receiver = self.enter_context(_Receiver(self._receive, *self._receivers_at))
            created = self.insist("POST", "webhook_endpoints", {"url": receiver.url, "events": [event_type]})
            self.endpoints.append(f"webhook_endpoints/{created['id']}")
        self.in_order = self.enter_context(_Receiver(self._receive_in_order, *self._receivers_at))
        created = self.insist(
            "POST", "webhook_endpoints", {"url": self.in_order.url, "ordered": True, "batch_size": 20}
        )
        self.endpoints.append(f"webhook_endpoints/{created['id']}")

    def feed(self):
        """The ids of the city's events, in the feed's order."""
        page = {"has_more": True, "next_cursor": None}
        while page["has_more"]:
            page = self.insist("GET", "events", limit=500, cursor=page["next_cursor"])
            yield from (event["id"] for event in page["data"])

    def publish(self, numbers):
        types = list(TROUBLES)
        data = {"object": "session", "city": self.slug}
        events = [{"type": types[n % len(types)], "data": {"id": str(n), **data}} for n in numbers]
        if len(events) == 1 and numbers[0] % 2:  # without the header, requests share their commits
            event = {**events[0], "external_id": uuid.uuid4().hex}
            stored = [wait_for(lambda: self.call("POST", "events", event), 180, "events").json()]
        elif len(events) == 1:
            stored = [self.insist("POST", "events", events[0])]
        else:
            stored = self.insist("POST", "events/batch", {"events": events})["data"]
        self.published.update((event["id"], time.time()) for event in stored)
        self.last_worked["API"] = time.time()

    def deliveries(self, **query):
        for endpoint in self.endpoints:
            page = {"has_more": True, "next_cursor": None}
            while page["has_more"]:
                page = self.insist("GET", f"{endpoint}/deliveries", limit=500, cursor=page["next_cursor"], **query)
                yield from page["data"]

    def insist(self, method, path, body=None, **query):
        key = uuid.uuid4().hex
        return wait_for(lambda: self.call(method, path, body, key, query), 180, path).json()

    def call(self, method, path, body=None, key=None, query=None, url=None):
        """The response, which is true if it is a success. None if there is none."""
        headers = {**self._headers, "Idempotency-Key": key}
        url = url or self._choose_url()
        try:
            response = requests.request(
                method, f"{url}/{path}", json=body, params=query, headers=headers, timeout=WAITS
            )
        except requests.RequestException:
            response = None
        self.answers[None if response is None else response.status_code] += 1
        assert response is None or not 400 <= response.status_code < 500, response.text
        if not response:
            self._failed_at[url] = time.monotonic()
            time.sleep(0.2)
        return response

    def _choose_url(self):
        working = [url for url, moment in self._failed_at.items() if time.monotonic() - moment > LEFT_OUT_SECONDS]
        return choice(working) if working else min(self._failed_at, key=self._failed_at.get)

    def _receive_in_order(self, handler):
        """Each refusal stops the line for a minute, so there are only two, of different batches."""
        if len(self.in_order.requests) in REFUSED_IN_ORDER:
            answer(500)(handler)
        else:
            time.sleep(0.05)
            answer()(handler)

    def _receive(self, handler):
        request = handler.received
        name, misbehave, share = TROUBLES[request.json["type"]]
        is_unlucky = Random(f"{self._seed} {request.json['data']['id']}").random() < share
        if is_unlucky and request.event_id not in self.troubled:
            self.troubled[request.event_id] = name
            misbehave(handler)
        else:
            self.accepted.append(request)
            self.last_sender, self.last_worked[request.json["type"]] = handler.client_address[0], request.at
            time.sleep(0.05)  # so that a kill meets requests in flight
            answer()(handler)

"""How each system's HTTP API adds a tenant with endpoints, takes an event, and shows its attempts."""

import json
import uuid
from abc import ABC, abstractmethod

import requests

from tests.benchmarks.services.load import Request

TYPE = "session.started"


class Driver(ABC):
    def __init__(self, url, key):
        self.url, self.key = url, key
        self._session = requests.Session()
        self._session.trust_env = False

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.key}"}
        response = self._session.request(method, self.url + path, json=body, headers=headers, timeout=120)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    @abstractmethod
    def add_tenant(self, name, urls):
        """Each of the URLs gets all of the tenant's events."""

    @abstractmethod
    def event(self, tenant, data):
        """The request that publishes one."""

    def event_id(self, request, answer):
        """What the receiver will find in `webhook-id`."""
        return json.loads(answer.body)["id"]

    @abstractmethod
    def successes(self, tenant, event_id):
        """How many of the event's deliveries the log shows as successful."""


class Stadttor(Driver):
    """Takes an operator key. Events are published as a vendor does it, with a key of the city."""

    def __init__(self, url, key):
        super().__init__(url, key)
        self._keys, self._endpoints = {}, {}

    def add_tenant(self, name, urls):
        city = f"/api/operator/v1/cities/{name}"
        self.call("PUT", city, {"name": name, "rate_limit_override": 10**7})
        vendor = {"application": self.call("POST", f"{city}/applications", {"name": "Vendor"})["id"]}
        scopes = ["read:charging", "write:charging"]
        self._keys[name] = self.call("POST", f"{city}/api_keys", {**vendor, "scopes": scopes})["key"]
        route = f"{city}/webhook_endpoints"
        self._endpoints[name] = [f"{route}/{self.call('POST', route, {**vendor, 'url': url})['id']}" for url in urls]

    def event(self, tenant, data):
        return Request("/api/v1/events", self._keys[tenant], {"type": TYPE, "data": data})

    def successes(self, tenant, event_id):
        query = f"deliveries?status=succeeded&event={event_id}"
        return sum(len(self.call("GET", f"{endpoint}/{query}")["data"]) for endpoint in self._endpoints[tenant])


class Svix(Driver):
    """Takes a token from `svix-server jwt generate`. Needs `whitelabel_headers`, for `webhook-id`."""

    def add_tenant(self, name, urls):
        self.call("POST", "/api/v1/app", {"name": name, "uid": name})
        for url in urls:
            self.call("POST", f"/api/v1/app/{name}/endpoint", {"url": url})

    def event(self, tenant, data):
        return Request(f"/api/v1/app/{tenant}/msg?with_content=false", self.key, {"eventType": TYPE, "payload": data})

    def successes(self, tenant, event_id):
        return len(self.call("GET", f"/api/v1/app/{tenant}/attempt/msg/{event_id}?status=0")["data"])


class Convoy(Driver):
    """Takes `PROJECT_ID:KEY` of an outgoing project. A tenant is an owner of endpoints."""

    def __init__(self, url, key):
        project, _, key = key.partition(":")
        super().__init__(url, key)
        self._project = f"/api/v1/projects/{project}"

    def add_tenant(self, name, urls):
        for n, url in enumerate(urls):
            named = {"name": f"{name}-{n}"}
            endpoint = self.call("POST", f"{self._project}/endpoints", {**named, "url": url, "owner_id": name})["data"]
            self.call("POST", f"{self._project}/subscriptions", {**named, "endpoint_id": endpoint["uid"]})

    def event(self, tenant, data):
        # Its answer names no event, so the id is ours.
        headers = {"webhook-id": uuid.uuid4().hex}
        body = {"owner_id": tenant, "event_type": TYPE, "data": data, "custom_headers": headers}
        return Request(f"{self._project}/events/fanout", self.key, body)

    def event_id(self, request, answer):
        return request.body["custom_headers"]["webhook-id"]

    def successes(self, tenant, event_id):
        newest = self.call("GET", f"{self._project}/eventdeliveries?status=Success&perPage=1000")["data"]["content"]
        return sum(delivery["headers"].get("webhook-id") == [event_id] for delivery in newest)


class Outpost(Driver):
    """Takes its `API_KEY`. Needs the webhook mode `standard`, for `webhook-id`."""

    def add_tenant(self, name, urls):
        self.call("PUT", f"/api/v1/tenants/{name}")
        for url in urls:
            destination = {"type": "webhook", "topics": ["*"], "config": {"url": url}}
            self.call("POST", f"/api/v1/tenants/{name}/destinations", destination)

    def event(self, tenant, data):
        return Request("/api/v1/publish", self.key, {"tenant_id": tenant, "topic": TYPE, "data": data})

    def successes(self, tenant, event_id):
        query = f"tenant_id={tenant}&event_id={event_id}&status=success"
        return len(self.call("GET", f"/api/v1/attempts?{query}")["models"])

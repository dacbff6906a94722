"""The operator API. Objects are dicts, with the fields that `/api/operator/v1/openapi.json` describes."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from stadttor_client.errors import Refused, SecretNotShown, Unavailable
from stadttor_client.transport import Transport, checked_operator_key, to_json

Object = dict[str, Any]
_LONGEST_WAIT = 10


class Operator:
    """Safe to share among threads. A request that gets no answer, a 429 or a 5xx is repeated up to `retries` times.

    Every POST has an `Idempotency-Key`, so a repeat changes nothing twice. Pass `idempotency_key` to any method that
    creates something if you may repeat the call yourself.
    """

    def __init__(self, url: str, key: str, *, timeout: float = 30, retries: int = 2) -> None:
        self._transport = Transport(url, timeout)
        self._key, self._retries = checked_operator_key(key), retries

    def plans(self) -> Iterator[Object]:
        return self.each("plans")

    def put_plan(self, name: str, /, **fields: Any) -> Object:
        return self.request("PUT", _path("plans", name), fields)

    def cities(self) -> Iterator[Object]:
        return self.each("cities")

    def city(self, slug: str) -> Object:
        return self.request("GET", _path("cities", slug))

    def put_city(self, slug: str, /, **fields: Any) -> Object:
        """Create the city, or change the given fields."""
        return self.request("PUT", _path("cities", slug), fields)

    def applications(self, city: str) -> Iterator[Object]:
        return self.each(_path("cities", city, "applications"))

    def create_application(self, city: str, /, **fields: Any) -> Object:
        return self._post(_path("cities", city, "applications"), **fields)

    def update_application(self, city: str, id: str, /, **fields: Any) -> Object:
        return self.request("PATCH", _path("cities", city, "applications", id), fields)

    def keys(self, city: str) -> Iterator[Object]:
        return self.each(_path("cities", city, "api_keys"))

    def create_key(self, city: str, /, **fields: Any) -> Object:
        return _with_secret("key", self._post(_path("cities", city, "api_keys"), **fields))

    def rotate_key(self, city: str, id: str, /, **fields: Any) -> Object:
        return _with_secret("key", self._post(_path("cities", city, "api_keys", id, "rotate"), **fields))

    def revoke_key(self, city: str, id: str, /, **fields: Any) -> Object:
        return self._post(_path("cities", city, "api_keys", id, "revoke"), **fields)

    def endpoints(self, city: str) -> Iterator[Object]:
        return self.each(_path("cities", city, "webhook_endpoints"))

    def create_endpoint(self, city: str, /, **fields: Any) -> Object:
        endpoint = self._post(_path("cities", city, "webhook_endpoints"), **fields)
        return endpoint if fields.get("secret") else _with_secret("secret", endpoint)

    def invite(self, city: str, /, **fields: Any) -> Object:
        return self._post(_path("cities", city, "invitations"), **fields)

    def create_portal_session(self, city: str, /, **fields: Any) -> Object:
        return _with_secret("url", self._post(_path("cities", city, "portal_sessions"), **fields))

    def erase(self, city: str, subjects: list[str]) -> Object:
        """Remove the personal fields of the events with these `data.id`."""
        return self._post(_path("cities", city, "erasures"), subjects=subjects)

    def audit(self, after: str | None = None) -> Iterator[Object]:
        """All cities' audit entries, oldest first. `after` is the id of the last one that you have."""
        return self.each("audit", after=after)

    def publish(self, events: Iterable[Mapping[str, Any]], *, idempotency_key: str | None = None) -> list[Object]:
        """Publish up to 500 events, all or none. Each has `city`, `type` and `data`."""
        body = {"events": [dict(event) for event in events]}
        return list(self.request("POST", "events", body, idempotency_key=idempotency_key)["data"])

    def each(self, path: str, /, **query: Any) -> Iterator[Object]:
        """The objects of any list. Pages are fetched as you go."""
        while True:
            page = self.request("GET", path, query=query)
            yield from page["data"]
            if not page["has_more"]:
                return
            query["cursor"] = page["next_cursor"]

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Object:
        """Call any route. `path` follows `/api/operator/v1/`, and is sent as it is."""
        method = method.upper()
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        if method == "POST":
            headers["Idempotency-Key"] = idempotency_key or str(uuid4())
        content = None if body is None else to_json(body).encode()
        failures = 0
        while True:
            try:
                answer = self._transport.send(method, f"/api/operator/v1/{path}", query or {}, headers, content)
                break
            except (Refused, Unavailable) as error:
                wait = error.retry_after or min(0.5 * 2**failures, _LONGEST_WAIT)
                may_pass = error.status is None or error.status == 429 or error.status >= 500
                if not may_pass or failures >= self._retries or wait > _LONGEST_WAIT:
                    raise
            failures += 1
            time.sleep(wait)
        try:
            return {} if answer.status == 204 else dict(json.loads(answer.body))
        except (ValueError, TypeError):
            raise self._transport.foreign(answer) from None

    def _post(self, path: str, /, idempotency_key: str | None = None, **fields: Any) -> Object:
        return self.request("POST", path, fields, idempotency_key=idempotency_key)


def _path(*parts: str) -> str:
    for part in map(str, parts):
        # The server decodes a path before it routes it, so escaping would not keep these within their segment.
        if part in ("", ".", "..") or "/" in part:
            raise ValueError(f"{part!r} cannot be a slug, a name or an id.")
    return "/".join(quote(str(part), safe="") for part in parts)


def _with_secret(field: str, created: Object) -> Object:
    if not created.get(field):
        raise SecretNotShown(created)
    return created

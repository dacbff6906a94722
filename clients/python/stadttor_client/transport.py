"""One request to an installation, and its failures as this package's errors."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit
from uuid import UUID

import urllib3

from stadttor_client.errors import Refused, StadttorError, Unavailable

KEY = re.compile(r"[!-~]{1,512}")
"""What can be a key. Anything else cannot even be sent in a header."""
_IDLE_CONNECTIONS = 16


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    """By names in lower case."""
    body: bytes


class Transport:
    """Safe to share among threads. It follows no redirect and uses no proxy, so keys go only to `url`."""

    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.path.strip("/"):
            raise ValueError("Stadttor's address must look like https://api.example.org, with no path and no login.")
        self.url = f"{parts.scheme}://{parts.netloc}"
        self._timeout = urllib3.Timeout(total=timeout)
        self._pools: dict[int, urllib3.PoolManager] = {}

    def send(
        self, method: str, path: str, query: Mapping[str, Any], headers: Mapping[str, str], body: bytes | None = None
    ) -> Answer:
        """A 2xx answer. Raises `Refused` or `Unavailable` for anything else."""
        given = {name: _in_query(value) for name, value in query.items() if value is not None}
        url = f"{self.url}{path}?{urlencode(given, doseq=True)}".removesuffix("?")
        try:
            try:
                answer = self._request(method, url, headers, body)
            except urllib3.exceptions.ProtocolError:
                if method != "GET":
                    raise
                answer = self._request(method, url, headers, body)  # a kept connection was closed as we used it
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unavailable(f"Stadttor at {self.url} did not answer: {error}") from error
        if not 200 <= answer.status < 300:
            raise self._error_of(answer)
        return answer

    def foreign(self, answer: Answer) -> Unavailable:
        message = f"{self.url} answered {answer.status}, but not as Stadttor does. Check the address and any proxy."
        return Unavailable(message, answer.status)

    def _request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Answer:
        # A forked process must not use its parent's connections, or it could read the answer for another key.
        if (pool := self._pools.get(os.getpid())) is None:
            pool = self._pools[os.getpid()] = urllib3.PoolManager(maxsize=_IDLE_CONNECTIONS)
        response = pool.request(
            method, url, body=body, headers=headers, timeout=self._timeout, retries=False, redirect=False
        )
        return Answer(response.status, {name.lower(): text for name, text in response.headers.items()}, response.data)

    def _error_of(self, answer: Answer) -> StadttorError:
        wait = answer.headers.get("retry-after", "")
        retry_after = int(wait) if re.fullmatch("[0-9]{1,6}", wait) else None
        with suppress(ValueError, LookupError, TypeError):
            refused = Refused(answer.status, json.loads(answer.body)["error"], answer.headers, retry_after)
            if 400 <= answer.status < 500:
                return refused
            message = f"Stadttor at {self.url} answered {refused} (request {refused.request_id})"
            return Unavailable(message, answer.status, retry_after)
        if answer.status == 413:
            error = {"code": "TOO_LARGE", "message": f"A proxy in front of {self.url} refuses a body of this size."}
            return Refused(answer.status, error, answer.headers)
        return self.foreign(answer)


def checked_operator_key(key: str) -> str:
    if not (isinstance(key, str) and KEY.fullmatch(key.strip())):
        raise ValueError("The operator key is missing or malformed. `stadttor issueoperatorkey` makes one.")
    return key.strip()


def to_json(value: Any) -> str:
    """As ASCII, with times, UUIDs and decimals as text."""
    return json.dumps(value, default=_as_text, allow_nan=False, separators=(",", ":"))


def _as_text(value: Any) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _in_query(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else value

"""The API as `listen` calls it, and the parts of its answers that are read."""

import re
import time
from typing import Any, TypeVar
from uuid import UUID

import msgspec
import requests

from project.listen.output import note
from webhooks.destinations.http.profiles import DEFAULT_PROFILE

T = TypeVar("T")

RETRY_SECONDS = 2
_TIMEOUT_SECONDS = 30


class Stop(Exception):
    """Trying again would not help."""


class Expired(Stop):
    pass


class Event(msgspec.Struct):
    id: str
    type: str
    livemode: bool
    created_at: str
    data: msgspec.Raw


class Page(msgspec.Struct):
    data: list[Event]
    has_more: bool


class _City(msgspec.Struct):
    id: UUID
    slug: str


class Me(msgspec.Struct):
    municipality: _City
    livemode: bool


class _Info(msgspec.Struct):
    brand: str = msgspec.field(name="x-brand")
    default_profile: str = msgspec.field(name="x-default-profile", default=DEFAULT_PROFILE)


class Description(msgspec.Struct):
    info: _Info


class _Refusal(msgspec.Struct):
    error: dict[str, Any]


class Api:
    def __init__(self, url: str, key: str) -> None:
        self._base = re.sub(r"((/api)?/v1)?/*$", "", url, count=1) + "/api/v1/"
        self._key = key
        self._session = requests.Session()
        self._session.auth = self._authorize  # as a header, it would lose against ~/.netrc

    def get(self, route: str, shape: type[T], **query: Any) -> T:
        """Waits out the rate limit. Raises `requests.RequestException` where a later try may succeed."""
        while (answer := self._ask(route, query)).status_code == 429:
            wait = answer.headers.get("Retry-After", "")
            time.sleep(int(wait) if wait.isdecimal() else RETRY_SECONDS)
        if answer.status_code >= 500:
            answer.raise_for_status()
        try:
            if answer.status_code == 200:
                return msgspec.json.decode(answer.content, type=shape)
            error = msgspec.json.decode(answer.content, type=_Refusal).error
        except ValueError:
            raise Stop(f"{self._base}{route} answered {answer.status_code}, but not as the API. Check --url.") from None
        raise (Expired if answer.status_code == 410 else Stop)(f"{error.get('code')}: {error.get('message')}")

    def get_patiently(self, route: str, shape: type[T], **query: Any) -> T:
        """Also waits for a server that is down."""
        while True:
            try:
                return self.get(route, shape, **query)
            except requests.RequestException as error:
                note(f"The server cannot be reached ({type(error).__name__}). Trying again.")
                time.sleep(RETRY_SECONDS)

    def _ask(self, route: str, query: dict[str, Any]) -> requests.Response:
        return self._session.get(self._base + route, params=query, timeout=_TIMEOUT_SECONDS, allow_redirects=False)

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._key}"
        return request

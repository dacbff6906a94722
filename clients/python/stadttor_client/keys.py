"""Checking a city's key for your own API."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from stadttor_client.transport import KEY, Transport, checked_operator_key

Mode = Literal["live", "test", "any"]


@dataclass(frozen=True)
class Caller:
    """Whose key it is. Show this caller only the data of `city`."""

    city: str
    """The slug."""
    city_id: str
    application_id: str
    key_id: str
    livemode: bool
    scopes: frozenset[str]
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Those of Stadttor's answer, by names in lower case. They include the rate limit's."""


class KeyChecker:
    """Asks Stadttor about every key and caches nothing, so a revocation holds from the next request."""

    def __init__(self, url: str, operator_key: str, *, timeout: float = 3) -> None:
        self._transport = Transport(url, timeout)
        self._operator_key = checked_operator_key(operator_key)

    def check(self, key: str, *, scopes: Iterable[str], client_address: str, mode: Mode = "live") -> Caller:
        """The key's owner, if it has all the scopes and may be used from that address.

        Raises `Refused` with 401, 403 or 429 for the key, `Refused` with 400 for a mistake of yours, or `Unavailable`.
        """
        headers = {
            "Stadttor-Operator-Key": self._operator_key,
            # Left out, it would be this machine's address that is compared with the key's networks.
            "Stadttor-Client-Address": client_address if KEY.fullmatch(client_address) else "unknown",
        }
        if KEY.fullmatch(key):  # without one, Stadttor gives the same 401 as for any other bad key
            headers["Authorization"] = f"Bearer {key}"
        query = {"scope": scopes if isinstance(scopes, str) else list(scopes), "mode": mode}
        answer = self._transport.send("GET", "/api/v1/auth", query, headers)
        try:
            return Caller(
                city=answer.headers["stadttor-city"],
                city_id=answer.headers["stadttor-city-id"],
                application_id=answer.headers["stadttor-application-id"],
                key_id=answer.headers["stadttor-key-id"],
                livemode=answer.headers["stadttor-mode"] == "live",
                scopes=frozenset(answer.headers.get("stadttor-scopes", "").split()),
                headers=answer.headers,
            )
        except KeyError:
            raise self._transport.foreign(answer) from None

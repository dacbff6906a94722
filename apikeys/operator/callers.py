"""From the text of an operator key to who is calling. Nothing is cached, so a revocation is immediate."""

import hmac
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import msgspec
from django.utils.functional import cached_property

from apikeys.auth import tokens
from apikeys.auth.rules import KEY_IS_VALID
from tenants.audit import Actor, Channel
from tenants.db.sql import Statement, rows

# Any prefix matches, so that keys issued under an earlier one keep working.
_TOKEN = re.compile(r"[A-Za-z0-9]{1,16}_op_([0-9a-f]{16})_[A-Za-z0-9]{43}")
_STAMP_LAG = timedelta(minutes=1)

_FIND = Statement(
    f"""
    SELECT key.id, key.digest, key.prefix, key.name, key.scopes, key.last_used_at
    FROM ROWS(ids: id text) wanted JOIN apikeys_operatorkey key ON key.id = wanted.id WHERE {KEY_IS_VALID}
    """,
    prepared=True,
)
_STAMP = Statement("UPDATE apikeys_operatorkey SET last_used_at = %(now)s WHERE id = ANY(%(ids)s)")


class Operator(msgspec.Struct, array_like=True, dict=True):
    """A row of `_FIND`: a valid operator key."""

    id: str
    digest: str
    prefix: str
    name: str
    scopes_json: str
    last_used_at: datetime | None

    @cached_property
    def scopes(self) -> frozenset[str]:
        return msgspec.json.decode(self.scopes_json, type=frozenset[str])

    @property
    def actor(self) -> Actor:
        return Actor(Channel.API, f"{self.name} ({self.prefix}_op_{self.id})", is_superuser=True)

    # The views that both APIs share ask these two of their caller.

    @property
    def key_id(self) -> None:
        """Which of the city's keys is calling: none."""

    def require(self, *names: str) -> None:
        """The scopes of a city's key do not bind the operator."""


def operator_key_id_in(token: str) -> str | None:
    found = _TOKEN.fullmatch(token)
    return found[1] if found else None


def identify_operator(token: str) -> Operator | None:
    """Counts as a use. Call outside any transaction, or a refused request would undo that."""
    return identify_operators([token]).get(token)


def identify_operators(texts: Iterable[str]) -> dict[str, Operator]:
    """The operator of each text that is a valid operator key."""
    key_ids = {token: key_id for token in texts if (key_id := operator_key_id_in(token))}
    if not key_ids:
        return {}
    now = datetime.now(UTC)
    valid = {one.id: one for one in _FIND.fetch(Operator, ids=rows((one,) for one in set(key_ids.values())), now=now)}
    found = {
        token: operator
        for token, key_id in key_ids.items()
        if (operator := valid.get(key_id)) and hmac.compare_digest(operator.digest, tokens.digest(token))
    }
    # As for a city's key, the stamp may lag by up to a minute, which spares a write per request.
    if stale := [one.id for one in found.values() if not one.last_used_at or one.last_used_at < now - _STAMP_LAG]:
        _STAMP.run(ids=stale, now=now)
    return found

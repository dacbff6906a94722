"""From the text of an operator key to who is calling. Nothing is cached, so a revocation is immediate."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import msgspec
from django.utils.functional import cached_property

from apikeys.auth import tokens
from apikeys.auth.rules import KEY_IS_VALID
from tenants.audit import Actor, Channel
from tenants.db.sql import Statement, rows

_STAMP_LAG = timedelta(minutes=1)

_FIND = Statement(
    f"""
    SELECT key.id, key.digest, key.prefix, key.name, key.scopes, key.last_used_at
    FROM ROWS(digests: digest text) wanted JOIN apikeys_operatorkey key ON key.digest = wanted.digest
    WHERE {KEY_IS_VALID}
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

    @property
    def for_log(self) -> dict[str, str]:
        return {"operator_key_id": self.id}

    # The views that both APIs share ask these two of their caller.

    @property
    def key_id(self) -> None:
        """Which of the city's keys is calling: none."""

    def require(self, *names: str) -> None:
        """The scopes of a city's key do not bind the operator."""


def identify_operator(token: str) -> Operator | None:
    """Counts as a use. Call outside any transaction, or a refused request would undo that."""
    return identify_operators([token]).get(token)


def identify_operators(texts: Iterable[str]) -> dict[str, Operator]:
    """The operator of each text that is a valid operator key."""
    if not (by_digest := tokens.by_digest(texts)):
        return {}
    now = datetime.now(UTC)
    found = _FIND.fetch(Operator, digests=rows((one,) for one in by_digest), now=now)
    # As for a city's key, the stamp may lag by up to a minute, which spares a write per request.
    if stale := [one.id for one in found if not one.last_used_at or one.last_used_at < now - _STAMP_LAG]:
        _STAMP.run(ids=stale, now=now)
    return {by_digest[operator.digest]: operator for operator in found}

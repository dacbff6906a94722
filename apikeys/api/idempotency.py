"""`Idempotency-Key`: the record of a request commits together with the change that it made."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from apikeys.models import IdempotentRequest
from apikeys.operator.models import OperatorRequest, OperatorRequestInCity
from tenants.context import all_cities, current_city_id
from tenants.db.batches import delete_in_batches
from tenants.db.sql import Statement, rows
from tenants.encryption.digests import digest, digests
from tenants.errors import Conflict

LIFETIME = timedelta(hours=24)
MAX_KEY_LENGTH = 255
REPLAYED = "Idempotent-Replayed"
_PURPOSE = "stadttor.idempotency"  # keyed, because a body with a phone number in it is short enough to guess

_Record = IdempotentRequest | OperatorRequest | OperatorRequestInCity
T = TypeVar("T")

_TAKE = Statement(
    """
    INSERT INTO apikeys_idempotentrequest
        (created_at, municipality_id, application_id, livemode, key, fingerprint, result_ids)
    SELECT %(now)s, new.*
    FROM ROWS(claims: city uuid, application uuid, livemode boolean, key text, fingerprint text, result_ids jsonb) new
    WHERE TRUE ON CONFLICT (application_id, livemode, key) DO NOTHING
    RETURNING id, application_id, livemode, key
    """,
    prepared=True,
)


class Claim(NamedTuple):
    """The record of a request with a city's key, before it is stored."""

    city_id: UUID
    application_id: UUID
    livemode: bool
    key: str
    fingerprint: str


class Idempotency:
    def __init__(self, model: type[_Record], identity: Mapping[str, Any], key: str, request: bytes) -> None:
        """`identity` has the values of the model's fields that say whose key it is."""
        if not 0 < len(key) <= MAX_KEY_LENGTH:
            raise ValidationError({"Idempotency-Key": f"Must be 1 to {MAX_KEY_LENGTH} characters long."})
        self._records, self._identity = model.objects, identity
        self._key, self._request = key, request

    def earlier_result(self) -> list[str] | None:
        """The ids that the first request under this key gave, if there was one."""
        earlier = self._records.filter(**self._identity, key__in=digests(_PURPOSE, self._key)).first()
        if earlier is None:
            return None
        if earlier.created_at < timezone.now() - LIFETIME:
            earlier.delete()
            return None
        if earlier.fingerprint not in digests(_PURPOSE, self._request):
            raise Conflict("This Idempotency-Key was used for a different request.")
        return list(earlier.result_ids)

    def claim(self) -> Claim | None:
        """For `take`. None where the unique index alone does not tell a repeat: an old secret key's digest differs."""
        key, *with_old_secrets = digests(_PURPOSE, self._key)
        if with_old_secrets or self._records.model is not IdempotentRequest:
            return None
        return Claim(current_city_id(), **self._identity, key=key, fingerprint=digest(_PURPOSE, self._request))

    def run_once(self, change: Callable[[], Sequence[Any]]) -> Sequence[Any] | None:
        """Make the change, or return None where a parallel repeat made it first."""
        with transaction.atomic():
            try:
                # A parallel repeat waits here, on the unique index, until the first one ends.
                record = self._records.create(
                    **self._identity, key=digest(_PURPOSE, self._key), fingerprint=digest(_PURPOSE, self._request)
                )
            except IntegrityError:
                transaction.set_rollback(True)
                return None
            results = change()
            record.result_ids = [str(result.pk) for result in results]
            record.save(update_fields=["result_ids"])
        return results


def take(wanted: Mapping[T, tuple[Claim, Any]]) -> dict[T, int]:
    """Store each claim with the id of its result. Gives the record's id for those that were the first with their key.

    Call it in the transaction that makes their changes. A parallel repeat waits, on the unique index, until that ends.
    """
    firsts: dict[tuple[UUID, bool, str], T] = {}
    for asker, (claim, _result_id) in wanted.items():
        firsts.setdefault((claim.application_id, claim.livemode, claim.key), asker)
    in_order = (wanted[firsts[identity]] for identity in sorted(firsts))  # or parallel commits could deadlock
    claims = rows((*claim, [str(result_id)]) for claim, result_id in in_order)
    stored = _TAKE.fetch(tuple[int, UUID, bool, str], claims=claims, now=timezone.now())
    return {firsts[application_id, livemode, key]: record_id for record_id, application_id, livemode, key in stored}


def correct(record_id: int, result_id: Any) -> None:
    IdempotentRequest.objects.filter(pk=record_id).update(result_ids=[str(result_id)])


def forget_old_requests() -> None:
    with all_cities():
        for model in (IdempotentRequest, OperatorRequest, OperatorRequestInCity):
            delete_in_batches(model.objects.filter(created_at__lt=timezone.now() - LIFETIME))

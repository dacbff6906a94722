"""`Idempotency-Key`: the record of a request commits together with the change that it made."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from apikeys import payloads
from apikeys.models import IdempotentRequest
from apikeys.operator.models import OperatorRequest, OperatorRequestInCity
from tenants.context import all_cities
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


def _taking(model: type[_Record], **whose: str) -> Statement:
    """`whose` has the types of the columns that say whose key it is."""
    columns = whose | {"key": "text", "fingerprint": "text", "result_ids": "jsonb"}
    return Statement(
        f"""
        INSERT INTO {model._meta.db_table} (created_at, {", ".join(columns)})
        SELECT %(now)s, new.* FROM ROWS(claims: {", ".join(map(" ".join, columns.items()))}) new
        WHERE TRUE ON CONFLICT DO NOTHING RETURNING id, CAST(result_ids AS text)
        """,
        prepared=True,
    )


_TAKE: dict[type[_Record], Statement] = {
    IdempotentRequest: _taking(IdempotentRequest, municipality_id="uuid", application_id="uuid", livemode="boolean"),
    OperatorRequest: _taking(OperatorRequest),
}


class Claim(NamedTuple):
    """A request's record, before it is stored."""

    model: type[_Record]
    values: tuple[Any, ...]
    """Whose key it is, its digest and the request's."""


class Idempotency:
    def __init__(self, model: type[_Record], identity: Mapping[str, Any], key: str, request: bytes) -> None:
        """`identity` has the values of the model's fields that say whose key it is, in the order of `_TAKE`."""
        if not 0 < len(key) <= MAX_KEY_LENGTH:
            raise ValidationError({"Idempotency-Key": f"Must be 1 to {MAX_KEY_LENGTH} characters long."})
        self._model, self._records, self._identity = model, model.objects, identity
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
        if with_old_secrets or self._model not in _TAKE:
            return None
        return Claim(self._model, (*self._identity.values(), key, digest(_PURPOSE, self._request)))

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
            record.result_ids = _ids(results)
            record.save(update_fields=["result_ids"])
        return results


def take(wanted: Mapping[T, tuple[Claim, Sequence[Any]]]) -> dict[T, int]:
    """Store each claim with the ids of its new rows. Gives the record's id for those that were first with their key.

    Call it in the transaction that stores the rows. A parallel repeat waits, on the unique index, until that ends.
    """
    askers = {str(new[0].pk): asker for asker, (_claim, new) in wanted.items()}
    taken = {}
    for model, statement in _TAKE.items():
        # In one order, or parallel commits could deadlock.
        if claims := sorted((*claim.values, _ids(new)) for claim, new in wanted.values() if claim.model is model):
            for record_id, result_ids in statement.fetch(tuple[int, str], claims=rows(claims), now=timezone.now()):
                taken[askers[payloads.read(result_ids)[0]]] = record_id
    return taken


def correct(claim: Claim, record_id: int, results: Sequence[Any]) -> None:
    """For a taken claim whose results are not the rows that it was taken with."""
    claim.model.objects.filter(pk=record_id).update(result_ids=_ids(results))


def _ids(results: Sequence[Any]) -> list[str]:
    return [str(result.pk) for result in results]


def forget_old_requests() -> None:
    with all_cities():
        for model in (IdempotentRequest, OperatorRequest, OperatorRequestInCity):
            delete_in_batches(model.objects.filter(created_at__lt=timezone.now() - LIFETIME))

"""`Idempotency-Key`: the record of a request commits together with the change that it made."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from apikeys.models import IdempotentRequest
from apikeys.operator.models import OperatorRequest, OperatorRequestInCity
from tenants.context import all_cities
from tenants.db.batches import delete_in_batches
from tenants.encryption.digests import digest, digests
from tenants.errors import Conflict

LIFETIME = timedelta(hours=24)
MAX_KEY_LENGTH = 255
_PURPOSE = "stadttor.idempotency"  # keyed, because a body with a phone number in it is short enough to guess

_Record = IdempotentRequest | OperatorRequest | OperatorRequestInCity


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


def forget_old_requests() -> None:
    with all_cities():
        for model in (IdempotentRequest, OperatorRequest, OperatorRequestInCity):
            delete_in_batches(model.objects.filter(created_at__lt=timezone.now() - LIFETIME))

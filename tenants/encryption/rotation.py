"""Moving all encrypted data to the first encryption key, while the product runs."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.apps import apps
from django.db import models, transaction

from tenants.context import all_cities
from tenants.db.batches import BATCH, read_in_batches
from tenants.db.locks import global_lock, yield_write_lock
from tenants.encryption import EncryptedTextField, PartlyEncryptedListField, is_current, token_in
from tenants.errors import Conflict
from tenants.files import written_whole
from tenants.models import Installation
from tenants.runtime import installation

_ROUNDS = 10
_PAUSE_SECONDS = 1


def add_key(file: Path, key: str) -> None:
    """Put a new key first in a generated file. It is on the disk before any process can use it."""
    try:
        with global_lock(), written_whole(file) as draft:
            draft.write_text(f"{key}\n{file.read_text().strip()}\n")
            owner = file.stat()
            os.chown(draft, owner.st_uid, owner.st_gid)  # root may be rotating for the service's user
    except OSError as error:
        raise Conflict(f"Cannot add a key to {file}: {error.strerror}.") from error
    installation.check_secrets()


def reencrypt_all() -> int:
    """Go on until a whole round finds nothing under an older key. Gives the number of values rewritten."""
    total = 0
    with all_cities():
        for _round in range(_ROUNDS):
            rewritten = [_rewrite(*column, ids) for column in encrypted_columns() for ids in _outdated(*column)]
            if not rewritten:
                installation.release_older_keys()
                return total
            total += sum(rewritten)
            time.sleep(_PAUSE_SECONDS)  # for what was locked, or about to be committed
    raise Conflict(
        "Some values are still under an older key: a process keeps writing with it, or keeps rows locked. "
        "Give every process the same keys in the same order, and run this again."
    )


def encrypted_columns() -> list[tuple[type[models.Model], str]]:
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if isinstance(field, EncryptedTextField | PartlyEncryptedListField) and model is not Installation
    ]


def _outdated(model: type[models.Model], field: str) -> Iterator[list[Any]]:
    """Batches of the ids of the rows whose value an older key made."""
    column: Any = model._meta.get_field(field)
    for rows in read_in_batches(model._base_manager.values_list("pk", token_in(field), named=True), BATCH):
        if ids := [pk for pk, stored in rows if stored and not all(map(is_current, column.tokens_in(stored)))]:
            yield ids


def _rewrite(model: type[models.Model], field: str, ids: list[Any]) -> int:
    """Read again under a lock, so that no change is lost. Locked rows are left for the next round: no deadlock."""
    table = model._base_manager
    with yield_write_lock(), transaction.atomic():
        rows = table.select_for_update(skip_locked=True, no_key=True).filter(pk__in=ids).order_by().only(field)
        return table.bulk_update(rows, [field], batch_size=100)

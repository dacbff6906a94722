"""A file outside the database that lists what a restore must not undo, such as the revocation of a key.

It holds only ids and times. Every change in it is for good, so repeating one can never undo a later decision.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone

from tenants.audit import SYSTEM, Action
from tenants.context import all_cities
from tenants.db.batches import BATCH
from tenants.isolation import context_of
from tenants.times import rfc3339

logger = logging.getLogger(__name__)


class _Change(NamedTuple):
    unchanged: models.QuerySet[Any]
    repeat: Callable[..., object]


_changes: dict[str, _Change] = {}


def keep(action: Action, unchanged: models.QuerySet[Any], repeat: Callable[..., object]) -> None:
    """Declare, in an app's `ready()`, that `repeat(row, actor=…)` is called for a noted row found in `unchanged`.

    The rows' ids must never be used again, so they cannot be ones that the database counts up.
    """
    _changes[action.name] = _Change(unchanged, repeat)


def path() -> Path:
    folder: Path = settings.STADTTOR_DATA_DIR
    return folder / "journal"


def note(action: Action, rows: Iterable[models.Model]) -> None:
    """Call inside the change's transaction. The lines are written once that has committed."""
    lines = "".join(f"{rfc3339(timezone.now())} {action.name} {row.pk}\n" for row in rows)
    transaction.on_commit(lambda: _append(lines.encode()))


def replay() -> int:
    """Make the noted changes that the database lacks, and count them."""
    count = 0
    for name, ids in _read().items():
        for start in range(0, len(ids), BATCH):
            with all_cities():
                rows = list(_changes[name].unchanged.filter(pk__in=ids[start : start + BATCH]))
            for row in rows:
                with context_of(row), suppress(ValidationError):  # another process was first
                    _changes[name].repeat(row, actor=SYSTEM)
                    count += 1
    if count:
        logger.warning("The database lacked %d changes that the journal lists. They have been made again.", count)
    return count


def _append(lines: bytes) -> None:
    """The change has been made, so a failure here must not make it look refused."""
    file = path()
    try:
        if not file.parent.is_dir():  # an installation that keeps nothing on this machine
            return
        with open(file, "a+b", buffering=0, opener=_open_private) as journal:
            if os.geteuid() == 0 and not journal.tell():  # root may be running a command for the service's user
                owner = file.parent.stat()
                os.fchown(journal.fileno(), owner.st_uid, owner.st_gid)
            is_torn = journal.tell() and os.pread(journal.fileno(), 1, journal.tell() - 1) != b"\n"
            journal.write(b"\n" + lines if is_torn else lines)
            os.fsync(journal.fileno())
    except OSError as error:
        logger.error("Cannot write %s, so a restore would undo this change: %s", file, error.strerror)


def _open_private(name: str, flags: int) -> int:
    """A link is not followed, or the service's user could have root write to any file."""
    return os.open(name, flags | os.O_NOFOLLOW, 0o600)


def _read() -> dict[str, list[Any]]:
    """The ids by action. A line that a crash has cut short, or whose product is switched off, is passed over."""
    ids: defaultdict[str, set[Any]] = defaultdict(set)
    try:
        with path().open(errors="replace") as journal:
            for line in journal:
                with suppress(KeyError, ValueError, ValidationError):
                    _time, name, text = line.replace("\0", "").split()
                    key = _changes[name].unchanged.model._meta.pk.to_python(text)
                    ids[name].add(key)
    except FileNotFoundError:
        pass
    except OSError as error:
        logger.error("Cannot read %s, so what a restore has undone stays undone: %s", path(), error.strerror)
    return {name: sorted(keys) for name, keys in ids.items()}

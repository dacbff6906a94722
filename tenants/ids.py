"""Ids that sort by time, so that one index serves both look-up and "newest first"."""

import os
import re
import threading
import time
from datetime import UTC, datetime
from uuid import UUID

_lock = threading.Lock()
_last_tick = 0


def new_id() -> UUID:
    """A version 7 UUID whose twelve bits after the millisecond count up, so a process's ids rise strictly."""
    global _last_tick
    with _lock:
        tick = time.time_ns() * 4096 // 1_000_000
        # Follow a clock that was set back by more than a second rather than stay in its future.
        _last_tick = tick = _last_tick + 1 if 0 <= _last_tick - tick < 4_096_000 else tick
    random = int.from_bytes(os.urandom(8)) >> 2
    return UUID(int=(tick >> 12) << 80 | 7 << 76 | (tick & 0xFFF) << 64 | 2 << 62 | random)


def first_id_at(moment: datetime) -> UUID:
    """Sorts after every id made before that moment, and before all later ones."""
    return UUID(int=max(0, int(moment.timestamp() * 1000)) << 80)


def time_of(made: UUID) -> datetime:
    return datetime.fromtimestamp((made.int >> 80) / 1000, UTC)


def public_id(prefix: str, value: UUID) -> str:
    return f"{prefix}_{value.hex}"


def parse_public_id(prefix: str, text: str) -> UUID | None:
    found = re.fullmatch(rf"{prefix}_([0-9a-f]{{32}})", text)
    return UUID(found[1]) if found else None

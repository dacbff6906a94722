"""Rate limit and "last used", without a write per request.

A key's window opens with its first request and lasts a minute. Each process reserves quota from the database
in blocks, so together they never pass the limit. Blocks shrink as the window drains, which leaves little
unused in one process while another refuses. Each reservation also stamps the last use, and each window needs
at least one, so the stamp lags by less than a minute.

A lowered limit opens a new window, since the blocks that were reserved under the old one may alone exceed it.
"""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from apikeys.auth.callers import Caller
from tenants.db import clock
from tenants.db.sql import Statement

WINDOW = 60
_BLOCKS_PER_REMAINDER = 32
_UNLIMITED = 10**15

_WINDOW_GOES_ON = "window_ends > %(now)s AND window_limit <= %(limit)s"
_RESERVE = Statement(
    f"""
    UPDATE apikeys_keyusage SET
        last_used_at = %(stamp)s,
        reserved = %(block)s + CASE WHEN {_WINDOW_GOES_ON} THEN reserved ELSE 0 END,
        window_ends = CASE WHEN {_WINDOW_GOES_ON} THEN window_ends ELSE %(next_window_ends)s END,
        window_limit = %(limit)s
    WHERE key_id = %(key)s
    RETURNING reserved, window_ends
    """,
    prepared=True,
)


class Quota(NamedTuple):
    granted: bool
    limit: int
    remaining: int
    seconds_left: int


@dataclass(slots=True)
class _Reservation:
    lock: threading.Lock = field(default_factory=threading.Lock)
    limit: int = 0
    window_ends: float = 0
    in_hand: int = 0
    unreserved: int = 0

    def renew(self, key_id: str, now: float) -> None:
        block = max(1, self.unreserved // _BLOCKS_PER_REMAINDER)
        [(reserved, self.window_ends)] = _RESERVE.fetch(
            tuple[int, float],
            key=key_id,
            block=block,
            limit=self.limit,
            now=now,
            next_window_ends=now + WINDOW,
            stamp=datetime.fromtimestamp(now, UTC),
        )
        self.in_hand = max(0, min(block, self.limit - (reserved - block)))
        self.unreserved = max(0, self.limit - reserved)


_reservations: defaultdict[str, _Reservation] = defaultdict(_Reservation)


def count_use(caller: Caller) -> Quota:
    """Count one request. Call outside any transaction, or a refused request would undo its own count."""
    limit, reservation = caller.rate_limit or _UNLIMITED, _reservations[caller.key_id]
    with reservation.lock:
        now = clock.now().timestamp()
        if now >= reservation.window_ends or limit != reservation.limit:
            reservation.limit, reservation.unreserved, reservation.in_hand = limit, limit, 0
        if reservation.unreserved and not reservation.in_hand:
            reservation.renew(caller.key_id, now)
        granted = reservation.in_hand > 0
        reservation.in_hand -= granted
        seconds_left = min(WINDOW, math.ceil(reservation.window_ends - now))
        return Quota(granted, limit, reservation.in_hand + reservation.unreserved, seconds_left)

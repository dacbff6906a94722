"""The database's clock, for times that machines compare with each other: leases, due times and quotas.

Each process keeps the difference between that clock and its own, and measures it again every few seconds
and whenever its own clock has been set.
"""

import time
from datetime import UTC, datetime, timedelta

from django.db import connection

_SECONDS_BETWEEN_MEASUREMENTS = 5
_SECONDS_OF_A_JUMP = 1

_difference = timedelta()
_measure_again_at = 0.0
_lead_when_measured = 0.0


def now() -> datetime:
    """May ask the database."""
    global _difference, _measure_again_at, _lead_when_measured
    started = time.monotonic()
    lead = time.time() - started  # changes only when this machine's clock is set
    if started >= _measure_again_at or abs(lead - _lead_when_measured) > _SECONDS_OF_A_JUMP:
        answer, answered_at = ask_database(), datetime.now(UTC)
        asked_at = answered_at - timedelta(seconds=time.monotonic() - started)
        # The database read its clock at some moment in between. Clocks that may agree are taken to agree.
        _difference = answer - min(max(answer, asked_at), answered_at)
        # Counted from the question, since a measurement that took long is inexact.
        _measure_again_at, _lead_when_measured = started + _SECONDS_BETWEEN_MEASUREMENTS, lead
    return estimate()


def estimate() -> datetime:
    """The time by the last measurement, for threads that must not use the database."""
    return datetime.now(UTC) + _difference


def ask_database() -> datetime:
    if connection.vendor == "sqlite":  # which runs on this machine
        return datetime.now(UTC)
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        moment: datetime = cursor.fetchone()[0]
        return moment.astimezone(UTC)

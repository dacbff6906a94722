"""Times of a service day, as seconds. They may pass 24:00:00, and count from noon less twelve hours."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils.translation import gettext as _

from tenants.times import readers_zone

DAY_RANGE = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
"""The days that can be asked for: far enough from the calendar's ends to calculate with."""

_TIME = re.compile(r"([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?")


def parse_time(text: str) -> int:
    if not (found := _TIME.fullmatch(text)):
        raise ValueError(_("Expected a time such as 06:30:00."))
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 0)


@lru_cache(maxsize=8192)
def format_time(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def short_time(seconds: int) -> str:
    return format_time(seconds).removesuffix(":00")


def short_span(start: int, end: int) -> str:
    return short_time(start) if start == end else f"{short_time(start)}–{short_time(end)}"


@lru_cache(maxsize=1024)
def day_start(day: date, zone: ZoneInfo) -> datetime:
    """Midnight, except on the two days on which the clocks change."""
    return datetime.combine(day, time(12), zone).astimezone(UTC) - timedelta(hours=12)


def moment(day: date, seconds: int, zone: ZoneInfo) -> datetime:
    return day_start(day, zone) + timedelta(seconds=seconds)


def local_text(at: datetime | None, zone: ZoneInfo) -> str | None:
    """RFC 3339 with the timetable's offset, so that it reads as the time on the stop's sign."""
    return at.astimezone(zone).isoformat(timespec="seconds") if at else None


def on_readers_clock(at: datetime, zone: ZoneInfo) -> datetime:
    """For a text without an offset. The admin shows every time on the city's clock, and the API on the timetable's."""
    return at.astimezone(readers_zone() or zone)

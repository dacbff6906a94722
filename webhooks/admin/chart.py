"""Attempts by outcome, over 24 hours and 30 days, from the hourly statistics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Sum
from django.http import HttpRequest
from django.utils import formats, timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from webhooks.models import HourlyStatistics

OUTCOMES = {"succeeded": _("Delivered"), "retried": _("Failed attempt"), "failed": _("Given up")}
_HEIGHT = 100
_LOWEST = 2  # one failure among thousands must still show


class Segment(NamedTuple):
    outcome: str
    top: int
    height: int


class Bar(NamedTuple):
    label: str
    counts: list[int]
    segments: list[Segment]


class Chart(NamedTuple):
    title: StrOrPromise
    bars: list[Bar]
    peak: int
    totals: Sequence[tuple[str, StrOrPromise, int]]


def charts(request: HttpRequest) -> dict[str, Any]:
    this_hour, today = timezone.now().replace(minute=0, second=0, microsecond=0), timezone.localdate()
    statistics = HourlyStatistics.objects.filter(hour__gte=this_hour - timedelta(days=31))
    counts: defaultdict[object, Counter[str]] = defaultdict(Counter)
    for hour, *sums in statistics.values_list("hour").annotate(*[Sum(name) for name in OUTCOMES]).order_by():
        for period in (hour, timezone.localdate(hour)):
            counts[period].update(dict(zip(OUTCOMES, sums, strict=True)))
    if not counts:
        return {}
    hours = [this_hour - timedelta(hours=back) for back in reversed(range(24))]
    days = [today - timedelta(days=back) for back in reversed(range(30))]
    return {
        "outcomes": OUTCOMES.values(),
        "charts": [
            _chart(_("Last 24 hours"), [(f"{timezone.localtime(hour):%H:%M}", counts[hour]) for hour in hours]),
            _chart(_("Last 30 days"), [(formats.date_format(day, "MONTH_DAY_FORMAT"), counts[day]) for day in days]),
        ],
    }


def _chart(title: StrOrPromise, periods: list[tuple[str, Counter[str]]]) -> Chart:
    peak = max(counts.total() for _label, counts in periods)
    bars = [Bar(label, [counts[name] for name in OUTCOMES], _stack(counts, peak)) for label, counts in periods]
    totals = [(name, label, sum(counts[name] for _label, counts in periods)) for name, label in OUTCOMES.items()]
    return Chart(title, bars, peak, totals)


def _stack(counts: Mapping[str, int], peak: int) -> list[Segment]:
    segments, top = [], _HEIGHT
    for outcome in OUTCOMES:
        if counts[outcome]:
            height = max(_LOWEST, counts[outcome] * (_HEIGHT - 2 * _LOWEST) // peak)
            top -= height
            segments.append(Segment(outcome, top, height))
    return segments

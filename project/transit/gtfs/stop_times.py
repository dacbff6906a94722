"""Reading stop_times.txt, which is nearly all of a feed and may list its rows in any order."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from typing import NamedTuple

from django.utils.translation import gettext as _

from project.transit.gtfs import geojson, tables, values
from project.transit.gtfs.archive import FeedError, Rows
from project.transit.gtfs.reading import Reading
from project.transit.models import BookingRule, Stop, StopGroup
from project.transit.timetable.calls import Call, Calls, runs_backwards

FILE = "stop_times.txt"
MAX_CALLS = 5_000
"""In one trip."""

_BLANK = -1
_REPEAT = -1  # in place of a variant's index
_ROW_WIDTH = 5
_DAY = 24 * 3600
_LONGEST_LEG_OVER_MIDNIGHT = 4 * 3600


class _Variant(NamedTuple):
    """All that a row says beside its trip, sequence and times. A feed has few distinct ones."""

    call: Call
    window: tuple[int, int] | None


class StopTimes:
    """Holds each row as five integers until its trip is asked for, and parses each distinct value once."""

    def __init__(self, reading: Reading, trips: Iterable[str]) -> None:
        self._reading = reading
        self._rows = {trip: array("i") for trip in trips}
        self._variants: list[_Variant] = []
        self._pattern = cache(self._build_pattern)
        with reading.archive.open(FILE) as rows:
            self._read(rows)

    def take(self, trip: str) -> tuple[Calls, list[int]]:
        """The trip's calls and times."""
        if not (rows := _in_order(trip, self._rows.pop(trip))):
            return (), []
        sequences, lines, variants, arrivals, departures = zip(*rows, strict=True)
        calls, has_window = self._pattern(sequences, variants)
        times = list(chain.from_iterable(zip(arrivals, departures, strict=True)))
        if has_window or _BLANK in times or times != sorted(times):
            self._fill_in_pairs(variants, times)
            if _carry_over_midnight(calls, times):
                self._reading.warn(_("Times after midnight, such as 00:05, were read as 24:05 in the trips"), trip)
            calls = _interpolate(calls, times, lines)
            if runs_backwards(calls, times):
                self._reading.warn(_("Trips whose times run backwards cannot be booked"), trip)
        return calls, times

    def _read(self, rows: Rows) -> None:
        rows.require("trip_id", "stop_sequence")
        timing = rows.picker(tables.STOP_TIME_COLUMNS)
        # The drafts spell "dropoff" as one word.
        drafts = {name: name.replace("drop_off", "dropoff") for name in tables.CALL_COLUMNS}
        description = rows.picker([draft if draft in rows.header else name for name, draft in drafts.items()])
        rows_of = cache(partial(values.read, "trip_id", parse=self._rows_of))
        number = cache(partial(values.read, "stop_sequence", parse=values.natural))
        arrival, departure = cache(partial(_time, "arrival_time")), cache(partial(_time, "departure_time"))
        variant = cache(self._add_variant)
        longest = MAX_CALLS * _ROW_WIDTH
        for row in rows:
            trip, sequence, arrives, departs = timing(row)
            if (index := variant(description(row))) == _REPEAT:
                rows.count_repeat()
                continue
            flat = rows_of(trip)
            flat.extend((number(sequence), rows.line, index, arrival(arrives), departure(departs)))
            if len(flat) > longest:
                _in_order(trip, flat)  # a repeated stop_sequence is the likelier cause
                raise ValueError(_("The trip %(trip)s has more than 5,000 stop times.") % {"trip": trip})

    def _rows_of(self, trip: str) -> "array[int]":
        return self._rows[values.one_of(self._rows, tables.TRIPS.file, trip)]

    def _add_variant(self, texts: tuple[str, ...]) -> int:
        stop, group, zone, *numbers, pickup_rule, drop_off_rule, headsign, repeat = map(str.strip, texts)
        start, end, timepoint, pickup, drop_off = map(values.given, numbers)
        if values.read("repeats_previous", values.given(repeat) or "0", values.flag):
            return _REPEAT
        window = _window(start, end)
        call = Call(
            0,
            *self._place(stop, group, zone),
            is_exact=values.read("timepoint", timepoint or "1", values.flag),
            pickup_type=values.read("pickup_type", pickup or "0", values.whole(0, 3)),
            drop_off_type=values.read("drop_off_type", drop_off or "0", values.whole(0, 3)),
            pickup_rule=self._rule(pickup_rule),
            drop_off_rule=self._rule(drop_off_rule),
            headsign=values.text(headsign),
        )
        self._variants.append(_Variant(call.as_window() if window or call.group else call, window))
        return len(self._variants) - 1

    def _place(self, stop: str, group: str, zone: str) -> tuple[str | None, str | None]:
        """The code of a stop, or else that of a group or zone."""
        stops, groups = self._reading.writer.keys(Stop), self._reading.writer.keys(StopGroup)
        if (stop := values.meant(stop, stops)) in stops:
            return stop, None
        for column, text, file in (
            ("stop_id", stop, tables.STOPS.file),  # the drafts name groups and zones here
            ("location_group_id", group, tables.GROUPS.file),
            ("location_id", zone, geojson.FILE),
        ):
            if code := values.meant(text, groups):
                return None, values.read(column, code, partial(values.one_of, groups, file))
        raise ValueError(_("%(column)s is empty.") % {"column": "stop_id"})

    def _rule(self, code: str) -> str | None:
        rules = self._reading.writer.keys(BookingRule)
        if (code := values.meant(code, rules)) and code not in rules:
            self._reading.warn(_("Missing booking rules were replaced by the usual 60 minutes"), code)
            return None
        return code or None

    def _build_pattern(self, sequences: Sequence[int], variants: Sequence[int]) -> tuple[Calls, bool]:
        calls = tuple(Call(n, *self._variants[v].call[1:]) for n, v in zip(sequences, variants, strict=True))
        return calls, any(call.is_window for call in calls)

    def _fill_in_pairs(self, variants: Sequence[int], times: list[int]) -> None:
        """A call's two times are its window's, or else stand in for each other."""
        for position, variant in enumerate(variants):
            pair = slice(2 * position, 2 * position + 2)
            times[pair] = self._variants[variant].window or [
                max(times[pair]) if t == _BLANK else t for t in times[pair]
            ]


def _in_order(trip: str, flat: "array[int]") -> list[tuple[int, ...]]:
    rows = sorted(zip(*[iter(flat)] * _ROW_WIDTH, strict=True))
    if len(set(flat[::_ROW_WIDTH])) < len(rows):
        sequence, line = next(later[:2] for earlier, later in pairwise(rows) if earlier[0] == later[0])
        message = _("The trip %(trip)s already has the stop_sequence %(sequence)d.")
        raise FeedError(FILE, line, message % {"trip": trip, "sequence": sequence})
    return rows


def _carry_over_midnight(calls: Calls, times: list[int]) -> bool:
    """Add a day to the times that start again from 00:00, and say whether there were any."""
    written = times.copy()
    reached = 0

    def follows_midnight(time: int) -> bool:
        return 0 <= time + _DAY - reached <= _LONGEST_LEG_OVER_MIDNIGHT

    for index, time in enumerate(written):
        if time == _BLANK:
            continue
        if not calls[index // 2].is_window:
            times[index] = reached = time + _DAY if follows_midnight(time) else time
        elif index % 2 and time < reached and any(map(follows_midnight, written[index - 1 : index + 1])):
            times[index - 1] += _DAY  # a window that would have closed before the bus came
            times[index] += _DAY
    return times != written


def _interpolate(calls: Calls, times: list[int], lines: Sequence[int]) -> Calls:
    """Spread the calls without a time evenly between their neighbours, and mark them as not exact."""
    for edge in (0, len(calls) - 1):
        if times[2 * edge] == _BLANK:
            raise FeedError(FILE, lines[edge], _("A trip’s first and last stop need a time or a window."))
    known = [position for position in range(len(calls)) if times[2 * position] != _BLANK]
    completed = list(calls)
    for before, after in pairwise(known):
        leaves = times[2 * before + (not calls[before].is_window)]
        arrives = times[2 * after + calls[after].is_window]
        for position in range(before + 1, after):
            between = leaves + (arrives - leaves) * (position - before) // (after - before)
            times[2 * position] = times[2 * position + 1] = between
            completed[position] = calls[position]._replace(is_exact=False)
    return tuple(completed)


def _time(column: str, text: str) -> int:
    return values.read(column, text, values.time) if values.given(text) else _BLANK


def _window(start: str, end: str) -> tuple[int, int] | None:
    if not start and not end:
        return None
    opens = values.read("start_pickup_drop_off_window", start, values.time)
    closes = values.read("end_pickup_drop_off_window", end, values.time)
    if closes < opens:
        raise ValueError(_("The window ends before it starts. Write times after midnight as 24:30:00."))
    return opens, closes

"""Reading stop_times.txt, which is nearly all of a feed and may list its rows in any order."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from typing import NamedTuple

from django.utils.translation import gettext as _

from project.transit.gtfs import tables, values
from project.transit.gtfs.archive import FeedError, Rows
from project.transit.gtfs.reading import Reading
from project.transit.models import BookingRule, GroupMember, Stop, StopGroup
from project.transit.timetable.calls import Call, Calls
from project.transit.timetable.clock import parse_time

FILE = "stop_times.txt"

_BLANK = -1
_ZONE = -1  # in place of a variant's index
_REPEAT = -2
_ROW_WIDTH = 5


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
        members = GroupMember.objects.filter(timetable=reading.writer.timetable)
        self._groups_with_stops = set(members.values_list("group__code", flat=True))
        with reading.archive.open(FILE) as rows:
            self._read(rows)

    def take(self, trip: str) -> tuple[Calls, list[int]] | None:
        """The trip's calls and times, or None if it needs a GeoJSON zone."""
        flat = self._rows.pop(trip)
        if not flat:
            return (), []
        rows = sorted(zip(*[iter(flat)] * _ROW_WIDTH, strict=True))
        sequences, lines, variants, arrivals, departures = zip(*rows, strict=True)
        if len(set(sequences)) < len(rows):
            sequence, line = next(later[:2] for earlier, later in pairwise(rows) if earlier[0] == later[0])
            message = _("The trip %(trip)s already has the stop_sequence %(sequence)d.")
            raise FeedError(FILE, line, message % {"trip": trip, "sequence": sequence})
        if _ZONE in variants:
            return None
        calls, has_window = self._pattern(sequences, variants)
        times = list(chain.from_iterable(zip(arrivals, departures, strict=True)))
        if has_window or _BLANK in times:
            calls = self._complete(calls, variants, times, lines)
        if not has_window and times != sorted(times):
            self._reading.warn(_("Trips whose times run backwards"), trip)
        return calls, times

    def _read(self, rows: Rows) -> None:
        rows.require("trip_id", "stop_sequence")
        timing = rows.picker(tables.STOP_TIME_COLUMNS)
        # The draft spells "dropoff" as one word.
        spelt = [
            draft if (draft := n.replace("drop_off_w", "dropoff_w")) in rows.header else n for n in tables.CALL_COLUMNS
        ]
        description = rows.picker([*spelt, "location_id"])
        rows_of = cache(partial(values.read, "trip_id", parse=self._rows_of))
        number = cache(partial(values.read, "stop_sequence", parse=values.natural))
        arrival, departure = cache(partial(_time, "arrival_time")), cache(partial(_time, "departure_time"))
        variant = cache(self._add_variant)
        for row in rows:
            trip, sequence, arrives, departs = timing(row)
            if (index := variant(description(row))) != _REPEAT:
                rows_of(trip).extend((number(sequence), rows.line, index, arrival(arrives), departure(departs)))

    def _rows_of(self, trip: str) -> "array[int]":
        if trip not in self._rows:
            raise ValueError(_("There is no such id in %(file)s.") % {"file": tables.TRIPS.file})
        return self._rows[trip]

    def _add_variant(self, texts: tuple[str, ...]) -> int:
        stop, group, start, end, timepoint, pickup, drop_off, *rules, headsign, repeat, zone = map(str.strip, texts)
        if repeat == "1":
            return _REPEAT
        window = _window(start, end)
        writer = self._reading.writer
        if stop and stop not in writer.keys(Stop):  # the draft names groups and zones in stop_id
            if stop in writer.keys(StopGroup):
                stop, group = "", stop
            elif "locations.geojson" in self._reading.archive and window:
                return _ZONE
        if zone and not stop and not group:
            return _ZONE
        if group and not stop:
            values.read("location_group_id", group, self._reading.key_of(StopGroup))
            if group not in self._groups_with_stops:
                return _ZONE
        else:
            values.read("stop_id", stop, self._reading.key_of(Stop))
        call = Call(
            0,
            stop or None,
            None if stop else group,
            is_exact=values.read("timepoint", timepoint or "1", values.flag),
            pickup_type=values.read("pickup_type", pickup or "0", values.whole(0, 3)),
            drop_off_type=values.read("drop_off_type", drop_off or "0", values.whole(0, 3)),
            pickup_rule=self._rule(rules[0]),
            drop_off_rule=self._rule(rules[1]),
            headsign=headsign,
        )
        self._variants.append(_Variant(call.as_window() if window or call.group else call, window))
        return len(self._variants) - 1

    def _rule(self, code: str) -> str | None:
        if code and code not in self._reading.writer.keys(BookingRule):
            self._reading.warn(_("Missing booking rules were replaced by the usual 60 minutes"), code)
            return None
        return code or None

    def _build_pattern(self, sequences: Sequence[int], variants: Sequence[int]) -> tuple[Calls, bool]:
        calls = tuple(Call(n, *self._variants[v].call[1:]) for n, v in zip(sequences, variants, strict=True))
        return calls, any(call.is_window for call in calls)

    def _complete(self, calls: Calls, variants: Sequence[int], times: list[int], lines: Sequence[int]) -> Calls:
        """Fill `times` in: with windows, with a call's other time, or evenly between the neighbours'."""
        for position, variant in enumerate(variants):
            pair = slice(2 * position, 2 * position + 2)
            times[pair] = self._variants[variant].window or [
                max(times[pair]) if t == _BLANK else t for t in times[pair]
            ]
        known = [position for position in range(len(calls)) if times[2 * position] != _BLANK]
        for edge in (0, len(calls) - 1):
            if times[2 * edge] == _BLANK:
                raise FeedError(FILE, lines[edge], _("A trip’s first and last stop need a time or a window."))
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
    return values.read(column, text, parse_time) if text.strip() else _BLANK


def _window(start: str, end: str) -> tuple[int, int] | None:
    if not start and not end:
        return None
    opens = values.read("start_pickup_drop_off_window", start, parse_time)
    closes = values.read("end_pickup_drop_off_window", end, parse_time)
    if closes < opens:
        raise ValueError(_("The window ends before it starts. Write times after midnight as 24:30:00."))
    return opens, closes

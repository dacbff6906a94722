"""The booking rules that hold for a trip, as GTFS states them. The API enforces and the export writes just these."""

from collections.abc import Iterable, Sequence
from copy import copy

from project.transit.models import BookingRule, Line, LineSettings
from project.transit.timetable.calls import NEVER, PHONE_AHEAD, Call

DEFAULT_NOTICE_MINUTES = 60
_LONGEST_STEM = 200  # leaves room for a suffix within the length of a code


def is_bookable(line: Line, settings: LineSettings) -> bool:
    return line.on_demand if settings.bookable is None else settings.bookable


def with_pickup_types(calls: Sequence[Call], line: Line, settings: LineSettings) -> Sequence[Call]:
    """A line that runs only on demand picks up nobody who has not booked, whatever its feed says of each stop."""
    if not (settings.bookable or (settings.bookable is None and line.route_type == Line.DEMAND_RESPONSIVE_BUS)):
        return calls
    return [
        call if call.pickup_type in (NEVER, PHONE_AHEAD) else call._replace(pickup_type=PHONE_AHEAD) for call in calls
    ]


def notice_of(rule: BookingRule) -> int | None:
    """In minutes. None if the rule closes on an earlier day."""
    if rule.booking_type == BookingRule.PRIOR_DAY and rule.last_day is not None:
        return None
    if rule.booking_type == BookingRule.REAL_TIME:
        return 0
    return DEFAULT_NOTICE_MINUTES if rule.min_minutes is None else rule.min_minutes


class Rules:
    """A feed's rules, and those that `stated` derives from them for the city's notice and for the default."""

    def __init__(self, rules: Iterable[BookingRule]) -> None:
        self.by_code = {rule.code: rule for rule in rules}
        self._derived: dict[tuple[str | None, int], str] = {}

    def stated(self, calls: Sequence[Call], line: Line, settings: LineSettings) -> Sequence[Call]:
        """The calls with the rules that hold. On a bookable line, every ride then has one at its start."""
        if not is_bookable(line, settings):
            return calls
        calls = with_pickup_types(calls, line, settings)
        notice = settings.notice_minutes
        if notice is None:
            pickups, drop_offs = self._with_default(calls)
        else:
            pickups = [self._with_notice(call.pickup_rule, notice) if _boards(call) else None for call in calls]
            drop_offs = [call.drop_off_rule and self._with_notice(call.drop_off_rule, notice) for call in calls]
        return [
            call._replace(pickup_rule=pickup or call.pickup_rule, drop_off_rule=drop_off or call.drop_off_rule)
            for call, pickup, drop_off in zip(calls, pickups, drop_offs, strict=True)
        ]

    def _with_default(self, calls: Sequence[Call]) -> tuple[list[str | None], list[str | None]]:
        """Rules for the pickups and drop-offs that have none.

        The default is for rides without any rule. But GTFS gives rules to calls, and both ends of a ride count. So
        a call gets less than the default where it shares a ride with a rule that asks for less.
        """
        pickups: list[str | None] = [None] * len(calls)
        drop_offs = pickups.copy()
        least, shortened = DEFAULT_NOTICE_MINUTES, len(calls)
        for position, call in reversed(list(enumerate(calls))):
            if _boards(call) and not call.pickup_rule:
                own = self._at_most(least, call.drop_off_rule) if len(calls) == 1 else least
                pickups[position] = self._with_notice(None, own)
                shortened = position if own < DEFAULT_NOTICE_MINUTES else shortened
            if call.drop_off_type != NEVER:
                least = self._at_most(least, call.drop_off_rule)
        least = DEFAULT_NOTICE_MINUTES
        for position, call in enumerate(calls):
            if position > shortened and call.drop_off_type != NEVER and not call.drop_off_rule:
                drop_offs[position] = self._with_notice(None, least)
            if _boards(call):
                least = self._at_most(least, call.pickup_rule)
        return pickups, drop_offs

    def _at_most(self, minutes: int, code: str | None) -> int:
        notice = notice_of(self.by_code[code]) if code else None
        return minutes if notice is None else min(minutes, notice)

    def _with_notice(self, original: str | None, minutes: int) -> str:
        """The code of a rule with that notice, which keeps the original's opening, messages and contacts."""
        if (original, minutes) not in self._derived:
            self._derived[original, minutes] = self._derive(original, minutes)
        return self._derived[original, minutes]

    def _derive(self, original: str | None, minutes: int) -> str:
        rule = copy(self.by_code[original]) if original else BookingRule(code="notice")
        if (rule.booking_type, rule.min_minutes) == (BookingRule.SAME_DAY, minutes):
            return rule.code
        rule.code = f"{rule.code[:_LONGEST_STEM]}-{minutes}min"
        while rule.code in self.by_code:
            rule.code += "+"
        rule.booking_type, rule.min_minutes = BookingRule.SAME_DAY, minutes
        rule.last_day = rule.last_time = rule.service = None  # GTFS allows these only with a notice in days
        # Booking must not open after it has closed, and GTFS allows only one kind of opening.
        if rule.start_day is not None and rule.start_day * 24 * 60 < minutes:
            rule.start_day = None
        if rule.start_day is not None or (rule.max_minutes or 0) <= minutes:
            rule.max_minutes = None
        rule.start_time = None if rule.start_day is None else rule.start_time or 0
        self.by_code[rule.code] = rule
        return rule.code


def _boards(call: Call) -> bool:
    return call.pickup_type != NEVER

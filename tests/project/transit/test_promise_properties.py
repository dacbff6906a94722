"""Random histories of imports, edits, vehicle changes, bookings and cancellations, judged by a model of the bus."""

import random
from collections import Counter
from contextlib import suppress
from datetime import date
from operator import ge
from typing import NamedTuple

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Exists, OuterRef, Subquery

from project.transit import fleet
from project.transit.bookings import review, telling
from project.transit.bookings.booking import book, cancel, correct
from project.transit.gtfs.importer import read_feed
from project.transit.models import Booking, Line, Trip, Vehicle
from project.transit.timetable import editing
from project.transit.timetable.calls import calls_of
from project.transit.timetable.switching import switch_to
from project.transit.timetable.versions import current_timetable
from tenants.context import city_context
from tenants.errors import Conflict
from tests.project.transit.conftest import PHONE
from tests.project.transit.timetables import running
from tests.support.factories import ACTOR
from tests.support.feeds import feed_files, import_feed, zipped
from tests.support.threads import in_parallel

DAYS = [date(2027, 3, 2), date(2027, 3, 3)]
STOPS = "ABC"
TIMES = [480, 480, 485, 500, 540, 540, 545, 600]


class Promise(NamedTuple):
    start: int
    """When the promised ride leaves the first stop, in minutes of the day."""
    is_off: bool = False


def start_of(booking, at):
    local = at.astimezone(booking.zone)
    return local.hour * 60 + local.minute - 10 * STOPS.index(booking.from_stop)


def legs(from_stop, to_stop):
    return range(STOPS.index(from_stop), STOPS.index(to_stop))


def taken(bookings):
    """Seats (0) and wheelchair places (1), by day, trip and leg."""
    places = Counter()
    for booking in bookings:
        if booking.status == "confirmed" and booking.flag in ("", "rescheduled"):
            for leg in legs(booking.from_stop, booking.to_stop):
                places[booking.date, booking.trip, leg, 0] += booking.passengers - booking.wheelchairs
                places[booking.date, booking.trip, leg, 1] += booking.wheelchairs
    return places


class History:
    """Does random things to the product, and keeps its own account of the timetable and of what was promised."""

    def __init__(self, city, seed):
        self.random = random.Random(seed)
        self.trips, self.dropped_day, self.places = {"T0": 480, "T1": 540, "T2": 540}, None, (4, 1)
        self.promises, self.seen = {}, Counter()
        import_feed(city, **running(**self.trips))
        self.vehicle = fleet.add_vehicle(name="Bus", seats=4, wheelchair_places=1, actor=ACTOR)
        fleet.change_line_settings(Line.objects.get(), vehicle=self.vehicle, actor=ACTOR)
        self.bookings = {}

    def step(self):
        steps = {self.book: 10, self.apply_feed: 3, self.edit_trip: 2, self.change_vehicle: 1}
        steps |= {self.cancel: 1, self.correct: 1, self.tell: 2}
        before, places_before = self.bookings, self.places
        foreseen = self.random.choices(list(steps), steps.values())[0]()
        self.bookings = {booking.pk: booking for booking in Booking.objects.filter(status="confirmed")}
        self.check_places()
        for key, booking in self.bookings.items():
            self.check_promise(booking)
            self.seen[booking.flag] += 1
            if key in before and all(map(ge, self.places, places_before)):
                self.check_not_displaced(before[key], booking)
        if foreseen is not None:
            self.check_preview(foreseen, before)

    def has_room(self, day, trip, from_stop, to_stop, passengers, wheelchairs):
        places, wanted = taken(self.bookings.values()), (passengers - wheelchairs, wheelchairs)
        return all(
            places[day, trip, leg, kind] + wanted[kind] <= self.places[kind]
            for leg in legs(from_stop, to_stop)
            for kind in (0, 1)
        )

    def running_at(self, day, start):
        return [code for code, minute in self.trips.items() if minute == start and day != self.dropped_day]

    # What happens

    def book(self):
        day, trip = self.random.choice(DAYS), self.random.choice(list(self.trips))
        from_stop, to_stop = sorted(self.random.sample(STOPS, 2))
        party = {"passengers": self.random.randint(1, 3), "wheelchairs": int(self.random.random() < 0.2)}
        booking = None
        with suppress(ValidationError):
            booking = book(trip=trip, date=day, from_stop=from_stop, to_stop=to_stop, phone=PHONE, **party, actor=ACTOR)
            self.promises[booking.pk] = Promise(self.trips[trip])
        assert bool(booking) == (day != self.dropped_day and self.has_room(day, trip, from_stop, to_stop, **party))

    def apply_feed(self):
        starts = [self.random.choice([start, start, self.random.choice(TIMES)]) for start in self.trips.values()]
        starts = self.random.choice([starts, starts[1:] or starts, [*starts[:4], self.random.choice(TIMES)]])
        codes = self.random.choice([[f"T{n}" for n in range(6)], [f"T{n}" for n in self.random.sample(range(8), 6)]])
        self.trips, self.dropped_day = dict(zip(codes, starts, strict=False)), self.random.choice([None, None, DAYS[0]])
        files = running(without_day=self.dropped_day and str(self.dropped_day), **self.trips)
        draft, _report = read_feed(zipped(feed_files(**files)))
        foreseen = review.preview(draft)
        switch_to(draft, "feed.zip", actor=ACTOR, expected=foreseen.digest)
        return foreseen.effects

    def edit_trip(self):
        trip = Trip.objects.get(timetable=current_timetable(), code=self.random.choice(list(self.trips)))
        with review.collecting_effects() as reported:
            if len(self.trips) > 2 and self.random.random() < 0.3:
                del self.trips[trip.code]
                editing.remove_part(trip, actor=ACTOR)
            else:
                self.trips[trip.code] = start = self.random.choice(TIMES)
                times = [time - trip.times[0] + start * 60 for time in trip.times]
                editing.save_trip(trip, {}, tuple(calls_of(trip)), times, actor=ACTOR)
        return reported

    def change_vehicle(self):
        self.places = self.random.randint(2, 6), self.random.randint(0, 2)
        values = {"seats": self.places[0], "wheelchair_places": self.places[1], "actor": ACTOR}
        try:
            fleet.change_vehicle(self.vehicle, expected="", **values)
        except review.UnexpectedEffects as refusal:
            fleet.change_vehicle(self.vehicle, expected=refusal.preview.digest, **values)
            return refusal.preview.effects
        return []

    def any_of(self, bookings):
        """As a copy, which the product may change."""
        keys = [booking.pk for booking in sorted(bookings, key=lambda booking: booking.created_at)]
        return [Booking.objects.get(pk=self.random.choice(keys))] if keys else []

    def cancel(self):
        for booking in self.any_of(self.bookings.values()):
            cancel(booking, actor=ACTOR)

    def correct(self):
        for booking in self.any_of(self.bookings.values()):
            with suppress(Conflict):
                correct(booking, name="", phone=PHONE, passengers=self.random.randint(1, 3), wheelchairs=0, actor=ACTOR)

    def tell(self):
        for booking in self.any_of(booking for booking in self.bookings.values() if booking.needs_attention):
            if booking.flag == "rescheduled":
                self.promises[booking.pk] = Promise(self.trips[booking.trip])
            else:
                self.promises[booking.pk] = self.promises[booking.pk]._replace(is_off=True)
            if self.random.random() < 0.5:
                telling.mark_handled(booking, actor=ACTOR)
            else:
                assert telling.send_news(Booking.objects.filter(pk=booking.pk), actor=ACTOR).told == 1

    # What must hold

    def check_places(self):
        assert all(number <= self.places[key[-1]] for key, number in taken(self.bookings.values()).items())

    def check_promise(self, booking):
        promise, start = self.promises[booking.pk], start_of(booking, booking.departure_at)
        has_seat = booking.flag in ("", "rescheduled")
        assert start_of(booking, booking.promised_departure_at) == promise.start
        assert (booking.flag == "not_served") != (booking.trip in self.running_at(booking.date, start))
        if on_time := self.running_at(booking.date, promise.start):
            assert booking.trip in on_time
            journey = booking.from_stop, booking.to_stop, booking.passengers, booking.wheelchairs
            assert has_seat or not any(self.has_room(booking.date, trip, *journey) for trip in on_time)
        differs = has_seat if promise.is_off else not has_seat or start != promise.start
        assert booking.needs_attention == differs
        assert bool(booking.flag) == (differs or promise.is_off)

    def check_not_displaced(self, before, now):
        if not before.flag and before.trip in self.running_at(now.date, self.promises[now.pk].start):
            assert (now.trip, now.flag) == (before.trip, "")

    def check_preview(self, effects, before):
        happened = {
            key: (booking.flag, booking.departure_at)
            for key, booking in self.bookings.items()
            if booking.needs_attention
            and (booking.flag, booking.departure_at) != (before[key].flag, before[key].departure_at)
        }
        assert {effect.booking.pk: (effect.flag, effect.departure_at) for effect in effects} == happened


@pytest.mark.parametrize("seed", range(6))
def test_any_history_keeps_the_promises(clock, in_city, city, settings, seed):
    settings.STADTTOR_SMS_URL = "json://127.0.0.1/{to}"  # only queued: no worker runs
    history = History(city, seed)

    for _ in range(100):
        history.step()

    assert len(history.seen) >= 3


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
def test_bookings_and_cancellations_during_imports_and_vehicle_changes(transactional_db, clock, city):
    """Each import gives the same times new ids, so whoever has booked must keep the seat."""
    times, rounds = [480, 540], 8
    import_feed(city, **running(**{f"0-{start}": start for start in times}))
    with city_context(city):
        vehicle = fleet.add_vehicle(name="Bus", seats=8, actor=ACTOR)
        fleet.change_line_settings(Line.objects.get(), vehicle=vehicle, actor=ACTOR)
    finished = []

    def apply_feeds(_random):
        try:
            for edition in range(1, rounds + 1):
                import_feed(city, **running(**{f"{edition}-{start}": start for start in times}))
        finally:
            finished.append(True)

    def change_the_vehicle(random):
        with suppress(review.UnexpectedEffects):
            fleet.change_vehicle(vehicle, seats=random.randint(6, 8), expected="", actor=ACTOR)

    def book_or_cancel(random):
        trip = random.choice(Trip.objects.filter(timetable__is_current=True)).code
        with suppress(ValidationError):
            ride = {"trip": trip, "date": DAYS[0], "from_stop": "A", "to_stop": "C"}
            booking = book(**ride, phone=PHONE, passengers=random.randint(1, 3), actor=ACTOR)
            if random.random() < 0.7:
                cancel(booking, actor=ACTOR)

    def watch(_random):
        """One statement sees one moment."""
        current = Trip.objects.filter(timetable__is_current=True, code=OuterRef("trip"))
        seats = Subquery(Vehicle.objects.values("seats"))
        confirmed = Booking.objects.filter(status="confirmed").annotate(runs=Exists(current), seats=seats)
        bookings = list(confirmed)
        assert all(booking.runs and not booking.flag for booking in bookings)
        assert all(number <= bookings[0].seats for number in taken(bookings).values())

    def work(number):
        task, own = [apply_feeds, change_the_vehicle, watch, *3 * [book_or_cancel]][number], random.Random(number)
        with city_context(city):
            task(own)
            while not finished:
                task(own)

    in_parallel(work, 6)

    with city_context(city):
        watch(None)
        assert Booking.objects.filter(status="confirmed", trip__startswith=f"{rounds}-").exists()

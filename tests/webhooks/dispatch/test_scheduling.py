"""The scheduling policy, on its own: no database, clock or network."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from webhooks.destinations.interface import OUTAGES, Failure, Limits, Result
from webhooks.dispatch import scheduling
from webhooks.dispatch.scheduling import MAX_PREFETCH, MAX_PREFETCH_BYTES, Schedule

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
LIMITS = Limits(retry_waits=(MINUTE, 5 * MINUTE))
NEW = Schedule(prefetch=32, concurrency=1, one_at_a_time=False, not_before=None)
ACCEPTED = Result(accepted=True)

waits = st.timedeltas(timedelta(), timedelta(hours=1))
receivers_failures = st.sampled_from([None, *(failure for failure in Failure if failure not in OUTAGES)])
refusals = st.builds(
    Result, accepted=st.just(False), failure=receivers_failures, retry_after=waits, overloaded=st.booleans()
)
results = st.just(ACCEPTED) | refusals
steps = st.one_of(
    st.tuples(st.just("result"), results),
    st.tuples(st.just("round"), st.tuples(st.lists(st.integers(0, 30_000), max_size=3), st.integers(1, 1000))),
    st.tuples(st.just("load"), st.tuples(st.integers(0, MAX_PREFETCH), st.integers(0, 3 * MAX_PREFETCH_BYTES))),
    st.tuples(st.just("leftovers"), st.none()),
)


def overloaded_for(wait):
    return Result(accepted=False, retry_after=wait, overloaded=True)


def after(schedule, step, limits=LIMITS):
    match step:
        case "result", result:
            return scheduling.after_result(schedule, result, NOW)
        case "round", (durations, busy_endpoints):
            return scheduling.after_round(limits, schedule, durations, busy_endpoints)
        case "load", (count, size):
            return scheduling.after_load(schedule, count, size)
    return scheduling.after_leftovers(schedule)


def repeated(schedule, step, times=20):
    for _ in range(times):
        schedule = after(schedule, step)
    return schedule


@given(st.lists(steps, max_size=40), st.integers(1, 16))
def test_no_history_leaves_the_limits_or_stops_all_sending(history, max_requests):
    limits, schedule = LIMITS._replace(max_requests=max_requests), NEW
    for step in history:
        schedule = after(schedule, step, limits)

        assert 1 <= schedule.prefetch <= MAX_PREFETCH
        assert 1 <= schedule.concurrency <= max_requests
        assert 1 <= scheduling.max_requests(limits, schedule) <= max_requests


@given(st.lists(steps, max_size=40))
def test_a_rest_lasts_as_long_as_the_longest_wait_that_an_overloaded_receiver_asked_for(history):
    schedule = NEW
    for step in history:
        schedule = after(schedule, step)
    asked = max((r.retry_after for kind, r in history if kind == "result" and r.overloaded), default=timedelta())

    assert not scheduling.is_resting(schedule, NOW + asked)
    assert scheduling.is_resting(schedule, NOW + asked - timedelta.resolution) == bool(asked)


@given(st.lists(results, min_size=1))
def test_an_endpoint_gets_one_request_at_a_time_exactly_while_its_latest_attempt_has_failed(history):
    schedule = NEW
    for result in history:
        schedule = scheduling.after_result(schedule, result, NOW)

    assert scheduling.max_requests(LIMITS, schedule) == (16 if history[-1].accepted else 1)


@given(st.integers(0, 1), refusals)
def test_a_retry_comes_neither_before_its_schedule_nor_before_the_receiver_wants_it(failures, result):
    wait = scheduling.retry_at(LIMITS, failures, result, NOW) - NOW

    assert wait in (LIMITS.retry_waits[failures], result.retry_after)
    assert wait >= LIMITS.retry_waits[failures]
    assert wait >= result.retry_after


def test_there_is_no_retry_once_the_schedule_is_used_up():
    assert scheduling.retry_at(LIMITS, 2, overloaded_for(MINUTE), NOW) is None


def test_concurrency_rises_step_by_step_for_a_slow_receiver_and_falls_at_once_for_a_quick_one():
    slow, quick = ("round", ([100, 120], 1)), ("round", ([0, 90], 1))

    assert [repeated(NEW, slow, rounds).concurrency for rounds in (1, 2, 20)] == [8, 16, 16]
    assert after(repeated(NEW, slow), quick).concurrency == 1


def test_no_more_is_loaded_for_a_slow_receiver_than_can_start_soon():
    behind = repeated(NEW, ("load", (MAX_PREFETCH, 1000)))

    assert [repeated(behind, ("round", ([ms], 1)), 1).prefetch for ms in (0, 100, 5000)] == [MAX_PREFETCH, 24, 8]


def test_waiting_for_the_processor_is_not_taken_for_a_slow_receiver():
    assert repeated(NEW, ("round", ([100], 200))).concurrency == 1


def test_the_prefetch_follows_the_backlog_up_and_down():
    behind = repeated(NEW, ("load", (MAX_PREFETCH, 1000)))

    assert behind.prefetch == MAX_PREFETCH
    assert repeated(behind, ("load", (1, 1000))).prefetch == 2


@given(st.integers(1, 256 * 1024))
def test_a_backlog_of_any_event_size_settles_at_loads_of_about_a_megabyte(event_size):
    schedule = NEW
    for _ in range(10):
        schedule = scheduling.after_load(schedule, schedule.prefetch, schedule.prefetch * event_size)

    assert schedule.prefetch * event_size <= MAX_PREFETCH_BYTES
    assert schedule.prefetch == MAX_PREFETCH or schedule.prefetch * event_size > MAX_PREFETCH_BYTES / 2


def test_a_load_that_was_too_much_makes_the_next_one_smaller():
    assert scheduling.after_leftovers(scheduling.after_load(NEW, NEW.prefetch, 1000)).prefetch == NEW.prefetch // 2

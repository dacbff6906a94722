import asyncio
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from project.serving.threads import FairThreads, Overloaded


def threads(**limits):
    return FairThreads(asyncio.get_running_loop(), **{"count": 8, "max_waiting": 100, "max_wait": 60, **limits})


def test_three_owners_that_hang_leave_a_thread_for_everyone_else():
    async def run():
        shared, may_end, started = threads(), threading.Event(), []

        def hang(owner):
            return shared.run(owner, lambda: started.append(owner) or may_end.wait(60))

        hanging = [hang(owner) for owner in "abc" for _ in range(20)]
        assert await asyncio.gather(*(shared.run(owner, lambda: "done") for owner in "xyz")) == ["done"] * 3
        while len(started) < 7:
            await asyncio.sleep(0.01)
        assert Counter(started) == {"a": 4, "b": 2, "c": 1}
        may_end.set()
        assert all(await asyncio.gather(*hanging))

    asyncio.run(run())


@given(st.lists(st.sampled_from("abcde"), max_size=30))
def test_on_one_thread_waiting_owners_take_turns_and_each_keeps_its_order(owners):
    async def run():
        shared, done = threads(count=1), []
        await asyncio.gather(*(shared.run(job[1], lambda job=job: done.append(job)) for job in enumerate(owners)))
        return done

    done = asyncio.run(run())

    assert sorted(done, key=lambda job: job[1]) == sorted(enumerate(owners), key=lambda job: job[1])
    turns = [owner for _number, owner in done[1:]]
    rounds = [turns[:place].count(owner) for place, owner in enumerate(turns)]
    assert rounds == sorted(rounds)


def test_work_that_finds_a_full_line_or_waits_too_long_is_never_started():
    async def run():
        shared, may_end, started = threads(count=1, max_waiting=1, max_wait=0.05), threading.Event(), []
        first = shared.run("a", lambda: may_end.wait(60))
        second, third = (shared.run("a", lambda: started.append("refused")) for _ in range(2))
        with pytest.raises(Overloaded, match="1 requests of a are waiting"):
            await third
        with pytest.raises(Overloaded, match="a request of a waited"):
            await second
        may_end.set()
        await first
        await shared.run("a", lambda: started.append("later"))
        assert started == ["later"]

    asyncio.run(run())


@pytest.mark.parametrize(("error", "raised"), [(KeyError, KeyError), (SystemExit, RuntimeError)])
def test_a_thread_outlives_an_error(error, raised):
    def fail():
        raise error

    async def run():
        shared = threads(count=1)
        with pytest.raises(raised):
            await shared.run("a", fail)
        assert await shared.run("a", lambda: 1) == 1

    asyncio.run(run())

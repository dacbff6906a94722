from hypothesis import given
from hypothesis import strategies as st

from webhooks.destinations.http.pool import Pool


class Connection:
    def __init__(self, key):
        self.key, self.is_closed = key, False

    def close(self):
        self.is_closed = True


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abc"))))
def test_a_connection_goes_only_to_its_own_key_and_a_full_pool_closes_the_least_recently_used(steps):
    pool, idle, dropped, taken = Pool(size=3, idle_seconds=3600), [], [], []
    for is_put, key in steps:
        if is_put:
            idle.append(Connection(key))
            pool.put(key, idle[-1])
            if len(idle) > 3:
                dropped.append(idle.pop(0))
        else:
            newest = next((one for one in reversed(idle) if one.key == key), None)
            assert pool.take(key) is newest
            if newest:
                idle.remove(newest)
                taken.append(newest)

        assert all(one.is_closed for one in dropped)
        assert not any(one.is_closed for one in idle + taken)


def test_a_connection_that_has_idled_too_long_is_closed_whichever_key_is_asked_for():
    pool, connection = Pool(size=3, idle_seconds=3600), Connection("a")
    pool.put("a", connection)
    pool.idle_seconds = 0

    assert (pool.take("b"), connection.is_closed, pool.take("a")) == (None, True, None)

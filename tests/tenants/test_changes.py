from functools import partial

import pytest
from django.db import OperationalError, connection, transaction

from tenants import changes
from tenants.context import city_context
from tests.support.threads import uncommitted

pytestmark = pytest.mark.postgresql  # SQLite has one writer at a time

LOCKS = {"city": changes.lock_city, **{part: partial(changes.lock_part_of_city, part) for part in ("one", "other")}}


def has_to_wait(city, lock):
    try:
        with city_context(city), transaction.atomic():
            connection.cursor().execute("SET LOCAL lock_timeout = 50")
            lock()
    except OperationalError:
        return True
    return False


@pytest.mark.parametrize(("held", "waiting"), [("city", {"city", "one", "other"}), ("one", {"city", "one"})])
def test_who_waits_for_a_lock_on_a_city_or_on_a_part_of_it(transactional_db, city, other_city, held, waiting):
    def hold():
        with city_context(city):
            LOCKS[held]()

    with uncommitted(hold):
        assert {name for name, lock in LOCKS.items() if has_to_wait(city, lock)} == waiting
        assert not any(has_to_wait(other_city, lock) for lock in LOCKS.values())

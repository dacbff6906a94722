from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.cities import update_city
from tenants.db import clock
from tests.support.factories import ACTOR, make_api


@pytest.mark.postgresql
@pytest.mark.parametrize("seconds", [120, -120])
def test_the_time_is_the_databases_whatever_this_machines_clock_says(db, separate_database_clock, seconds):
    true_time = timezone.now()

    with time_machine.travel(true_time + timedelta(seconds=seconds)):
        times = [clock.now(), clock.estimate()]

    assert all(abs(time - true_time) < timedelta(seconds=60) for time in times)


@pytest.mark.postgresql
def test_clocks_that_agree_are_not_corrected(db, separate_database_clock):
    clock.now()

    assert timezone.now() <= clock.estimate() <= timezone.now()


@pytest.mark.postgresql
@pytest.mark.parametrize("seconds", [120, -120])
def test_a_jump_of_this_machines_clock_is_noticed_at_once(db, separate_database_clock, seconds):
    true_time = clock.now()

    with time_machine.travel(true_time + timedelta(seconds=seconds)):
        after_the_jump = clock.now()

    assert abs(after_the_jump - true_time) < timedelta(seconds=60)


@pytest.mark.postgresql
def test_a_machine_whose_clock_is_ahead_gets_no_second_quota(city, separate_database_clock):
    update_city(city, rate_limit_override=1, actor=ACTOR)
    api = make_api(city)
    assert api.get("me").status_code == 200

    with time_machine.travel(timezone.now() + timedelta(seconds=120)):
        assert api.get("me").status_code == 429

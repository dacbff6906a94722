from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.db import clock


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

"""Work that must not grow with the number of cities, judged by the rows that PostgreSQL reads."""

import pytest
from django.db import connection, transaction
from django.utils.module_loading import import_string
from django_q.models import Schedule

from apikeys import approvals
from project.transit.bookings.privacy import erase_expired
from tenants import jobs, stalls
from tenants.context import all_cities
from tests.benchmarks.germany_rows import add_cities
from webhooks.deliveries import queue_health
from webhooks.events.late_fields import search_new_events

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="reads PostgreSQL's counters")

CITIES = 330
_ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


def rows_read(work):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")  # with tables this small, it would not bother with an index
        [before] = cursor.execute(_ROWS_READ).fetchone()
        work()
        return cursor.execute(_ROWS_READ).fetchone()[0] - before


def test_jobs_and_probes_pass_over_what_is_well_or_merely_waits(transactional_db, receiver, django_assert_num_queries):
    add_cities(CITIES, dict.fromkeys(["fast", "failing", "hang"], receiver.url))
    jobs.install_schedules()
    repeated = [import_string(path) for path in Schedule.objects.values_list("func", flat=True)]
    for job in repeated:  # the first run has mail to write
        job()

    read = {work: rows_read(work) for work in (*repeated, queue_health.waits, stalls.stalled)}

    one_row_per_city = {erase_expired, search_new_events}
    assert all(count < CITIES * (1.5 if work in one_row_per_city else 0.5) for work, count in read.items()), read
    with django_assert_num_queries(2):  # it enters no city that has nothing to erase
        erase_expired()
    with all_cities():
        assert rows_read(lambda: list(approvals.awaiting_approval())) == 0
    assert rows_read(queue_health.backlog) <= queue_health.backlog() == 1200  # none where VACUUM could mark the page

"""SQLite has no statistics, so its plan for an empty table is also its plan for a million rows."""

from uuid import uuid4

import pytest
from django.db import connection

from webhooks.models import Delivery

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite's planner")


@pytest.mark.parametrize(
    ("condition", "searched"),
    [
        ({"event": uuid4()}, "(event_id=?)"),
        ({"endpoint": uuid4()}, "(endpoint_id=?)"),
        ({"endpoint": uuid4(), "status": "held"}, "(endpoint_id=? AND status=?)"),
        ({"id__in": [uuid4() for _ in range(50)]}, "(municipality_id=? AND id=?)"),
    ],
)
def test_the_citys_condition_does_not_displace_the_index_that_narrows(in_city, condition, searched):
    assert searched in Delivery.objects.filter(**condition).explain()
    assert searched in Delivery.objects.filter(**condition).order_by("-id")[:50].explain()

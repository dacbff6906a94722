from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from tenants.context import IsolationError, city_context
from tenants.db.inserts import insert
from tenants.models import AuditEntry
from tests.support.factories import make_city


@pytest.mark.parametrize("microsecond", [0, 1200])
def test_a_row_is_stored_as_the_orm_would_store_it(in_city, microsecond):
    values = {
        "created_at": datetime(2027, 7, 1, 9, 30, 0, microsecond, ZoneInfo("Europe/Berlin")),
        "actor": "100 % 'Öl' \\ \"T\" Z 🚌",
        "object_id": "007",
        "object_name": '{"not": "JSON"}',
        "after": {"day": date(2027, 7, 1), "list": [1.5, None, "ä"]},
    }

    insert([AuditEntry(**values), AuditEntry(**values)])
    AuditEntry.objects.create(**values)

    *ours, theirs = AuditEntry.objects.filter(created_at=values["created_at"]).values_list(*values, "before")
    assert ours == [theirs, theirs]


def test_another_citys_row_is_refused(in_city):
    entry = AuditEntry()

    with city_context(make_city("bedorf")), pytest.raises(IsolationError):
        insert([entry])

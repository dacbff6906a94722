"""A round of the send loop must not take longer with a backlog, since every city waits for it."""

import re

import pytest
from django.db import connection

from tenants.db.sql import Statement
from webhooks.dispatch import claiming, line, recording, rows
from webhooks.events import positions

STATEMENTS = {
    f"{module.__name__}.{name}": value
    for module in (claiming, line, recording, rows, positions)
    for name, value in vars(module).items()
    if isinstance(value, Statement) and "enable_sort" in value._postgresql
}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.mark.postgresql
@pytest.mark.parametrize("name", STATEMENTS)
def test_no_statement_sorts_or_scans_all_deliveries_or_events(db, name):
    statement = STATEMENTS[name]
    hints, _, call = re.sub(r"%\(\w+\)s", "NULL", statement._postgresql).rpartition("; ")
    with connection.cursor() as cursor:
        cursor.execute(f"{hints}; {statement._preparation.replace(statement._name, 'explained')}")
        cursor.execute(f"EXPLAIN (FORMAT JSON) {call.replace(statement._name, 'explained')}")
        [[[explained]]] = cursor.fetchall()
        cursor.execute("DEALLOCATE explained")

    costly = [node for node in nodes(explained["Plan"]) if node["Node Type"] in ("Sort", "Seq Scan")]

    read = {below.get("Relation Name") for node in costly for below in nodes(node)}
    assert not read & {"webhooks_delivery", "webhooks_event"}

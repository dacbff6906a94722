from contextlib import suppress

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from tenants.db.sql import Statement, together
from webhooks.models import Heartbeat

BEAT = Statement("INSERT INTO webhooks_heartbeat (name, seen_at) VALUES (%(name)s, CURRENT_TIMESTAMP)", prepared=True)


def run_together(*names):
    with together():
        for name in names:
            BEAT.run(name=name)


def names():
    return sorted(Heartbeat.objects.values_list("name", flat=True))


def test_statements_take_effect_all_or_none(transactional_db):
    with pytest.raises(IntegrityError):
        run_together("a", "b", "a")
    with suppress(KeyError), together():
        run_together("c")
        raise KeyError
    with transaction.atomic():
        run_together("d")
        transaction.set_rollback(True)
    run_together("e", "f")

    assert names() == ["e", "f"]


def test_text_stays_text(db):
    texts = ["'); DELETE FROM webhooks_heartbeat; --", "100 %s %(name)s $1", "\\"]

    run_together(*texts)

    assert names() == sorted(texts)


@pytest.mark.postgresql
def test_postgresql_gets_them_in_one_message(transactional_db):
    run_together("prepares the statement")

    with CaptureQueriesContext(connection) as queries:
        run_together("a", "b", "c")

    assert (len(queries), len(names())) == (1, 4)

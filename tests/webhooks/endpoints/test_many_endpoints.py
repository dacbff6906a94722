"""What an application with many keys and endpoints costs."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tenants.db.sql import Statement
from tests.support.factories import make_key
from tests.support.webhooks import publish_in, statuses_of, subscribe


def test_publishing_reads_a_row_for_each_endpoint_however_many_keys_there_are(city, vendor, monkeypatch):
    for number in range(3):
        subscribe(vendor, f"https://127.0.0.1/{number}")
    for _ in range(5):
        make_key(city, "read:participation", application=vendor.key.application)
    counts, fetch = [], Statement.fetch

    def counting(*arguments, **parameters):
        counts.append(len(found := fetch(*arguments, **parameters)))
        return found

    monkeypatch.setattr(Statement, "fetch", counting)
    publish_in(city)

    assert (max(counts), statuses_of(city)) == (3, ["pending"] * 3)


def test_listing_idle_ordered_endpoints_takes_as_many_statements_as_listing_one(vendor):
    def statements_with(more):
        for _ in range(more):
            subscribe(vendor, "https://127.0.0.1/", ordered=True)
        with CaptureQueriesContext(connection) as queries:
            assert vendor.get("webhook_endpoints").status_code == 200
        return len([query for query in queries if "clock_timestamp" not in query["sql"]])

    statements_with(1)  # the first call prepares statements

    assert statements_with(0) == statements_with(8)

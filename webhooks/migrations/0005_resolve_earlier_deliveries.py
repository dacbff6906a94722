"""Tests, and deliveries that a resend has replaced, must not count as missed events."""

from typing import Any

from django.db import migrations

from tenants.context import all_cities

_TESTS = """
    UPDATE webhooks_delivery SET resolution = 'test'
    WHERE event_id IN (SELECT id FROM webhooks_event WHERE type = 'webhook.test')
"""
# One sort of the table, since a search for each row could go through all deliveries of its endpoint.
_REPLACED = """
    UPDATE webhooks_delivery SET resolution = 'resent' WHERE resolution = '' AND id IN (
        SELECT id FROM (
            SELECT id, status, row_number() OVER (PARTITION BY event_id, endpoint_id ORDER BY id DESC) AS age
            FROM webhooks_delivery
        ) numbered WHERE age > 1 AND status <> 'succeeded'
    )
"""


def resolve(apps: Any, schema_editor: Any) -> None:
    with all_cities(), schema_editor.connection.cursor() as cursor:
        cursor.execute(_TESTS)
        cursor.execute(_REPLACED)


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0004_readings")]

    operations = [migrations.RunPython(resolve, migrations.RunPython.noop)]

"""Encrypts the endpoints' URLs and the receivers' answers that version 1.0.0 stored in plain text."""

import json
from functools import cache
from typing import Any

from django.db import migrations

from tenants.db.batches import BATCH
from tenants.db.sql import Statement, rows
from tenants.encryption import encrypt, token_in

_UPDATE = Statement(
    """
    UPDATE webhooks_delivery AS delivery SET attempts = new.attempts
    FROM ROWS(changed: id uuid, attempts jsonb) new WHERE delivery.id = new.id
    """
)


def encrypt_urls(apps: Any, schema_editor: Any) -> None:
    endpoints = apps.get_model("webhooks", "Endpoint").objects
    for key, url in list(endpoints.values_list("pk", token_in("url"))):
        endpoints.filter(pk=key).update(url=url)


def encrypt_answers(apps: Any, schema_editor: Any) -> None:
    rest = deliveries = apps.get_model("webhooks", "Delivery").objects.order_by("pk")
    while batch := list(rest.values_list("pk", "endpoint_id", token_in("attempts"))[:BATCH]):
        token_for, changed = cache(lambda _endpoint, text: encrypt(text)), []
        for key, endpoint, stored in batch:
            attempts = json.loads(stored)
            if answered := [attempt for attempt in attempts if attempt.get("response_excerpt")]:
                for attempt in answered:
                    attempt["response_excerpt"] = token_for(endpoint, attempt["response_excerpt"])
                changed.append((key, attempts))
        if changed:
            _UPDATE.run(changed=rows(changed))
        rest = deliveries.filter(pk__gt=batch[-1][0])


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0006_encrypted_urls_and_answers")]

    operations = [migrations.RunPython(encrypt_urls), migrations.RunPython(encrypt_answers)]

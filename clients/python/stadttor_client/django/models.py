from typing import ClassVar

from django.db import models


class OutboxEvent(models.Model):
    """An event that Stadttor has not yet confirmed. The relay deletes the row once it has."""

    id = models.BigAutoField(primary_key=True)
    created_at = models.DateTimeField(auto_now_add=True)
    entry = models.TextField()
    """What is sent, as JSON. It is text because PostgreSQL's `jsonb` would reorder the keys."""
    batch = models.UUIDField(null=True, db_index=True)
    """Set from just before the first try."""
    refused_at = models.DateTimeField(null=True, db_index=True)
    refusal = models.TextField(default="")

    objects: ClassVar["models.Manager[OutboxEvent]"] = models.Manager()

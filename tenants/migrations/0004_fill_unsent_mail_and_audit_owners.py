"""Gives the rows of version 1.0.0 the values that new rows get."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import F


def tie_mail_to_its_link(apps: Any, schema_editor: Any) -> None:
    """Only the newest mail to an invited address has a link that still works. The subject tells the kind of mail."""
    mails = apps.get_model("tenants", "QueuedMail").objects
    mails.filter(municipality=None, subject__contains="A new password for ").update(
        expires_at=F("created_at") + timedelta(hours=2)
    )
    inviting = mails.filter(subject__contains="/ Invitation to ")
    inviting.update(expires_at=F("created_at"))
    for invitation in apps.get_model("tenants", "Invitation").objects.all():
        own = inviting.filter(municipality=invitation.municipality_id, recipient=invitation.email)
        newest = own.order_by("id").values_list("id", flat=True).last()
        mails.filter(id=newest).update(invitation=invitation, expires_at=invitation.expires_at)


def file_entries_under_applications(apps: Any, schema_editor: Any) -> None:
    """The log is read in order. It names an application by the name that it had then, and outlives endpoints."""
    entries = apps.get_model("tenants", "AuditEntry").objects
    concerned = entries.filter(object_type__in=["apikeys.application", "apikeys.apikey", "webhooks.endpoint"])
    by_name, parts = {}, defaultdict(set)
    columns = ["municipality_id", "object_type", "object_id", "object_name", "after"]
    for city, kind, row, name, after in concerned.order_by("id").values_list(*columns).iterator():
        if kind == "apikeys.application":
            by_name[city, name] = row
            parts[city, row].add(row)
        elif owner := by_name.get((city, after.get("application"))):
            parts[city, owner].add(row)

    # `migrate` takes SQLite's triggers away by itself.
    is_guarded = schema_editor.connection.vendor == "postgresql"
    if is_guarded:
        schema_editor.execute("ALTER TABLE tenants_auditentry DISABLE TRIGGER USER")
    for (city, owner), rows in parts.items():
        for row in rows:
            concerned.filter(municipality=city, object_id=row).update(owner_id=owner)
    if is_guarded:
        schema_editor.execute("ALTER TABLE tenants_auditentry ENABLE TRIGGER USER")


class Migration(migrations.Migration):
    dependencies = [("tenants", "0003_unsent_mail_and_audit_owners")]

    operations = [
        migrations.RunPython(file_entries_under_applications, migrations.RunPython.noop),
        migrations.RunPython(tie_mail_to_its_link, migrations.RunPython.noop),
    ]

from typing import Any

from django.conf import settings
from django.db import migrations, models


def approve_what_the_operator_granted(apps: Any, schema_editor: Any) -> None:
    """The audit log knows who added each scope. The operator acts by command, or in the admin as a superuser."""
    superusers = apps.get_model(settings.AUTH_USER_MODEL).objects.filter(is_superuser=True)
    operators = {user.email or user.username for user in superusers}
    entries = apps.get_model("tenants", "AuditEntry").objects.filter(action__in=["key.issued", "key.changed"])
    approved: dict[str, set[str]] = {}
    for entry in entries.order_by("created_at", "id"):
        if "scopes" in entry.after:
            granted = set(entry.after["scopes"])
            kept = approved.get(entry.object_id, set()) & granted
            by_operator = entry.channel in ("command", "system") or entry.actor in operators
            approved[entry.object_id] = (
                kept | granted.difference(entry.before.get("scopes", ())) if by_operator else kept
            )
    keys = apps.get_model("apikeys", "ApiKey").objects.filter(livemode=True, revoked_at=None)
    for key_id, scopes in approved.items():
        keys.filter(pk=key_id).update(approved_scopes=sorted(scopes))


class Migration(migrations.Migration):
    dependencies = [("apikeys", "0002_successors_and_window_limit")]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="approved_scopes",
            field=models.JSONField(blank=True, default=list, editable=False, verbose_name="approved by the operator"),
        ),
        migrations.RunPython(approve_what_the_operator_granted, migrations.RunPython.noop),
    ]

from typing import Any

from django.db import migrations

import tenants.encryption


def overwrite_freed_pages(apps: Any, schema_editor: Any) -> None:
    """Otherwise the plain text that this migration and the next replace would stay readable in SQLite's file."""
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("PRAGMA secure_delete = ON")


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0005_resolve_earlier_deliveries"),
    ]

    operations = [
        migrations.RunPython(overwrite_freed_pages, migrations.RunPython.noop),
        migrations.AlterField(
            model_name="delivery",
            name="attempts",
            field=tenants.encryption.PartlyEncryptedListField(
                blank=True,
                default=list,
                encrypted_key="response_excerpt",
                help_text="A list of `Attempt`, oldest first",
                verbose_name="attempts",
            ),
        ),
        migrations.AlterField(
            model_name="endpoint",
            name="url",
            field=tenants.encryption.EncryptedTextField(verbose_name="URL"),
        ),
    ]

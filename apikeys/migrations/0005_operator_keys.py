import django.utils.timezone
from django.db import migrations, models

import apikeys.auth.tokens


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0004_networks_and_foreign_keys"),
    ]

    operations = [
        migrations.CreateModel(
            name="OperatorKey",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=apikeys.auth.tokens.new_key_id,
                        editable=False,
                        max_length=16,
                        primary_key=True,
                        serialize=False,
                        verbose_name="key id",
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("prefix", models.CharField(editable=False, max_length=16)),
                ("digest", models.CharField(editable=False, max_length=64)),
                ("scopes", models.JSONField(verbose_name="scopes")),
                ("expires_at", models.DateTimeField(blank=True, null=True, verbose_name="valid until")),
                ("last_used_at", models.DateTimeField(blank=True, editable=False, null=True, verbose_name="last used")),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="issued"),
                ),
                ("created_by", models.TextField(blank=True, editable=False, verbose_name="issued by")),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True, verbose_name="revoked")),
                ("revoked_by", models.TextField(blank=True, editable=False, verbose_name="revoked by")),
                ("revocation_reason", models.CharField(blank=True, max_length=500, verbose_name="reason")),
            ],
            options={
                "verbose_name": "operator key",
                "verbose_name_plural": "operator keys",
            },
        ),
        migrations.CreateModel(
            name="OperatorRequest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64, unique=True)),
                ("fingerprint", models.CharField(max_length=64)),
                ("result_ids", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
    ]

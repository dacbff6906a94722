import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apikeys.auth.tokens
import tenants.ids
import tenants.isolation


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Application",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("contact_email", models.EmailField(blank=True, max_length=254, verbose_name="contact e-mail")),
                (
                    "agreement_reference",
                    models.CharField(blank=True, max_length=200, verbose_name="data processing agreement"),
                ),
                ("agreement_ends_at", models.DateTimeField(blank=True, null=True, verbose_name="agreement ends")),
                (
                    "announced_end",
                    models.DateTimeField(blank=True, help_text="The end that a mail has told of", null=True),
                ),
                ("is_operator", models.BooleanField(default=False, verbose_name="run by the operator")),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="created"),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "application",
                "verbose_name_plural": "applications",
                "ordering": ["name"],
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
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
                (
                    "livemode",
                    models.BooleanField(choices=[(True, "Live"), (False, "Test")], default=True, verbose_name="mode"),
                ),
                ("prefix", models.CharField(editable=False, max_length=16)),
                ("digest", models.CharField(editable=False, max_length=64)),
                ("scopes", models.JSONField(blank=True, default=list, verbose_name="scopes")),
                ("expires_at", models.DateTimeField(blank=True, null=True, verbose_name="valid until")),
                (
                    "announced_end",
                    models.DateTimeField(blank=True, help_text="The end that a mail has told of", null=True),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="issued"),
                ),
                ("created_by", models.TextField(blank=True, editable=False, verbose_name="issued by")),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True, verbose_name="revoked")),
                ("revoked_by", models.TextField(blank=True, editable=False, verbose_name="revoked by")),
                ("revocation_reason", models.CharField(blank=True, max_length=500, verbose_name="reason")),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "predecessor",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="successor",
                        to="apikeys.apikey",
                    ),
                ),
                (
                    "application",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="keys",
                        to="apikeys.application",
                        verbose_name="application",
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
                "verbose_name_plural": "API keys",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Disclosure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(help_text="The record's public id", max_length=255)),
                (
                    "channel",
                    models.CharField(
                        choices=[("api", "API"), ("feed", "Event feed"), ("webhook", "Webhook")],
                        max_length=10,
                        verbose_name="via",
                    ),
                ),
                ("first_at", models.DateTimeField(verbose_name="first")),
                ("last_at", models.DateTimeField(verbose_name="last")),
                (
                    "application",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="apikeys.application",
                        verbose_name="application",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="IdempotentRequest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("livemode", models.BooleanField()),
                ("key", models.CharField(max_length=64)),
                ("fingerprint", models.CharField(max_length=64)),
                ("result_ids", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "application",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="apikeys.application",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="KeyUsage",
            fields=[
                (
                    "key",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="usage",
                        serialize=False,
                        to="apikeys.apikey",
                    ),
                ),
                ("last_used_at", models.DateTimeField(null=True, verbose_name="last used")),
                ("window_ends", models.FloatField(default=0, help_text="Unix time")),
                (
                    "reserved",
                    models.BigIntegerField(default=0, help_text="Requests handed out to processes in this window"),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddConstraint(
            model_name="application",
            constraint=models.UniqueConstraint(fields=("municipality", "name"), name="one_application_per_name"),
        ),
        migrations.AddIndex(
            model_name="apikey",
            index=models.Index(fields=["application", "livemode", "created_at", "id"], name="keys_by_age"),
        ),
        migrations.AddConstraint(
            model_name="disclosure",
            constraint=models.UniqueConstraint(
                fields=("subject", "application", "channel"), name="one_disclosure_per_way"
            ),
        ),
        migrations.AddConstraint(
            model_name="idempotentrequest",
            constraint=models.UniqueConstraint(fields=("application", "livemode", "key"), name="one_request_per_key"),
        ),
    ]

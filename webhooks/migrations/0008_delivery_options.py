from django.db import migrations, models

import tenants.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0007_encrypt_urls_and_answers"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="auth_json",
            field=tenants.encryption.EncryptedTextField(blank=True, db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="batch_size",
            field=models.PositiveSmallIntegerField(db_default=1, default=1, verbose_name="events per request"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="ca_certificate",
            field=tenants.encryption.EncryptedTextField(blank=True, db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="client_certificate_json",
            field=tenants.encryption.EncryptedTextField(blank=True, db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="filter",
            field=models.JSONField(blank=True, default=dict, verbose_name="filter"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="max_per_minute",
            field=models.PositiveIntegerField(blank=True, null=True, verbose_name="requests per minute"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="ordered",
            field=models.BooleanField(db_default=False, default=False, verbose_name="in order"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="template",
            field=tenants.encryption.EncryptedTextField(blank=True, verbose_name="template"),
        ),
        migrations.AddField(
            model_name="revision",
            name="batch_size",
            field=models.PositiveSmallIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="revision",
            name="template",
            field=tenants.encryption.EncryptedTextField(blank=True),
        ),
        migrations.AlterField(
            model_name="endpoint",
            name="disabled_by",
            field=models.CharField(
                blank=True,
                choices=[
                    ("request", "Disabled on request"),
                    ("failures", "Disabled after five days without success"),
                    ("blocked", "Disabled because an event that others wait for could not be delivered"),
                    ("gone", "Disabled because the receiver answered that it is gone for good"),
                ],
                max_length=10,
            ),
        ),
    ]

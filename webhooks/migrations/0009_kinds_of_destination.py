from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0003_approved_scopes"),
        ("tenants", "0007_subtotal"),
        ("webhooks", "0008_delivery_options"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="consent",
            field=models.CharField(
                blank=True,
                choices=[("awaited", "Not confirmed yet"), ("withdrawn", "Unsubscribed")],
                db_default="",
                default="",
                max_length=10,
                verbose_name="consent",
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="consent_asked_at",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="kind",
            field=models.CharField(db_default="webhook", default="webhook", max_length=20, verbose_name="kind"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="language",
            field=models.CharField(
                blank=True,
                choices=[("de", "Deutsch"), ("en", "English")],
                db_default="",
                default="",
                max_length=10,
                verbose_name="language",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="language",
            field=models.CharField(blank=True, db_default="", default="", max_length=10),
        ),
        migrations.AddConstraint(
            model_name="endpoint",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind", "webhook"), ("application", None), _connector="OR"),
                name="applications_have_only_webhooks",
                violation_error_message="Only a webhook can belong to an application.",
            ),
        ),
    ]

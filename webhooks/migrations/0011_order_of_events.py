import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0005_operator_keys"),
        ("tenants", "0009_audit_feed"),
        ("webhooks", "0010_order_and_rate"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="event",
            name="events_to_place",
        ),
        migrations.AddField(
            model_name="event",
            name="stored_at",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(),
                editable=False,
                help_text="By the database's clock, which all publishers share",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("position", None)),
                fields=["municipality", "stored_at", "id"],
                name="events_to_place",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("data__gt", ""), ("position__isnull", False)),
                fields=["municipality", "position"],
                name="events_in_order",
            ),
        ),
    ]

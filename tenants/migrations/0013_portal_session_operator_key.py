import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0006_operator_requests_in_cities"),
        ("tenants", "0012_audit_entries_without_city"),
    ]

    operations = [
        migrations.AddField(
            model_name="portalsession",
            name="operator_key",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="apikeys.operatorkey",
            ),
        ),
    ]

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0005_operator_keys"),
        ("tenants", "0010_sign_ins"),
    ]

    operations = [
        migrations.CreateModel(
            name="OperatorRequestInCity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("fingerprint", models.CharField(max_length=64)),
                ("result_ids", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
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
                "constraints": [
                    models.UniqueConstraint(fields=("municipality", "key"), name="one_operator_request_per_key")
                ],
            },
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models

import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0011_integrators"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditentry",
            name="municipality",
            field=models.ForeignKey(
                db_index=False,
                default=tenants.isolation.default_city,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tenants.municipality",
                verbose_name="city",
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0006_operator_requests_in_cities"),
    ]

    operations = [
        migrations.AddConstraint(
            model_name="operatorkey",
            constraint=models.UniqueConstraint(fields=("digest",), name="one_operator_key_per_digest"),
        ),
    ]

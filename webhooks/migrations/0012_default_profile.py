from django.db import migrations, models

import webhooks.destinations.http.profiles
import webhooks.models.endpoints


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0011_order_of_events"),
    ]

    operations = [
        migrations.AlterField(
            model_name="endpoint",
            name="profile",
            field=models.CharField(
                choices=webhooks.destinations.http.profiles.profile_choices,
                default=webhooks.models.endpoints.default_profile,
                max_length=20,
                verbose_name="profile",
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0003_endpoint_state")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("liveupdate", "webhooks_liveupdate"),
                migrations.RenameModel("LiveUpdate", "Reading"),
                migrations.AlterField(
                    "reading", "data", models.TextField(help_text="Empty for an event that ends the readings")
                ),
                migrations.AlterField(
                    "event",
                    "position",
                    models.BigIntegerField(help_text="Its position in the feed, assigned after its commit", null=True),
                ),
            ]
        )
    ]

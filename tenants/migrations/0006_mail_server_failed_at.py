from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0005_deleted_city"),
    ]

    operations = [
        migrations.AddField(
            model_name="queuedmail",
            name="server_failed_at",
            field=models.DateTimeField(help_text="When the server last took no mail at all", null=True),
        ),
    ]

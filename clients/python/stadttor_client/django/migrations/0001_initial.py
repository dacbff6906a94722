from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="OutboxEvent",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("entry", models.TextField()),
                ("batch", models.UUIDField(db_index=True, null=True)),
                ("refused_at", models.DateTimeField(db_index=True, null=True)),
                ("refusal", models.TextField(default="")),
            ],
        ),
    ]

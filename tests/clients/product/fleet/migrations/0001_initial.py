import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Town",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Bike",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.CharField(max_length=50)),
                ("is_rented", models.BooleanField(default=False)),
                ("town", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="fleet.town")),
            ],
        ),
        migrations.CreateModel(
            name="Clerk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("name", models.CharField(max_length=50, unique=True)),
                ("town", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="fleet.town")),
            ],
            options={
                "abstract": False,
            },
        ),
    ]

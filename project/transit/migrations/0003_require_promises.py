"""Apart from the previous one, as PostgreSQL may not alter a table in a transaction that has changed its rows."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("transit", "0002_promises"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="queuedsms",
            name="announces",
        ),
        migrations.AlterField(
            model_name="booking",
            name="flag",
            field=models.CharField(
                blank=True,
                choices=[
                    ("not_served", "The timetable no longer has this ride"),
                    ("rescheduled", "The departure time has changed"),
                    ("no_seat", "The ride has no room for this booking"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="booking",
            name="promised_departure_at",
            field=models.DateTimeField(verbose_name="departure as last told"),
        ),
        migrations.AlterField(
            model_name="booking",
            name="sms_status",
            field=models.CharField(
                blank=True,
                choices=[
                    ("pending", "Waiting to be sent"),
                    ("sent", "Sent"),
                    ("failed", "Could not be sent"),
                    ("no_gateway", "None sent: no SMS gateway is set up"),
                    ("test_mode", "None sent: test booking"),
                    ("no_number", "None sent: the number is erased"),
                ],
                max_length=10,
                verbose_name="SMS",
            ),
        ),
    ]

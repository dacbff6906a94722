import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.db.clock
import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0002_missed_events_and_revisions")]

    operations = [
        migrations.RemoveConstraint("tally", "one_tally_per_hour"),
        migrations.RemoveIndex("tally", "tallies_by_city"),
        migrations.RenameModel("Tally", "HourlyStatistics"),
        migrations.RenameModel("Lane", "EndpointState"),
        migrations.RenameField("endpointstate", "batch_size", "prefetch"),
        migrations.RenameField("endpointstate", "pace", "concurrency"),
        migrations.RenameField("endpointstate", "narrowed", "one_at_a_time"),
        # Every existing endpoint starts out due, so a send loop visits it once and writes its true time.
        migrations.AddField(
            "endpointstate",
            "next_due_at",
            models.DateTimeField(
                default=django.utils.timezone.now,
                null=True,
                help_text="When it next has something to send, wake-ups aside",
            ),
            preserve_default=False,
        ),
        migrations.CreateModel(
            name="Wakeup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("due_at", models.DateTimeField()),
                (
                    "delivery_id",
                    models.UUIDField(help_text="Set if someone asked for this delivery by hand", null=True),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="not_before",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="endpointstate",
            name="concurrency",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name="endpointstate",
            name="endpoint",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="state",
                serialize=False,
                to="webhooks.endpoint",
            ),
        ),
        migrations.AlterField(
            model_name="endpointstate",
            name="leased_until",
            field=models.DateTimeField(default=tenants.db.clock.now, help_text="Once past, when it was last served"),
        ),
        migrations.AlterField(
            model_name="endpointstate",
            name="one_at_a_time",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="endpointstate",
            index=models.Index(
                condition=models.Q(("next_due_at__isnull", False)), fields=["next_due_at"], name="endpoints_due"
            ),
        ),
        migrations.AddIndex(
            model_name="hourlystatistics",
            index=models.Index(fields=["municipality", "hour"], name="statistics_by_city"),
        ),
        migrations.AddConstraint(
            model_name="hourlystatistics",
            constraint=models.UniqueConstraint(fields=("endpoint", "hour"), name="statistics_once_per_hour"),
        ),
        migrations.AddField(
            model_name="wakeup",
            name="endpoint",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="webhooks.endpoint",
            ),
        ),
        migrations.AddField(
            model_name="wakeup",
            name="municipality",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                default=tenants.isolation.default_city,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tenants.municipality",
                verbose_name="city",
            ),
        ),
        migrations.AddIndex(
            model_name="wakeup",
            index=models.Index(fields=["endpoint"], name="wakeups_by_endpoint"),
        ),
    ]

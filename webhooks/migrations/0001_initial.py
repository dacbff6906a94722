import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.encryption
import tenants.ids
import tenants.isolation
import webhooks.destinations.http.profiles


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("apikeys", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                (
                    "livemode",
                    models.BooleanField(choices=[(True, "Live"), (False, "Test")], default=True, verbose_name="mode"),
                ),
                ("url", models.CharField(max_length=2048, verbose_name="URL")),
                ("description", models.CharField(blank=True, max_length=500, verbose_name="description")),
                ("events", models.JSONField(default=list, verbose_name="events")),
                (
                    "scopes",
                    models.JSONField(
                        blank=True, default=list, help_text="The most that it may receive.", verbose_name="scopes"
                    ),
                ),
                (
                    "profile",
                    models.CharField(
                        choices=webhooks.destinations.http.profiles.profile_choices,
                        default="timestamped",
                        max_length=20,
                        verbose_name="profile",
                    ),
                ),
                ("headers_json", tenants.encryption.EncryptedTextField(blank=True, editable=False)),
                ("secret", tenants.encryption.EncryptedTextField(blank=True, editable=False)),
                ("previous_secret", tenants.encryption.EncryptedTextField(blank=True, editable=False)),
                (
                    "previous_secret_expires_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="old secret valid until"),
                ),
                (
                    "disabled_by",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("request", "Disabled on request"),
                            ("failures", "Disabled after five days without success"),
                        ],
                        max_length=10,
                    ),
                ),
                ("key_ids", models.JSONField(blank=True, default=list, help_text="The keys that made or changed it")),
                (
                    "check_ids",
                    models.JSONField(blank=True, default=list, help_text="The deliveries of the latest receiver check"),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="created"),
                ),
                ("deleted_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "application",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="endpoints",
                        to="apikeys.application",
                        verbose_name="application",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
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
                "verbose_name": "webhook endpoint",
                "verbose_name_plural": "webhook endpoints",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ("type", models.CharField(max_length=100, verbose_name="event type")),
                ("livemode", models.BooleanField(choices=[(True, "Live"), (False, "Test")], verbose_name="mode")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                ("data", models.TextField(help_text="JSON text without the personal fields")),
                (
                    "personal",
                    tenants.encryption.EncryptedTextField(blank=True, help_text="JSON text of the personal fields"),
                ),
                ("subject", models.CharField(blank=True, help_text="Whose personal fields these are", max_length=255)),
                ("publisher_key", models.CharField(blank=True, max_length=16)),
                ("external_id", models.CharField(blank=True, max_length=255)),
                (
                    "repeat_key",
                    models.CharField(blank=True, help_text="What makes another event a repeat of this", max_length=64),
                ),
                (
                    "position",
                    models.BigIntegerField(help_text="Its place in the feed, given after its commit", null=True),
                ),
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
                (
                    "publisher",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="apikeys.application",
                        verbose_name="published by",
                    ),
                ),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("succeeded", "Delivered"),
                            ("failed", "Failed"),
                            ("held", "Held"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "next_attempt_at",
                    models.DateTimeField(
                        help_text="Set exactly while it is pending", null=True, verbose_name="next attempt"
                    ),
                ),
                ("failures", models.PositiveSmallIntegerField(default=0, help_text="How far along its schedule it is")),
                (
                    "attempts",
                    models.JSONField(
                        default=list, help_text="A list of `Attempt`, oldest first", verbose_name="attempts"
                    ),
                ),
                (
                    "probe",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("valid", "Correctly signed"),
                            ("wrong_signature", "Wrongly signed"),
                            ("stale", "Signed an hour ago"),
                        ],
                        help_text="Set for a receiver check",
                        max_length=20,
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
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
                (
                    "endpoint",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="webhooks.endpoint",
                        verbose_name="endpoint",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="webhooks.event",
                        verbose_name="event",
                    ),
                ),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Feed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("last_position", models.BigIntegerField(default=0)),
                ("expired_through", models.BigIntegerField(default=0)),
                (
                    "municipality",
                    models.ForeignKey(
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
            },
        ),
        migrations.CreateModel(
            name="LiveUpdate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("livemode", models.BooleanField(choices=[(True, "Live"), (False, "Test")])),
                ("type", models.CharField(max_length=100)),
                ("object_id", models.CharField(max_length=255)),
                ("data", models.TextField()),
                ("updated_at", models.DateTimeField()),
                (
                    "municipality",
                    models.ForeignKey(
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
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField()),
                ("succeeded", models.BigIntegerField(default=0)),
                ("retried", models.BigIntegerField(default=0, help_text="Failed, with another attempt to come")),
                ("failed", models.BigIntegerField(default=0, help_text="Failed for the last time")),
                ("duration_ms", models.BigIntegerField(default=0, help_text="Sum over the attempts")),
                (
                    "delay_ms",
                    models.BigIntegerField(default=0, help_text="Sum of the times from being due to being started"),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="webhooks.endpoint",
                    ),
                ),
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
            },
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                (
                    "endpoint",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="lane",
                        serialize=False,
                        to="webhooks.endpoint",
                    ),
                ),
                ("holder", models.CharField(blank=True, max_length=32)),
                (
                    "leased_until",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Once past, when it was last served"
                    ),
                ),
                ("batch_size", models.PositiveSmallIntegerField(default=32)),
                ("pace", models.PositiveSmallIntegerField(default=1, help_text="Senders to start for a batch")),
                ("narrowed", models.BooleanField(default=False, help_text="One request at a time")),
                ("last_success_at", models.DateTimeField(null=True, verbose_name="last success")),
                ("last_failure_at", models.DateTimeField(null=True, verbose_name="last failure")),
                ("failing_since", models.DateTimeField(null=True, verbose_name="failing since")),
                (
                    "gave_up",
                    models.BooleanField(
                        default=False, help_text="A delivery used up its schedule since the last success"
                    ),
                ),
                ("warned_at", models.DateTimeField(null=True)),
                (
                    "municipality",
                    models.ForeignKey(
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
            },
        ),
        migrations.CreateModel(
            name="Recovery",
            fields=[
                (
                    "endpoint",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="webhooks.endpoint",
                    ),
                ),
                ("after_id", models.UUIDField()),
                ("before_id", models.UUIDField()),
                (
                    "municipality",
                    models.ForeignKey(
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
            },
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("position", None)), fields=["municipality", "id"], name="events_to_place"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("position__isnull", False)),
                fields=["municipality", "livemode", "type", "position"],
                name="feed",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(condition=models.Q(("subject__gt", "")), fields=["subject"], name="events_by_subject"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(
                condition=models.Q(("repeat_key__gt", "")), fields=("repeat_key",), name="event_once"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("next_attempt_at__isnull", False)),
                fields=["endpoint", "next_attempt_at", "id"],
                name="deliveries_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["event"], name="deliveries_by_event"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["endpoint", "id"], name="deliveries_by_endpoint"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["municipality", "id"], name="deliveries_by_city"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["endpoint", "status", "id"], name="deliveries_by_endpoint_status"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["municipality", "status", "id"], name="deliveries_by_city_status"),
        ),
        migrations.AddConstraint(
            model_name="feed",
            constraint=models.UniqueConstraint(fields=("municipality",), name="one_feed_per_city"),
        ),
        migrations.AddIndex(
            model_name="liveupdate",
            index=models.Index(fields=["municipality", "updated_at"], name="live_updates_by_time"),
        ),
        migrations.AddConstraint(
            model_name="liveupdate",
            constraint=models.UniqueConstraint(
                fields=("municipality", "livemode", "type", "object_id"), name="one_update_per_object"
            ),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["municipality", "hour"], name="tallies_by_city"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(fields=("endpoint", "hour"), name="one_tally_per_hour"),
        ),
    ]
